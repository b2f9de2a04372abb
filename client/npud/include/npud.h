/* Declares what npud adds to the vendor APIs. This header is valid C11 and C++11.
 *
 * Every function is thread-safe. Those that return int32_t return 0 or an error code: one of the
 * NPUD_ERR_ codes here, or one of TY_NPU's where that fits. */
#ifndef NPUD_H_
#define NPUD_H_

#include <stdint.h>

#define NPUD_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* The vendor has no codes for these errors. The vendor's functions return them too. */
enum {
  NPUD_ERR_QUEUE_FULL = 300001,    /* An asynchronous job was refused; try again later. */
  NPUD_ERR_DEADLINE = 300002,      /* A deadline or a timeout passed. */
  NPUD_ERR_OUT_OF_MEMORY = 300003, /* The pool, a quota or the machine ran out of memory. */
  NPUD_ERR_LIMIT = 300004,         /* Another limit was reached; the message names it. */
  NPUD_ERR_RUN_FAILED = 300005,    /* The model failed on this data. */
  NPUD_ERR_INTERNAL = 300006,
  NPUD_ERR_FORBIDDEN = 300007 /* The caller's identity lacks the permission. */
};

/* Returns a message that says why this thread's latest failed call failed, or "" if none has. It
 * stays valid until the thread's next failure. */
NPUD_API const char* npud_last_error(void);

/* Sets whether error messages also go to standard error, as they do by default. A full queue and a
 * missed deadline are never printed. */
NPUD_API void npud_print_errors(int32_t enable);

/* ---- Pacing ---- */

/* Gives each later job of this thread `microseconds` in which to start. One that has not started
 * by then fails with NPUD_ERR_DEADLINE, and one that has runs to its end. 0 means no deadline. */
NPUD_API void npud_set_deadline(uint64_t microseconds);

/* Blocks until the load of `device` is below `rate`, which is above 0 and at most 100. Fails with
 * NPUD_ERR_DEADLINE after `timeout_ms`, unless that is negative. */
NPUD_API int32_t npud_wait_for_load(uint32_t device, float rate, int32_t timeout_ms);

/* ---- Outputs whose size depends on the data ---- */

enum { NPUD_MAX_DIMS = 8 };

/* For a model that has such an output, gives the real shape of any output in the latest job of
 * `task` that was reported finished. Before that, and for other models, gives the described shape.
 */
NPUD_API int32_t npud_output_shape(void* task, uint32_t output, int64_t dims[NPUD_MAX_DIMS],
                                   int32_t* count);

/* ---- Pool memory ----
 * The FH_SYS_ functions forward to these, so a program that links the vendor's own memory library
 * can still have blocks that the daemon uses in place. None needs an init call or a flush. */

enum { NPUD_ALLOC_LOW = 1 /* The physical address must fit 32 bits. */ };

/* Allocates a zeroed block. `alignment` is 0 or a power of two. The results may be stored at
 * unaligned addresses. */
NPUD_API int32_t npud_alloc(uint64_t size, uint64_t alignment, uint32_t flags, uint64_t* physical,
                            void** pointer);
/* A block that a job or an npud_map() still uses returns to the pool when that ends. */
NPUD_API int32_t npud_free(uint64_t physical);
/* Frees and unmaps every block of this process. */
NPUD_API int32_t npud_free_all(void);

/* Maps part of a block that any process of this user has allocated. */
NPUD_API int32_t npud_map(uint64_t physical, uint64_t size, void** pointer);
NPUD_API int32_t npud_unmap(const void* pointer);

/* `pointer` may point anywhere in a block. */
NPUD_API int32_t npud_physical_address(const void* pointer, uint64_t* physical);

typedef struct npud_pool_info {
  uint64_t base; /* This is the lowest physical address. */
  uint64_t size_bytes;
  uint64_t used_bytes; /* This counts all clients, in whole pages. */
  uint64_t blocks;
} npud_pool_info;

NPUD_API int32_t npud_query_pool(npud_pool_info* info);

#ifdef __cplusplus
}
#endif

#endif /* NPUD_H_ */
