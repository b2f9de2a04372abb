// Where AscendCL meets the client core: its codes, and the current context.
#pragma once

#include "acl/acl.h"
#include "client/core/boundary.h"

namespace npud::ascendcl {

using client::Core;
using client::GuardedValue;
using client::Required;
using client::ToHandle;
using client::ToPointer;
using client::VendorError;

// The codes of acl/acl_base.h and of aclnn/aclnn_base.h.
int32_t AclCode(Code code);
int32_t NnCode(Code code);

template <typename Body>
int32_t Guarded(const char* function, const Body& body, client::Translate translate = AclCode) {
  return client::Guarded(function, translate, body);
}

inline client::ApiState& Acl() { return Core::Get().acl(); }

// Both throw unless some thread has set a device. A null stream is the current context's.
uint32_t CurrentDevice();
std::shared_ptr<client::Stream> FindStream(aclrtStream stream);

// Without a stream, it waits for the copy. Either side may be device memory.
void Copy(void* to, const void* from, size_t size, client::Stream* stream);

}  // namespace npud::ascendcl
