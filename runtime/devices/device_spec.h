// Defines what `--device` can ask for. docs/devices.md describes each field.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>

namespace npud {

struct CpuSpec {
  uint32_t cores = 0;  // Zero means all the cores that the daemon may use.
};

struct CudaSpec {
  int index = 0;
  uint32_t jobs = 4;
  uint64_t memory = 0;  // Zero means most of the GPU's free memory.
  bool tf32 = false;
};

struct ProviderSpec {
  std::string name;  // This names a built-in provider, or is the path of a plug-in.
  uint32_t jobs = 2;
  std::string hardware = "npu";
  std::map<std::string, std::string> options;
};

struct VendorSpec {
  std::string library;
  uint32_t npu = 0;
  uint32_t jobs = 2;
};

using DeviceSpec = std::variant<CpuSpec, CudaSpec, ProviderSpec, VendorSpec>;

}  // namespace npud
