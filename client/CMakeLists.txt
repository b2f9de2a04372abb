add_library(npud_client STATIC
  core/channel.cpp core/connection.cpp core/core.cpp core/courier.cpp core/job_ring.cpp
  core/library.cpp core/link.cpp core/memory.cpp core/model.cpp core/network_courier.cpp
  core/ring_courier.cpp core/task.cpp)
target_link_libraries(npud_client PUBLIC npud_wire npud_messages ${CMAKE_DL_LIBS})

# The core opens this for a network address, by way of its own run path.
add_library(npud_remote MODULE remote/credentials.cpp remote/grpc_link.cpp)
target_link_libraries(npud_remote PRIVATE npud_sha256 npud_wire OpenSSL::SSL PkgConfig::GRPC_CORE)
target_link_options(npud_remote PRIVATE "LINKER:-z,defs,-z,nodelete,--as-needed")
set_target_properties(npud_remote PROPERTIES
  SUFFIX .so.${PROJECT_VERSION} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
install(TARGETS npud_remote DESTINATION lib)

add_subdirectory(tynpu)
install(EXPORT npud NAMESPACE npud:: FILE npudConfig.cmake DESTINATION lib/cmake/npud)

find_path(STB_HEADERS stb_image.h PATH_SUFFIXES stb REQUIRED)
find_library(STB_LIBRARY stb REQUIRED)
add_library(stb INTERFACE)
target_include_directories(stb SYSTEM INTERFACE ${STB_HEADERS})
target_link_libraries(stb INTERFACE ${STB_LIBRARY})

add_executable(npuctl
  npuctl/credentials.cpp npuctl/data_files.cpp npuctl/edit.cpp npuctl/inspect.cpp npuctl/main.cpp
  npuctl/models.cpp npuctl/pack.cpp npuctl/run.cpp npuctl/status.cpp)
target_link_libraries(npuctl PRIVATE
  npud_client npud_onnx_model tynpu_describe CLI11::CLI11 nlohmann_json::nlohmann_json
  Boost::headers OpenSSL::Crypto PkgConfig::EXIF spdlog::spdlog stb)
set_target_properties(npuctl PROPERTIES BUILD_RPATH "$ORIGIN/../lib" INSTALL_RPATH "$ORIGIN/../lib")
install(TARGETS npuctl DESTINATION bin)

foreach(example classify camera_loop)
  add_executable(${example} examples/${example}.c examples/session.c)
  target_link_libraries(${example} PRIVATE tynpu stb m)
  set_target_properties(${example} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
endforeach()
