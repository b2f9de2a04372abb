// Whether the `cuda` device is right.
#pragma once

#include <string>

namespace npud::bench {

// Prints a line for each check, and says whether all passed. `config` names the engine.
bool CheckGpu(const std::string& config);

}  // namespace npud::bench
