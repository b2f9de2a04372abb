// npuctl status.
#pragma once

#include <string>

namespace npud::npuctl {

// Asks the daemon, and returns the text to print. Throws if none answers.
std::string Status(bool json);

}  // namespace npud::npuctl
