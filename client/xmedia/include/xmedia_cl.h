/* Declares the XMedia NPU API of the GK7206 generation, as npud serves it.
 *
 * Every function is thread-safe, and returns XMEDIA_CL_SUCCESS or a code from xmedia_cl_common.h.
 * npud_last_error() in npud.h then says why. A model is an ONNX file. The _from_buff calls pass no
 * length, so their model must have been through `npuctl pack`. */
#ifndef XMEDIA_CL_H_
#define XMEDIA_CL_H_

#include "xmedia_cl_common.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* These are reference-counted: each init needs its own uninit. */
xmedia_cl_s32 xmedia_cl_init(void);
xmedia_cl_s32 xmedia_cl_uninit(void);

/* Each of the daemon's devices is an NPU. With null `devices`, gives only the count. */
xmedia_cl_s32 xmedia_cl_get_device_ids(xmedia_cl_device_type_e type, xmedia_cl_device_id* devices,
                                       xmedia_cl_u32* count);
xmedia_cl_s32 xmedia_cl_release_device_ids(xmedia_cl_device_id* devices, xmedia_cl_u32* count);
/* A context's graphs run on its first device. `error` may be null. */
xmedia_cl_context xmedia_cl_create_context(xmedia_cl_u32 count, xmedia_cl_device_id* devices,
                                           xmedia_cl_s32* error);
xmedia_cl_s32 xmedia_cl_release_context(xmedia_cl_context context);

/* The daemon holds the weights and the workspace. The sizes that these calls give are placeholders,
 * and memory that the program passes for them is never touched. */
xmedia_cl_s32 xmedia_cl_graph_querysize_from_file(const char* path, xmedia_cl_u32* worksize,
                                                  xmedia_cl_u32* weightsize);
xmedia_cl_s32 xmedia_cl_graph_querysize_from_buff(const char* model, xmedia_cl_u32* worksize,
                                                  xmedia_cl_u32* weightsize);
xmedia_cl_s32 xmedia_cl_graph_loadmodel_from_file(xmedia_cl_context* context, const char* path,
                                                  xmedia_cl_graph* graph);
xmedia_cl_s32 xmedia_cl_graph_loadmodel_from_buff(xmedia_cl_context* context, const char* model,
                                                  xmedia_cl_graph* graph);
xmedia_cl_s32 xmedia_cl_graph_loadmodel_from_file_withmem(xmedia_cl_context* context,
                                                          const char* path, void* workspace,
                                                          xmedia_cl_u32 worksize, void* weight,
                                                          xmedia_cl_u32 weightsize,
                                                          xmedia_cl_graph* graph);
xmedia_cl_s32 xmedia_cl_graph_loadmodel_from_buff_withmem(xmedia_cl_context* context,
                                                          const char* model, void* workspace,
                                                          xmedia_cl_u32 worksize, void* weight,
                                                          xmedia_cl_u32 weightsize,
                                                          xmedia_cl_graph* graph);
xmedia_cl_s32 xmedia_cl_graph_unload(xmedia_cl_graph graph);

/* The whole process has one workspace, which stays registered until its context is released. */
xmedia_cl_s32 xmedia_cl_set_workspace_addr(xmedia_cl_context context, void* address,
                                           xmedia_cl_u32 size);
xmedia_cl_s32 xmedia_cl_get_workspace_addr(xmedia_cl_context context, void** address,
                                           xmedia_cl_u32* size);
xmedia_cl_s32 xmedia_cl_graph_get_memory_reuse_type(xmedia_cl_graph graph,
                                                    xmedia_cl_memory_reuse_type* type);

/* `info` is a xmedia_cl_mem_info. */
xmedia_cl_s32 xmedia_cl_graph_query_model_info_from_file(const char* path, void* info,
                                                         xmedia_cl_model_info_type type);
xmedia_cl_s32 xmedia_cl_graph_query_model_info_from_buff(const char* model, void* info,
                                                         xmedia_cl_model_info_type type);
/* These copy the blob of `npuctl pack --private-data`. `size` must be at least the blob's size. */
xmedia_cl_s32 xmedia_cl_graph_get_private_data_from_file(const char* path, void* data,
                                                         xmedia_cl_u32 size);
xmedia_cl_s32 xmedia_cl_graph_get_private_data_from_buff(const char* model, void* data,
                                                         xmedia_cl_u32 size);
/* The result lasts until the graph is unloaded. */
xmedia_cl_s32 xmedia_cl_graph_get_private_data(xmedia_cl_graph graph, void** data,
                                               xmedia_cl_u32* size);

/* With a `count` of 0, these set only `num`. Otherwise `count` must be `num`, and they fill the
 * arrays. */
xmedia_cl_s32 xmedia_cl_graph_get_input(xmedia_cl_graph graph, xmedia_cl_u32 count,
                                        xmedia_cl_tensor_info_inout* inputs);
xmedia_cl_s32 xmedia_cl_graph_get_output(xmedia_cl_graph graph, xmedia_cl_u32 count,
                                         xmedia_cl_tensor_info_inout* outputs);
xmedia_cl_s32 xmedia_cl_graph_set_dynamic_batch_size(xmedia_cl_graph graph,
                                                     xmedia_cl_tensor_info_inout* inputs,
                                                     xmedia_cl_u32 index, xmedia_cl_u32 batch);
/* Copies each `addr`, and the inputs' `current_batch`. If `inputs` or `outputs` is null, that side
 * stays as it was. */
xmedia_cl_s32 xmedia_cl_graph_set_inout(xmedia_cl_graph graph,
                                        const xmedia_cl_tensor_info_inout* inputs,
                                        const xmedia_cl_tensor_info_inout* outputs);
xmedia_cl_s32 xmedia_cl_graph_set_schedule_prio(xmedia_cl_graph graph, xmedia_cl_u32 priority);
/* Switching profiling off, or unloading the graph, writes the latest run's profile to a file. See
 * docs/xmedia.md. */
xmedia_cl_s32 xmedia_cl_set_profiling(xmedia_cl_graph graph, xmedia_cl_profiling_params params);

/* A graph's runs take place in the order of these calls. */
xmedia_cl_s32 xmedia_cl_graph_process(xmedia_cl_graph graph);
xmedia_cl_s32 xmedia_cl_graph_submit(xmedia_cl_graph graph, xmedia_cl_event* event);

xmedia_cl_s32 xmedia_cl_wait_for_events(xmedia_cl_u32 count, xmedia_cl_event* events);
/* Gives SUBMITTED, COMPLETED or FAILED. */
xmedia_cl_s32 xmedia_cl_query_event_status(xmedia_cl_event event, xmedia_cl_s32* status);
/* `status` is COMPLETED or FAILED. The callback may run on any thread: at once if the run has
 * already ended with that status, and otherwise before a wait for the event returns. */
xmedia_cl_s32 xmedia_cl_set_event_callback(xmedia_cl_event event, xmedia_cl_s32 status,
                                           void (*callback)(xmedia_cl_event event,
                                                            xmedia_cl_s32 status, void* user),
                                           void* user);
xmedia_cl_s32 xmedia_cl_release_event(xmedia_cl_event event);

/* These serve the vendor's video hardware, and return XMEDIA_ERRCODE_NOT_SUPPORT. */
xmedia_cl_s32 xmedia_cl_graph_set_compress_config(xmedia_cl_graph graph, void* head,
                                                  xmedia_cl_u32 head_size,
                                                  xmedia_cl_u32 break_line);
xmedia_cl_s32 xmedia_cl_graph_communicate(xmedia_cl_graph graph, xmedia_cl_u32* model_id);
xmedia_cl_s32 xmedia_cl_graph_decommunicate(xmedia_cl_graph graph, xmedia_cl_u32 model_id);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
