#include "server/auth/loopback_user.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <cstring>

#include "proto/base/posix.h"

namespace npud {
namespace {

// Reads the address and port of one end of a socket, and returns its address family.
uint8_t ReadEnd(decltype(getsockname)* get, int socket, void* address, uint16_t& port) {
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
  } end{};
  socklen_t size = sizeof end;
  get(socket, &end.any, &size);
  if (end.any.sa_family == AF_INET6) {
    std::memcpy(address, &end.v6.sin6_addr, sizeof end.v6.sin6_addr);
    port = end.v6.sin6_port;
  } else {
    std::memcpy(address, &end.v4.sin_addr, sizeof end.v4.sin_addr);
    port = end.v4.sin_port;
  }
  return end.any.sa_family;
}

}  // namespace

std::optional<uint32_t> LoopbackUser(int socket) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } question{{sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
             {.sdiag_protocol = IPPROTO_TCP}};
  inet_diag_sockid& id = question.body.id;
  question.body.sdiag_family = ReadEnd(getpeername, socket, id.idiag_src, id.idiag_sport);
  ReadEnd(getsockname, socket, id.idiag_dst, id.idiag_dport);
  id.idiag_cookie[0] = id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;

  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } answer{};
  const Descriptor kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (!kernel) return {};
  send(kernel.get(), &question, sizeof question, 0);
  recv(kernel.get(), &answer, sizeof answer, MSG_DONTWAIT);
  // A socket that its program has closed is reported as root's.
  const bool open = answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                    answer.body.idiag_state == TCP_ESTABLISHED && answer.body.idiag_inode != 0;
  return open ? std::optional(answer.body.idiag_uid) : std::nullopt;
}

}  // namespace npud
