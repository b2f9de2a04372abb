#include "server/session/shared_blocks.h"

namespace npud {

SessionReply ShareBlock(Client& client, const v1::session::Request& request,
                        std::vector<Descriptor>& descriptors) {
  Pool& pool = client.runtime().pool();
  std::shared_ptr<Block> block;
  if (request.has_map()) {
    block = pool.Find(request.map().address(), request.map().size(), *client.identity());
  } else if (request.has_restore()) {
    descriptors.resize(1);
    block = pool.Restore(std::move(descriptors[0]), request.restore().address(),
                         request.restore().size(), client.identity());
  } else {
    const v1::session::Allocate& allocation = request.allocate();
    block = pool.Allocate({allocation.size(), allocation.alignment(), allocation.low()},
                          client.identity());
  }
  SessionReply reply{.held = block};
  if (!request.has_restore()) reply.descriptors = {block->descriptor()};
  v1::session::Block& message = *reply.response.mutable_block();
  message.set_handle(Raw(client.Hold(block)));
  message.set_address(block->address());
  message.set_size(block->bytes().size());
  return reply;
}

}  // namespace npud
