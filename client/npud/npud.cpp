// Implements npud.h on the client core.

#include "npud.h"
#include "client/tynpu/boundary.h"

using npud::client::Core;
using namespace npud::tynpu;

int32_t npud_wait_for_load(uint32_t device, float rate, int32_t timeout_ms) {
  return Guarded(__func__, [&] {
    if (!(rate > 0 && rate <= 100)) {
      throw npud::Error(npud::Code::kInvalidArgument, "the rate must be above 0 and at most 100");
    }
    const npud::Time end =
        timeout_ms < 0 ? npud::kNever : npud::Clock::now() + std::chrono::milliseconds(timeout_ms);
    npud::client::WaitForLoad(device, rate, end);
  });
}

int32_t npud_output_shape(void* task, uint32_t output, int64_t dims[NPUD_MAX_DIMS],
                          int32_t* count) {
  return Guarded(__func__, [&] {
    Required(dims, "dims");
    *Required(count, "count") = 0;
    const npud::Shape shape =
        Core::Get().npu().Find<npud::client::ModelTask>(ToHandle(task))->OutputShape(output);
    for (const int64_t extent :
         std::span(shape).first(std::min<size_t>(shape.size(), NPUD_MAX_DIMS)))
      Store(&dims[(*count)++], extent);
  });
}

int32_t npud_alloc(uint64_t size, uint64_t alignment, uint32_t flags, uint64_t* physical,
                   void** pointer) {
  return Guarded(__func__, [&] {
    Store<uint64_t>(Required(physical, "the place for the physical address"), 0);
    Store<void*>(Required(pointer, "the place for the pointer"), nullptr);
    npud::v1::session::Allocate allocation;
    allocation.set_size(size);
    allocation.set_alignment(alignment);
    allocation.set_low((flags & NPUD_ALLOC_LOW) != 0);
    const npud::client::Buffer block =
        Core::Get().memory().Allocate(Core::Get().Connect(), allocation);
    Store(physical, block.physical);
    Store<void*>(pointer, block.pointer);
  });
}

int32_t npud_free(uint64_t physical) {
  return Guarded(__func__, [&] { Core::Get().memory().Free(physical); });
}

int32_t npud_free_all() {
  return Guarded(__func__, [] { Core::Get().memory().FreeAll(); });
}

int32_t npud_map(uint64_t physical, uint64_t size, void** pointer) {
  return Guarded(__func__, [&] {
    Required(pointer, "the place for the pointer");
    Store<void*>(pointer, Core::Get().memory().Map(Core::Get().Connect(), physical, size));
  });
}

int32_t npud_unmap(const void* pointer) {
  return Guarded(__func__,
                 [&] { Core::Get().memory().Unmap(static_cast<const std::byte*>(pointer)); });
}

int32_t npud_physical_address(const void* pointer, uint64_t* physical) {
  return Guarded(__func__, [&] {
    Required(physical, "the place for the physical address");
    Store(physical, Core::Get().memory().PhysicalAddressOf(static_cast<const std::byte*>(pointer)));
  });
}

int32_t npud_query_pool(npud_pool_info* info) {
  return Guarded(__func__, [&] {
    Required(info, "info");
    const npud::v1::session::Status::Pool pool = PoolOf(Core::Get().Connect());
    *info = {pool.base(), pool.size_bytes(), pool.used_bytes(), pool.blocks()};
  });
}
