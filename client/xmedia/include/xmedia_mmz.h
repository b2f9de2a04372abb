/* Manages blocks of the daemon's pool, which the device uses in place. None of this needs an init
 * call or a flush. Results of type xmedia_s32 are 0 or an XMEDIA_ERRCODE_. */
#ifndef XMEDIA_MMZ_H_
#define XMEDIA_MMZ_H_

#include "xmedia_type.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

xmedia_void xmedia_mmz_init(void);
xmedia_void xmedia_mmz_exit(void);

/* Returns a zeroed block's physical address, or 0 on failure. `zone` and `label` are ignored. */
xmedia_u64 xmedia_mmz_alloc(const xmedia_char* zone, const xmedia_char* label, xmedia_u32 size);
xmedia_s32 xmedia_mmz_free(xmedia_u64 physical);

/* Maps any part of a block that this user has allocated. Returns null on failure. */
xmedia_void* xmedia_mmz_map(xmedia_u64 physical, xmedia_u32 size, xmedia_bool cached);
xmedia_s32 xmedia_mmz_unmap(xmedia_void* pointer);

xmedia_s32 xmedia_mmz_flush_cache(xmedia_u64 physical, xmedia_void* pointer, xmedia_u32 size);
/* `pointer` may point anywhere in a mapping. */
xmedia_s32 xmedia_mmz_virt_to_phy(xmedia_void* pointer, xmedia_u64* physical);
xmedia_s32 xmedia_mmz_is_cached(xmedia_void* pointer, xmedia_bool* cached);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
