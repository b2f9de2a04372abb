add_library(npud_core STATIC core/error.cpp core/posix.cpp core/tensor.cpp core/text.cpp)
target_link_libraries(npud_core PRIVATE Boost::headers)

add_library(npud_wire STATIC address.cpp frame.cpp)
target_link_libraries(npud_wire PUBLIC npud_core)

# The daemon needs gRPC and reflection; the client libraries must not load either.
set(protos npud/v1/npu.proto npud/v1/local.proto)
npud_add_protos(npud_grpc ROOT ${CMAKE_CURRENT_SOURCE_DIR} PROTOS ${protos} SERVICES npud/v1/npu.proto)
npud_add_protos(npud_messages LITE ROOT ${CMAKE_CURRENT_SOURCE_DIR} PROTOS ${protos})

install(FILES npud/v1/npu.proto DESTINATION share/npud/proto/npud/v1)
