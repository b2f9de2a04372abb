add_library(npud_runtime STATIC
  client.cpp forward.cpp machine.cpp model_cache.cpp model_store.cpp policy.cpp pool.cpp receipt.cpp
  runtime.cpp scheduler.cpp sha256.cpp)
target_link_libraries(npud_runtime PUBLIC npud_core PRIVATE OpenSSL::Crypto spdlog::spdlog)

npud_add_protos(npud_onnx_messages ROOT ${PROJECT_SOURCE_DIR} PROTOS runtime/onnx/onnx.proto)
add_library(npud_onnx STATIC
  onnx/cpu_device.cpp onnx/engine.cpp onnx/graph.cpp onnx/loader.cpp onnx/sessions.cpp)
target_link_libraries(npud_onnx
  PUBLIC npud_runtime npud_onnx_messages onnxruntime_headers
  PRIVATE Boost::headers spdlog::spdlog ${CMAKE_DL_LIBS})

add_executable(npud-loader onnx/loader_main.cpp)
target_link_libraries(npud-loader PRIVATE npud_onnx)
npud_hosts_engine(npud-loader libexec/npud)
install(TARGETS npud-loader DESTINATION libexec/npud)
