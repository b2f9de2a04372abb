/* Implements types/vmm_api.h on npud.h, in a library of its own that the vendor's can replace. */

#include <stddef.h>

#include "npud.h"
#include "types/vmm_api.h"

#define UNUSED __attribute__((unused))

static FH_SINT32 Result(int32_t code) { return code == 0 ? FH_SUCCESS : FH_FAILURE; }

static FH_SINT32 AllocLow(FH_UINT32* phys, void** virt, FH_UINT32 size, FH_UINT32 align) {
  uint64_t wide = 0;
  const int32_t code = npud_alloc(size, align, NPUD_ALLOC_LOW, phys ? &wide : NULL, virt);
  if (phys) *phys = (FH_UINT32)wide;
  return Result(code);
}

static FH_SINT32 Alloc(FH_UINT64* phys, void** virt, FH_UINT32 size, FH_UINT32 align) {
  return Result(npud_alloc(size, align, 0, phys, virt));
}

static void* Map(FH_UINT64 phys, FH_UINT32 size) {
  void* virt = NULL;
  return npud_map(phys, size, &virt) == 0 ? virt : NULL;
}

#define LABELS const char *name UNUSED, const char *zone UNUSED

FH_SINT32 FH_SYS_VmmAlloc(FH_UINT32* phys, void** virt, LABELS, FH_UINT32 size) {
  return AllocLow(phys, virt, size, 0);
}
FH_SINT32 FH_SYS_VmmAlloc64(FH_UINT64* phys, void** virt, LABELS, FH_UINT32 size) {
  return Alloc(phys, virt, size, 0);
}
FH_SINT32 FH_SYS_VmmAlloc_Cached(FH_UINT32* phys, void** virt, LABELS, FH_UINT32 size) {
  return AllocLow(phys, virt, size, 0);
}
FH_SINT32 FH_SYS_VmmAlloc_Cached64(FH_UINT64* phys, void** virt, LABELS, FH_UINT32 size) {
  return Alloc(phys, virt, size, 0);
}
FH_SINT32 FH_SYS_VmmAllocEx(FH_UINT32* phys, void** virt, LABELS, FH_UINT32 size, FH_UINT32 align) {
  return AllocLow(phys, virt, size, align);
}
FH_SINT32 FH_SYS_VmmAllocEx64(FH_UINT64* phys, void** virt, LABELS, FH_UINT32 size,
                              FH_UINT32 align) {
  return Alloc(phys, virt, size, align);
}
FH_SINT32 FH_SYS_VmmAllocEx_Cached(FH_UINT32* phys, void** virt, LABELS, FH_UINT32 size,
                                   FH_UINT32 align) {
  return AllocLow(phys, virt, size, align);
}
FH_SINT32 FH_SYS_VmmAllocEx_Cached64(FH_UINT64* phys, void** virt, LABELS, FH_UINT32 size,
                                     FH_UINT32 align) {
  return Alloc(phys, virt, size, align);
}

FH_SINT32 FH_SYS_VmmFree(FH_UINT32 phys) { return Result(npud_free(phys)); }
FH_SINT32 FH_SYS_VmmFree64(FH_UINT64 phys) { return Result(npud_free(phys)); }
FH_SINT32 FH_SYS_VmmFreeOne(FH_UINT32 phys) { return Result(npud_free(phys)); }
FH_SINT32 FH_SYS_VmmFreeOne64(FH_UINT64 phys) { return Result(npud_free(phys)); }
FH_SINT32 FH_SYS_CloseFd(void) { return Result(npud_free_all()); }

FH_SINT32 FH_SYS_VmmFlushCache(FH_UINT32 phys UNUSED, void* virt UNUSED, FH_UINT32 size UNUSED) {
  return FH_SUCCESS;
}
FH_SINT32 FH_SYS_VmmFlushCache64(FH_UINT64 phys UNUSED, void* virt UNUSED, FH_UINT32 size UNUSED) {
  return FH_SUCCESS;
}
FH_SINT32 FH_SYS_MflushCache(FH_UINT32 phys UNUSED, void* virt UNUSED, FH_UINT32 size UNUSED) {
  return FH_SUCCESS;
}

void* FH_SYS_Mmap(FH_UINT32 phys, FH_UINT32 size) { return Map(phys, size); }
void* FH_SYS_Mmap64(FH_UINT64 phys, FH_UINT32 size) { return Map(phys, size); }
void* FH_SYS_MmapCached(FH_UINT32 phys, FH_UINT32 size) { return Map(phys, size); }
void* FH_SYS_MmapCached64(FH_UINT64 phys, FH_UINT32 size) { return Map(phys, size); }
FH_SINT32 FH_SYS_Munmap(void* virt, FH_UINT32 size UNUSED) { return Result(npud_unmap(virt)); }

FH_SINT32 FH_SYS_VmmGetPaddr_ByVaddr(FH_UINT32* phys, void* virt) {
  uint64_t wide = 0;
  if (npud_physical_address(virt, phys ? &wide : NULL) != 0 || !phys || wide > UINT32_MAX)
    return FH_FAILURE;
  *phys = (FH_UINT32)wide;
  return FH_SUCCESS;
}

FH_SINT32 FH_SYS_VmmGetPaddr_ByVaddr64(FH_UINT64* phys, void* virt) {
  return Result(npud_physical_address(virt, phys));
}

FH_SINT32 FH_SYS_VmmInfo(char* zone UNUSED, FH_UINT32* base, FH_UINT32* total_kb,
                         FH_UINT32* free_kb, FH_UINT32* blocks) {
  npud_pool_info pool;
  if (npud_query_pool(&pool) != 0) return FH_FAILURE;
  if (base) *base = (FH_UINT32)pool.base;
  if (total_kb) *total_kb = (FH_UINT32)(pool.size_bytes / 1024);
  if (free_kb) *free_kb = (FH_UINT32)((pool.size_bytes - pool.used_bytes) / 1024);
  if (blocks) *blocks = (FH_UINT32)pool.blocks;
  return FH_SUCCESS;
}

FH_SINT32 FH_SYS_GetVRegAddr(FH_UINT32* address UNUSED) { return FH_FAILURE; }
