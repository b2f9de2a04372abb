// Connects xmedia_cl's error codes and handles to the client core.
#pragma once

#include "client/core/boundary.h"
#include "xmedia_cl.h"

namespace npud::xmedia {

using client::Required;
using client::ToHandle;
using client::ToPointer;
using client::VendorError;

int32_t ClCode(Code code);

template <typename Body>
int32_t Guarded(const char* function, const Body& body) {
  return client::Guarded(function, ClCode, body);
}

inline client::ApiState& Cl() { return client::Core::Get().xmedia(); }

struct Context : client::ApiObject {
  static constexpr client::HandleKind kKind{"context"};

  uint32_t device = 0;
};

// Returns the handle's object. For a bad handle, throws with `unknown` as the vendor's code.
template <typename T>
std::shared_ptr<T> Find(const void* handle, int32_t unknown) try {
  return Cl().Find<T>(ToHandle(handle));
} catch (const Error& error) {
  if (error.code() == Code::kNotInitialised) throw;
  throw VendorError(unknown, error.what());
}

}  // namespace npud::xmedia
