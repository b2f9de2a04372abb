add_library(npud_client STATIC
  core/channel.cpp core/connection.cpp core/core.cpp core/job_ring.cpp core/memory.cpp core/task.cpp)
target_link_libraries(npud_client PUBLIC npud_wire npud_messages)

add_subdirectory(tynpu)
install(EXPORT npud NAMESPACE npud:: FILE npudConfig.cmake DESTINATION lib/cmake/npud)

add_executable(npuctl npuctl/main.cpp npuctl/status.cpp)
target_link_libraries(npuctl PRIVATE npud_client CLI11::CLI11 nlohmann_json::nlohmann_json spdlog::spdlog)
install(TARGETS npuctl DESTINATION bin)

find_path(STB_HEADERS stb_image.h PATH_SUFFIXES stb REQUIRED)
find_library(STB_LIBRARY stb REQUIRED)
foreach(example classify camera_loop)
  add_executable(${example} examples/${example}.c examples/session.c)
  target_include_directories(${example} SYSTEM PRIVATE ${STB_HEADERS})
  target_link_libraries(${example} PRIVATE tynpu ${STB_LIBRARY} m)
  set_target_properties(${example} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
endforeach()
