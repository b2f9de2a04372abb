/* Memory that the device uses in place: blocks of npud's shared pool.
 *
 * The functions are thread-safe, and work before TY_NPU_SysInit and after TY_NPU_SysExit. They
 * return FH_SUCCESS, or FH_FAILURE with the cause in npud_last_error(). Sizes are in bytes.
 *
 * A block starts as zeros, is aligned to at least a page, and is always coherent, so "cached" makes
 * no difference and a flush is never needed. `name` and `zone` are ignored, and may be null. A
 * function that ends in 64 differs only in the width of the physical address. */
#ifndef VMM_API_H_
#define VMM_API_H_

#include "type_def.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Allocate a block, and give its physical address and a pointer to it. `align` is a power of two.
 */
FH_SINT32 FH_SYS_VmmAlloc(FH_UINT32* phys, void** virt, const char* name, const char* zone,
                          FH_UINT32 size);
FH_SINT32 FH_SYS_VmmAlloc64(FH_UINT64* phys, void** virt, const char* name, const char* zone,
                            FH_UINT32 size);
FH_SINT32 FH_SYS_VmmAlloc_Cached(FH_UINT32* phys, void** virt, const char* name, const char* zone,
                                 FH_UINT32 size);
FH_SINT32 FH_SYS_VmmAlloc_Cached64(FH_UINT64* phys, void** virt, const char* name, const char* zone,
                                   FH_UINT32 size);
FH_SINT32 FH_SYS_VmmAllocEx(FH_UINT32* phys, void** virt, const char* name, const char* zone,
                            FH_UINT32 size, FH_UINT32 align);
FH_SINT32 FH_SYS_VmmAllocEx64(FH_UINT64* phys, void** virt, const char* name, const char* zone,
                              FH_UINT32 size, FH_UINT32 align);
FH_SINT32 FH_SYS_VmmAllocEx_Cached(FH_UINT32* phys, void** virt, const char* name, const char* zone,
                                   FH_UINT32 size, FH_UINT32 align);
FH_SINT32 FH_SYS_VmmAllocEx_Cached64(FH_UINT64* phys, void** virt, const char* name,
                                     const char* zone, FH_UINT32 size, FH_UINT32 align);

/* Free the one block that starts at `phys`. A job that uses it still completes. */
FH_SINT32 FH_SYS_VmmFree(FH_UINT32 phys);
FH_SINT32 FH_SYS_VmmFree64(FH_UINT64 phys);
FH_SINT32 FH_SYS_VmmFreeOne(FH_UINT32 phys);
FH_SINT32 FH_SYS_VmmFreeOne64(FH_UINT64 phys);

/* Frees and unmaps every block of this process. */
FH_SINT32 FH_SYS_CloseFd(void);

/* These succeed whatever they are given. */
FH_SINT32 FH_SYS_VmmFlushCache(FH_UINT32 phys, void* virt, FH_UINT32 size);
FH_SINT32 FH_SYS_VmmFlushCache64(FH_UINT64 phys, void* virt, FH_UINT32 size);
FH_SINT32 FH_SYS_MflushCache(FH_UINT32 phys, void* virt, FH_UINT32 size);

/* Map part of a block that any process of this user has allocated; null on failure. The block
 * stays until FH_SYS_Munmap, even if its owner frees it. */
void* FH_SYS_Mmap(FH_UINT32 phys, FH_UINT32 size);
void* FH_SYS_Mmap64(FH_UINT64 phys, FH_UINT32 size);
void* FH_SYS_MmapCached(FH_UINT32 phys, FH_UINT32 size);
void* FH_SYS_MmapCached64(FH_UINT64 phys, FH_UINT32 size);
FH_SINT32 FH_SYS_Munmap(void* virt, FH_UINT32 size);

/* Give the physical address of any byte in a block. */
FH_SINT32 FH_SYS_VmmGetPaddr_ByVaddr(FH_UINT32* phys, void* virt);
FH_SINT32 FH_SYS_VmmGetPaddr_ByVaddr64(FH_UINT64* phys, void* virt);

/* Describes the pool, over all clients. A result that is not wanted may be null. */
FH_SINT32 FH_SYS_VmmInfo(char* zone, FH_UINT32* base, FH_UINT32* total_kb, FH_UINT32* free_kb,
                         FH_UINT32* blocks);

/* Always fails: npud has no registers to map. */
FH_SINT32 FH_SYS_GetVRegAddr(FH_UINT32* address);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif /* VMM_API_H_ */
