// Serves a local client's requests for shared memory.
#pragma once

#include "server/session/reply.h"

namespace npud {

// Answers an Allocate, a Map or a Restore, and gives the client a handle to the block. A Restore
// takes the first of `descriptors`. Throws Error.
SessionReply ShareBlock(Client& client, const v1::session::Request& request,
                        std::vector<Descriptor>& descriptors);

}  // namespace npud
