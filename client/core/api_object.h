// Defines the base of the objects that the vendor APIs' handles stand for.
#pragma once

#include "proto/base/error.h"

namespace npud::client {

// Describes one type of handle, for the error that a wrong handle gets.
struct HandleKind {
  std::string_view name;
  Code unknown = Code::kUnknownHandle;
  std::string_view ended = "released";
};

// ApiState keeps objects of the types derived from this. Each has a static HandleKind, `kKind`.
struct ApiObject {};

}  // namespace npud::client
