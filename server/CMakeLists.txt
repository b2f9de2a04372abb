add_library(npud_setup STATIC access.cpp command.cpp config.cpp)
target_link_libraries(npud_setup
  PUBLIC npud_runtime npud_wire PRIVATE CLI11::CLI11 spdlog::spdlog tomlplusplus::tomlplusplus)

find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)
add_executable(npud
  daemon.cpp grpc_door.cpp grpc_service.cpp handlers.cpp job_ring.cpp listener.cpp
  local_door.cpp main.cpp)
target_link_libraries(npud PRIVATE
  npud_setup npud_grpc npud_onnx Boost::headers spdlog::spdlog ${GRPC_REFLECTION})
npud_hosts_engine(npud bin)
install(TARGETS npud DESTINATION bin)
