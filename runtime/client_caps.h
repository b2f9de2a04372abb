// Applies the caps of max-clients to clients, and to the connections that may become clients.
#pragma once

#include "proto/base/error.h"
#include "runtime/limits.h"

namespace npud {

// Counts the clients or connections that a newcomer would join.
class ClientCount {
 public:
  void Add(bool same_identity, bool same_process) {
    ++all_;
    of_identity_ += same_identity ? 1 : 0;
    of_process_ += same_process ? 1 : 0;
  }

  // Returns the error for the first cap that leaves no room. Each cap is multiplied by `slack`.
  Result<void> CheckRoom(const Limits& limits, std::string_view identity,
                         uint64_t slack = 1) const {
    struct Cap {
      uint64_t count;
      uint64_t limit;
      std::string_view holder;
    };
    for (const Cap& cap : {Cap{of_process_, std::max(limits.clients / 16, 4U), "this process"},
                           Cap{of_identity_, ShareOf(limits.clients), identity},
                           Cap{all_, limits.clients, "the daemon"}}) {
      if (cap.count < cap.limit * slack) continue;
      return std::unexpected(
          Error(Code::kLimit,
                "{} has {} clients, which is all that a max-clients of {} allows it; close some",
                cap.holder, cap.limit, limits.clients));
    }
    return {};
  }

 private:
  uint64_t all_ = 0;
  uint64_t of_identity_ = 0;
  uint64_t of_process_ = 0;
};

}  // namespace npud
