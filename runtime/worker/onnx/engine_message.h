// Turns ONNX Runtime's error messages into ones for npud's users.
#pragma once

#include <string>
#include <string_view>

namespace npud::onnx {

// Returns the operator, if the message names one, and then the cause. The engine's source paths,
// C++ signatures and assertions are left out. Words that it does not recognise pass unchanged, so
// the result is not yet Printable().
std::string PlainMessage(std::string_view message, std::string_view engine_version);

}  // namespace npud::onnx
