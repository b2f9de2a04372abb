// Checks that the `cuda` device behaves correctly.
#pragma once

#include <string>

namespace npud::bench {

// Prints a line for each check, and returns whether all passed. `config` names the engine.
bool CheckGpu(const std::string& config);

}  // namespace npud::bench
