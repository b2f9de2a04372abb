add_library(npud_client STATIC
  core/api_state.cpp core/boundary.cpp core/core.cpp core/model.cpp core/stream.cpp core/task.cpp
  core/memory/block_table.cpp core/memory/device_memory.cpp core/recovery/retained_fd.cpp
  core/recovery/retry.cpp core/transport/channel.cpp core/transport/connection.cpp
  core/transport/job_ring.cpp core/transport/job_transport.cpp core/transport/link.cpp
  core/transport/network_transport.cpp core/transport/ring_transport.cpp npud/npud.cpp)
set_target_properties(npud_client PROPERTIES CXX_VISIBILITY_PRESET default)
target_link_libraries(npud_client PUBLIC npud_wire npud_messages ${CMAKE_DL_LIBS} PRIVATE tynpu_codes)

# Every shared library and archive links this.
add_library(older_cxx_runtime STATIC core/older_cxx_runtime.cpp)
set(older_cxx_runtime "$<LINK_LIBRARY:WHOLE_ARCHIVE,older_cxx_runtime>")

# libnpud.so: npud.h, and the core that all the vendor libraries of a process share.
add_library(npud_shared SHARED $<TARGET_OBJECTS:npud_client>)
target_include_directories(npud_shared INTERFACE
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/npud/include>" "$<INSTALL_INTERFACE:include/npud>")
target_link_libraries(npud_shared PRIVATE
  npud_wire npud_messages tynpu_codes ${CMAKE_DL_LIBS} ${older_cxx_runtime})
# It must outlive a dlclose(), since it has a fork handler and a connection.
target_link_options(npud_shared PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/core.map,-Bsymbolic-functions,-z,defs,-z,nodelete")
set_target_properties(npud_shared PROPERTIES OUTPUT_NAME npud EXPORT_NAME npud SOVERSION 0
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib BUILD_RPATH "$ORIGIN" INSTALL_RPATH "$ORIGIN")
install(TARGETS npud_shared EXPORT npud
  LIBRARY DESTINATION lib COMPONENT libraries NAMELINK_COMPONENT development)
install(FILES npud/include/npud.h DESTINATION include/npud)

include(../deploy/cmake/vendor_api.cmake)
add_subdirectory(ascendcl)
add_subdirectory(tynpu)
add_subdirectory(xmedia)
install(EXPORT npud NAMESPACE npud:: FILE npudConfig.cmake DESTINATION lib/cmake/npud)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(npudConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/npudConfigVersion.cmake DESTINATION lib/cmake/npud)

if(NOT NPUD_DAEMON)
  return()
endif()

# The core opens this for a network address, by way of its own run path.
add_library(npud_remote MODULE remote/credentials.cpp remote/grpc_link.cpp)
target_link_libraries(npud_remote PRIVATE npud_sha256 npud_wire OpenSSL::SSL PkgConfig::GRPC_CORE
  ${older_cxx_runtime})
target_link_options(npud_remote PRIVATE "LINKER:-z,defs,-z,nodelete,--as-needed,--exclude-libs,ALL")
set_target_properties(npud_remote PROPERTIES
  SUFFIX .so.${PROJECT_VERSION} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
install(TARGETS npud_remote DESTINATION lib COMPONENT libraries)

find_path(STB_HEADERS stb_image.h PATH_SUFFIXES stb REQUIRED)
find_library(STB_LIBRARY stb REQUIRED)
add_library(stb INTERFACE)
target_include_directories(stb SYSTEM INTERFACE ${STB_HEADERS})
target_link_libraries(stb INTERFACE ${STB_LIBRARY})

add_executable(npuctl
  npuctl/activity.cpp npuctl/bench.cpp npuctl/credentials.cpp npuctl/data_files.cpp
  npuctl/edit.cpp npuctl/inspect.cpp npuctl/main.cpp npuctl/model_runner.cpp npuctl/models.cpp
  npuctl/pack.cpp npuctl/run.cpp npuctl/screen.cpp npuctl/status.cpp npuctl/top.cpp)
target_link_libraries(npuctl PRIVATE
  npud_client npud_onnx_model ascendcl_describe tynpu_describe xmedia_describe
  CLI11::CLI11 nlohmann_json::nlohmann_json
  Boost::headers OpenSSL::Crypto PkgConfig::EXIF spdlog::spdlog stb)
set_target_properties(npuctl PROPERTIES BUILD_RPATH "$ORIGIN/../lib" INSTALL_RPATH "$ORIGIN/../lib")
npud_program(npuctl bin)
install(TARGETS npuctl DESTINATION bin COMPONENT tool)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
foreach(example classify camera_loop)
  add_executable(${example} examples/${example}.c examples/session.c)
  target_link_libraries(${example} PRIVATE tynpu stb m)
endforeach()
add_executable(cosine examples/cosine.c)
target_link_libraries(cosine PRIVATE ascendcl)
add_executable(graph_once examples/graph_once.c)
target_link_libraries(graph_once PRIVATE xmedia_cl)
