// Both ends of a network connection use these gRPC settings.
#pragma once

#include <array>
#include <utility>

namespace npud::network {

inline constexpr std::array<std::pair<const char*, int>, 3> kSettings = {{
    // A peer that does not answer a ping counts as dead, which is noticed within 15 s. The timeout
    // must exceed 5 s, which is how often an idle gRPC client looks at its socket.
    {"grpc.keepalive_time_ms", 5'000},
    {"grpc.keepalive_timeout_ms", 10'000},
    {"grpc.http2.max_pings_without_data", 0},
}};

}  // namespace npud::network
