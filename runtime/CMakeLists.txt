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
npud_add_kernel(elementwise_loops -fno-math-errno -fno-trapping-math -fopenmp-simd -fwrapv)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  npud_add_kernel(matmul_avx2 -mavx2)
  npud_add_kernel(matmul_avx_vnni -mavx2 -mavxvnni)
  npud_add_kernel(matmul_avx512_vnni -mavx512f -mavx512vnni)
  npud_add_kernel(matmul_panels -mavx512f -mavx512bw -mavx512vnni)
endif()

add_library(npud_vendor STATIC vendor/device.cpp vendor/executable.cpp vendor/library.cpp)
target_link_libraries(npud_vendor PUBLIC npud_runtime PRIVATE tynpu_describe ${CMAKE_DL_LIBS})

add_library(npud_devices STATIC devices/factory.cpp)
target_compile_definitions(npud_devices PRIVATE NPUD_ONNXRUNTIME=$<IF:$<BOOL:${NPUD_ONNXRUNTIME}>,true,false>)
target_link_libraries(npud_devices PRIVATE npud_vendor $<TARGET_NAME_IF_EXISTS:npud_onnx>)

if(NOT NPUD_ONNXRUNTIME)
  return()
endif()
npud_add_protos(npud_report LITE ROOT ${PROJECT_SOURCE_DIR} PROTOS runtime/onnx/report.proto)
add_library(npud_onnx STATIC
  onnx/cpu_device.cpp onnx/division.cpp onnx/engine.cpp onnx/engine_message.cpp
  onnx/exact_products.cpp onnx/executable.cpp onnx/graph.cpp onnx/inspector.cpp
  onnx/loader.cpp onnx/onnx_device.cpp onnx/provider_device.cpp onnx/quantisation.cpp
  onnx/sessions.cpp onnx/transform.cpp onnx/unsigned_operands.cpp onnx/working_memory.cpp
  cuda/api.cpp cuda/cuda_device.cpp cuda/cuda_runner.cpp cuda/matmul.cpp
  cuda/memory.cpp)
target_link_libraries(npud_onnx
  PUBLIC npud_runtime npud_onnx_model npud_report onnxruntime_headers
  PRIVATE Boost::headers nlohmann_json::nlohmann_json spdlog::spdlog ${CMAKE_DL_LIBS})

add_executable(npud-loader onnx/loader_main.cpp)
target_link_libraries(npud-loader PRIVATE npud_onnx)
npud_program(npud-loader libexec/npud)
install(TARGETS npud-loader DESTINATION libexec/npud COMPONENT daemon)
