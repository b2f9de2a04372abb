/* Declares AscendCL's devices, contexts, streams, events and memory. */
#ifndef ACL_RT_H_
#define ACL_RT_H_

#include "acl/acl_base.h"

typedef enum aclrtMemMallocPolicy {
  ACL_MEM_MALLOC_HUGE_FIRST = 0,
  ACL_MEM_MALLOC_HUGE_ONLY = 1,
  ACL_MEM_MALLOC_NORMAL_ONLY = 2
} aclrtMemMallocPolicy;

typedef enum aclrtMemcpyKind {
  ACL_MEMCPY_HOST_TO_HOST = 0,
  ACL_MEMCPY_HOST_TO_DEVICE = 1,
  ACL_MEMCPY_DEVICE_TO_HOST = 2,
  ACL_MEMCPY_DEVICE_TO_DEVICE = 3
} aclrtMemcpyKind;

typedef enum aclrtRunMode { ACL_DEVICE = 0, ACL_HOST = 1 } aclrtRunMode;

typedef enum aclrtMemAttr { ACL_DDR_MEM = 0, ACL_HBM_MEM = 1, ACL_HBM_MEM_HUGE = 2 } aclrtMemAttr;

typedef enum aclrtEventRecordedStatus {
  ACL_EVENT_RECORDED_STATUS_NOT_READY = 0,
  ACL_EVENT_RECORDED_STATUS_COMPLETE = 1
} aclrtEventRecordedStatus;

#define ACL_STREAM_FAST_LAUNCH 1U
#define ACL_STREAM_FAST_SYNC 2U

ACL_API aclError aclrtGetDeviceCount(uint32_t* count);
ACL_API aclError aclrtGetRunMode(aclrtRunMode* mode);
/* Makes the device's default context current in this thread. A thread that has set no context uses
 * the one that any thread set last. */
ACL_API aclError aclrtSetDevice(int32_t device);
ACL_API aclError aclrtGetDevice(int32_t* device);
/* Waits for the device's streams. What the program holds stays until aclFinalize(). */
ACL_API aclError aclrtResetDevice(int32_t device);
ACL_API aclError aclrtSynchronizeDevice(void);

ACL_API aclError aclrtCreateContext(aclrtContext* context, int32_t device);
ACL_API aclError aclrtDestroyContext(aclrtContext context);
ACL_API aclError aclrtSetCurrentContext(aclrtContext context);
ACL_API aclError aclrtGetCurrentContext(aclrtContext* context);

/* A stream's work runs in order. A null stream means the current context's own. If queued work
 * fails, the rest still runs, and the next synchronize returns the error. */
ACL_API aclError aclrtCreateStream(aclrtStream* stream);
/* `priority` and `flags` are ignored: NPUD_PRIORITY sets a program's priority. */
ACL_API aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t priority,
                                             uint32_t flags);
ACL_API aclError aclrtDestroyStream(aclrtStream stream);
ACL_API aclError aclrtSynchronizeStream(aclrtStream stream);
/* Returns NPUD_ERR_DEADLINE, from npud.h, after `milliseconds`, unless that is negative. */
ACL_API aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t milliseconds);

/* An event that has not been recorded, or has been reset, counts as complete. */
ACL_API aclError aclrtCreateEvent(aclrtEvent* event);
ACL_API aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t flag);
ACL_API aclError aclrtDestroyEvent(aclrtEvent event);
ACL_API aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream);
ACL_API aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream);
ACL_API aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event);
ACL_API aclError aclrtSynchronizeEvent(aclrtEvent event);
ACL_API aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status);
ACL_API aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end);

/* Allocates zeroed memory in the daemon, which the program cannot read through the pointer. A size
 * of 0 gives null. */
ACL_API aclError aclrtMalloc(void** pointer, size_t size, aclrtMemMallocPolicy policy);
ACL_API aclError aclrtFree(void* pointer);
/* Allocates a block of the pool, which a local daemon copies directly, without a staging copy. */
ACL_API aclError aclrtMallocHost(void** pointer, size_t size);
ACL_API aclError aclrtFreeHost(void* pointer);
/* Gives the free and total bytes of the daemon's pool, whatever the attribute. */
ACL_API aclError aclrtGetMemInfo(aclrtMemAttr attribute, size_t* free, size_t* total);

/* The blocking forms do not wait for the work that is queued in any stream. */
ACL_API aclError aclrtMemcpy(void* to, size_t capacity, const void* from, size_t size,
                             aclrtMemcpyKind kind);
ACL_API aclError aclrtMemcpyAsync(void* to, size_t capacity, const void* from, size_t size,
                                  aclrtMemcpyKind kind, aclrtStream stream);
ACL_API aclError aclrtMemset(void* to, size_t capacity, int32_t value, size_t size);
ACL_API aclError aclrtMemsetAsync(void* to, size_t capacity, int32_t value, size_t size,
                                  aclrtStream stream);

#endif
