#include "runtime/worker/cuda/api.h"

#include <dlfcn.h>

#include "proto/base/error.h"

namespace npud::cuda {
namespace {

Api api;
const char* (*error_text)(int) = nullptr;
int (*take_error)() = nullptr;

template <typename Address>
void Resolve(void* library, const char* name, Address& address) {
  address = reinterpret_cast<Address>(dlsym(library, name));
  if (address == nullptr)
    throw Error(Code::kUnknownDevice, "the CUDA provider's libraries lack {}", name);
}

}  // namespace

void OpenApi(const std::filesystem::path& provider) {
  void* library = dlopen(provider.c_str(), RTLD_NOW | RTLD_NOLOAD);
  if (library == nullptr)
    throw Error(Code::kUnknownDevice, "the engine has not loaded {}", provider.native());
  Resolve(library, "cudaGetErrorString", error_text);
  Resolve(library, "cudaGetLastError", take_error);
#define NPUD_RESOLVE(name, ...) Resolve(library, #name, api.name.address);
  NPUD_CUDA_FUNCTIONS(NPUD_RESOLVE)
}

const Api& Cuda() { return api; }

void Check(const char* name, int result) {
  constexpr int kNoMemory = 2;
  if (result == 0) return;
  take_error();  // Otherwise the engine would find the error after this thread's next kernel.
  if (std::string_view(name).starts_with("cublas"))
    throw Error(Code::kRunFailed, "{} failed with status {}", name, result);
  throw Error(result == kNoMemory ? Code::kOutOfMemory : Code::kRunFailed, "{} failed: {}", name,
              error_text(result));
}

CudaObject NewStream(Priority priority) {
  constexpr unsigned kNonBlocking = 1;
  int least = 0;
  int greatest = 0;
  api.cudaDeviceGetStreamPriorityRange(&least, &greatest);
  return Make(api.cudaStreamCreateWithPriority, api.cudaStreamDestroy, kNonBlocking,
              priority == Priority::kHigh ? greatest : least);
}

}  // namespace npud::cuda
