add_executable(npud-worker
  backend.cpp crash_report.cpp describe.cpp main.cpp sandbox.cpp server.cpp
  vendor/device.cpp vendor/executable.cpp vendor/library.cpp)
target_link_libraries(npud-worker PRIVATE
  npud_mailbox npud_runtime tynpu_describe PkgConfig::SECCOMP ${CMAKE_DL_LIBS})
set_source_files_properties(backend.cpp PROPERTIES
  COMPILE_DEFINITIONS NPUD_ONNXRUNTIME=$<BOOL:${NPUD_ONNXRUNTIME}>)
npud_program(npud-worker libexec/npud)
install(TARGETS npud-worker DESTINATION libexec/npud COMPONENT daemon)

if(NOT NPUD_ONNXRUNTIME)
  return()
endif()
npud_add_protos(npud_report LITE ROOT ${PROJECT_SOURCE_DIR} PROTOS runtime/worker/onnx/report.proto)
add_library(npud_onnx STATIC
  onnx/cpu_device.cpp onnx/cpu_runner.cpp onnx/engine.cpp onnx/engine_message.cpp
  onnx/exact_products.cpp onnx/executable.cpp onnx/graph.cpp onnx/inspector.cpp onnx/onnx_device.cpp
  onnx/prepare.cpp onnx/provider_device.cpp onnx/quantisation.cpp onnx/transform.cpp
  onnx/unsigned_operands.cpp onnx/working_memory.cpp
  cuda/api.cpp cuda/cuda_device.cpp cuda/cuda_runner.cpp cuda/matmul.cpp cuda/memory.cpp)
target_link_libraries(npud_onnx
  PUBLIC npud_runtime npud_onnx_model npud_report npud_worker_messages onnxruntime_headers
  PRIVATE Boost::headers nlohmann_json::nlohmann_json spdlog::spdlog ${CMAKE_DL_LIBS})
target_link_libraries(npud-worker PRIVATE npud_onnx)
