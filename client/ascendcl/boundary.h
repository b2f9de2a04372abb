// Connects AscendCL's error codes and current context to the client core.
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

// These translate an error to the codes of acl/acl_base.h and aclnn/aclnn_base.h respectively.
int32_t AclCode(Code code);
int32_t NnCode(Code code);

template <typename Body>
int32_t Guarded(const char* function, const Body& body, client::Translate translate = AclCode) {
  return client::Guarded(function, translate, body);
}

inline client::ApiState& Acl() { return Core::Get().acl(); }

// A null stream means the current context's. Both throw if they need a context and none is set.
uint32_t CurrentDevice();
std::shared_ptr<client::Stream> FindStream(aclrtStream stream);

// Copies between any two kinds of memory. If `stream` is null, blocks until the copy is done.
void Copy(void* to, const void* from, size_t size, client::Stream* stream);

}  // namespace npud::ascendcl
