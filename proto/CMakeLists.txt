add_library(npud_core STATIC
  base/error.cpp base/files.cpp base/fingerprint.cpp base/posix.cpp base/text.cpp tensor/image.cpp
  tensor/model_checks.cpp tensor/tensor.cpp)
target_include_directories(npud_core SYSTEM PUBLIC ${FMT_HEADERS})
target_link_libraries(npud_core PRIVATE Boost::headers)

npud_add_protos(npud_onnx_messages LITE ROOT ${PROJECT_SOURCE_DIR} PROTOS proto/model_format/onnx.proto)
add_library(npud_onnx_model STATIC
  model_format/external_weights.cpp model_format/onnx_model.cpp model_format/onnx_versions.cpp
  model_format/packed_file.cpp
  model_format/packing.cpp)
target_link_libraries(npud_onnx_model
  PUBLIC npud_core npud_onnx_messages PRIVATE Boost::headers nlohmann_json::nlohmann_json)

# The client library and the vendor device both translate TY_NPU's structs.
add_library(tynpu_describe STATIC tynpu/describe.cpp)
target_include_directories(tynpu_describe PUBLIC tynpu/include)
target_link_libraries(tynpu_describe PUBLIC npud_core)

add_library(npud_wire STATIC address.cpp frame.cpp)
target_link_libraries(npud_wire PUBLIC npud_core)

# The daemon needs reflection; the client libraries must not load it.
set(protos npud/v1/npu.proto npud/v1/session.proto)
npud_add_protos(npud_messages LITE ROOT ${CMAKE_CURRENT_SOURCE_DIR} PROTOS ${protos})

if(NPUD_DAEMON)
  add_library(npud_sha256 STATIC base/sha256.cpp)
  target_link_libraries(npud_sha256 PRIVATE OpenSSL::Crypto Boost::headers)

  list(APPEND protos health/health.proto inference/inference.proto)
  npud_add_protos(npud_full_messages ROOT ${CMAKE_CURRENT_SOURCE_DIR} PROTOS ${protos})
  npud_add_services(npud_grpc_services npud_full_messages ROOT ${CMAKE_CURRENT_SOURCE_DIR} PROTOS ${protos})
endif()

install(FILES npud/v1/npu.proto DESTINATION share/npud/proto/npud/v1)
