// Converts figures from and to the forms in which people type and read them.
#pragma once

#include <cmath>
#include <format>

#include "proto/base/time.h"

namespace npud::npuctl {

inline Duration DurationFromSeconds(double seconds) {
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds));
}

inline std::string SizeText(uint64_t bytes) {
  return std::format("{:.1f} MiB", static_cast<double>(bytes) / (1U << 20U));
}

// Formats a time to three digits, or as a dash if it is not finite.
inline std::string TimeText(double seconds) {
  if (!std::isfinite(seconds)) return "-";
  const auto [value, unit] = seconds >= 1      ? std::pair(seconds, "s")
                             : seconds >= 1e-3 ? std::pair(seconds * 1e3, "ms")
                                               : std::pair(seconds * 1e6, "us");
  return std::format("{:.{}f} {}", value, value >= 100 ? 0 : value >= 10 ? 1 : 2, unit);
}

inline std::string PercentText(double part) {
  return std::isfinite(part) ? std::format("{:.0f}%", 100 * part) : "-";
}

}  // namespace npud::npuctl
