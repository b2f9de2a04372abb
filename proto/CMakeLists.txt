add_library(npud_core STATIC core/error.cpp core/files.cpp core/fingerprint.cpp core/image.cpp
  core/posix.cpp core/tensor.cpp core/text.cpp)
target_link_libraries(npud_core PRIVATE Boost::headers)

npud_add_protos(npud_onnx_messages LITE ROOT ${PROJECT_SOURCE_DIR} PROTOS proto/core/onnx.proto)
add_library(npud_onnx_model STATIC
  core/external_weights.cpp core/onnx_model.cpp core/onnx_versions.cpp core/packed_file.cpp
  core/packing.cpp)
target_link_libraries(npud_onnx_model
  PUBLIC npud_core npud_onnx_messages PRIVATE Boost::headers nlohmann_json::nlohmann_json)

add_library(npud_wire STATIC address.cpp frame.cpp)
target_link_libraries(npud_wire PUBLIC npud_core)

# The daemon needs reflection; the client libraries must not load it.
set(protos npud/v1/npu.proto npud/v1/session.proto)
npud_add_protos(npud_messages LITE ROOT ${CMAKE_CURRENT_SOURCE_DIR} PROTOS ${protos})

if(NPUD_DAEMON)
  add_library(npud_sha256 STATIC core/sha256.cpp)
  target_link_libraries(npud_sha256 PRIVATE OpenSSL::Crypto Boost::headers)

  npud_add_protos(npud_full_messages ROOT ${CMAKE_CURRENT_SOURCE_DIR}
    PROTOS ${protos} health/health.proto inference/inference.proto)
endif()

install(FILES npud/v1/npu.proto DESTINATION share/npud/proto/npud/v1)
