add_library(npud_runtime STATIC
  client.cpp runtime.cpp host/machine.cpp memory/allocation_journal.cpp memory/pool.cpp
  models/model_cache.cpp models/model_source.cpp models/model_store.cpp scheduler/job_future.cpp
  scheduler/job_stats.cpp scheduler/job_watchdog.cpp scheduler/policy.cpp scheduler/scheduler.cpp
  scheduler/streams.cpp tasks/copy_task.cpp tasks/elementwise_task.cpp tasks/image_task.cpp
  tasks/matmul_task.cpp tasks/merge.cpp tasks/model_task.cpp tasks/operands.cpp
  kernels/elementwise.cpp kernels/image.cpp kernels/image_rows.cpp kernels/matmul.cpp
  kernels/parallel.cpp)
target_link_libraries(npud_runtime
  PUBLIC npud_core npud_sha256 PRIVATE Boost::headers PkgConfig::HIGHWAY spdlog::spdlog)

function(npud_add_kernel name)
  target_sources(npud_runtime PRIVATE kernels/${name}.cpp)
  set_source_files_properties(kernels/${name}.cpp PROPERTIES COMPILE_OPTIONS "${ARGN}")
endfunction()
# Clang cannot vectorise these loops under a sanitizer, and would warn of that.
npud_add_kernel(elementwise_loops -fno-math-errno -fno-trapping-math -fopenmp-simd -fwrapv
  $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  npud_add_kernel(matmul_avx2 -mavx2)
  npud_add_kernel(matmul_avx_vnni -mavx2 -mavxvnni)
  npud_add_kernel(matmul_avx512_vnni -mavx512f -mavx512vnni)
  npud_add_kernel(matmul_panels -mavx512f -mavx512bw -mavx512vnni)
endif()

# The daemon and its workers both speak this protocol.
npud_add_protos(npud_worker_messages LITE ROOT ${PROJECT_SOURCE_DIR} PROTOS runtime/worker/worker.proto)
add_library(npud_mailbox STATIC worker/mailbox.cpp)
target_link_libraries(npud_mailbox PUBLIC npud_core npud_worker_messages)

add_library(npud_devices STATIC
  devices/cpu_device.cpp devices/cpu_workers.cpp devices/factory.cpp devices/model_preparer.cpp
  devices/shared_device.cpp devices/shared_worker.cpp devices/worker_connection.cpp
  devices/worker_executable.cpp devices/worker_host.cpp devices/worker_process.cpp
  devices/worker_regions.cpp devices/worker_replies.cpp)
target_link_libraries(npud_devices PUBLIC npud_mailbox npud_runtime PRIVATE npud_onnx_model spdlog::spdlog)

add_subdirectory(worker)
