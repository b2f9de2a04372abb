// Lets the client libraries run on Debian 12's C++ runtime, which is GCC 12's.
//
// The libraries use the runtime of the program that links them. Code from a newer GCC refers to a
// few functions that the older runtime lacks, so each library gets a private copy of those.
// tests/deploy/test_installed.py fails when another one is needed.

#include <cxxabi.h>

#include <exception>
#include <ios>
#include <string>

#if _GLIBCXX_RELEASE >= 13

// The header has the code of this part of std::string, but expects the runtime to provide it.
template void std::string::_M_replace_cold(char*, size_t, const char*, size_t, size_t);

namespace npud::client {
// NOLINTBEGIN(misc-use-internal-linkage): Other files refer to these by their assembler names.

// The compiler calls this when an exception reaches a noexcept function.
[[noreturn]] void CallTerminate(void* exception) noexcept asm("__cxa_call_terminate");
void CallTerminate(void* exception) noexcept {
  if (exception != nullptr) abi::__cxa_begin_catch(exception);
  std::terminate();
}

// <iostream> refers to this only to demand a runtime that opens the standard streams by itself.
// On an older one, the object below opens them.
void IosBaseLibraryInit() asm("_ZSt21ios_base_library_initv");
void IosBaseLibraryInit() {}
const std::ios_base::Init kStandardStreams;

// NOLINTEND(misc-use-internal-linkage)
}  // namespace npud::client

#endif
