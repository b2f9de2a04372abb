// Parses the values of settings. On bad text, each parser throws an Error that says what to write.
#pragma once

#include <chrono>
#include <string>

#include "runtime/devices/device_spec.h"

namespace npud {

uint32_t ParseNumber(const std::string& text, uint32_t maximum);  // The minimum is 1.
uint64_t ParseSize(const std::string& text);
std::chrono::seconds ParseSeconds(const std::string& text, uint32_t least);
bool ParseBool(const std::string& text);
uint32_t ParseUser(const std::string& text);
uint32_t ParseGroup(const std::string& text);
std::string ParseAddress(const std::string& text);
std::string ParseNetworkAddress(const std::string& text);
DeviceSpec ParseDevice(const std::string& text);
std::string ParseLogLevel(const std::string& text);

}  // namespace npud
