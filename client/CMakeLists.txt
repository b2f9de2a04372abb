add_library(npud_client STATIC
  core/channel.cpp core/connection.cpp core/core.cpp core/job_ring.cpp core/library.cpp
  core/memory.cpp core/model.cpp core/task.cpp)
target_link_libraries(npud_client PUBLIC npud_wire npud_messages)

add_subdirectory(tynpu)
install(EXPORT npud NAMESPACE npud:: FILE npudConfig.cmake DESTINATION lib/cmake/npud)

find_path(STB_HEADERS stb_image.h PATH_SUFFIXES stb REQUIRED)
find_library(STB_LIBRARY stb REQUIRED)
add_library(stb INTERFACE)
target_include_directories(stb SYSTEM INTERFACE ${STB_HEADERS})
target_link_libraries(stb INTERFACE ${STB_LIBRARY})

add_executable(npuctl
  npuctl/data_files.cpp npuctl/edit.cpp npuctl/inspect.cpp npuctl/main.cpp npuctl/pack.cpp
  npuctl/run.cpp npuctl/status.cpp)
target_link_libraries(npuctl PRIVATE
  npud_client npud_onnx_model tynpu_describe CLI11::CLI11 nlohmann_json::nlohmann_json
  PkgConfig::EXIF spdlog::spdlog stb)
install(TARGETS npuctl DESTINATION bin)

foreach(example classify camera_loop)
  add_executable(${example} examples/${example}.c examples/session.c)
  target_link_libraries(${example} PRIVATE tynpu stb m)
  set_target_properties(${example} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
endforeach()
