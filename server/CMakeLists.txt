add_library(npud_setup STATIC access.cpp command.cpp config.cpp credentials.cpp)
target_link_libraries(npud_setup PUBLIC npud_runtime npud_wire
  PRIVATE CLI11::CLI11 OpenSSL::Crypto spdlog::spdlog tomlplusplus::tomlplusplus)

find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)
add_executable(npud
  catalogue.cpp conversation.cpp daemon.cpp grpc_calls.cpp grpc_door.cpp grpc_services.cpp
  grpc_session.cpp guests.cpp handlers.cpp http_bodies.cpp http_door.cpp http_routes.cpp
  inference.cpp job_ring.cpp listener.cpp local_door.cpp main.cpp model_folder.cpp)
target_link_libraries(npud PRIVATE
  npud_setup npud_full_messages npud_onnx_model npud_vendor Boost::headers
  nlohmann_json::nlohmann_json OpenSSL::SSL PkgConfig::GRPC ${GRPC_REFLECTION} simdjson::simdjson spdlog::spdlog)
set_source_files_properties(daemon.cpp PROPERTIES
  COMPILE_DEFINITIONS NPUD_ONNXRUNTIME=$<IF:$<BOOL:${NPUD_ONNXRUNTIME}>,true,false>)
if(NPUD_ONNXRUNTIME)
  target_link_libraries(npud PRIVATE npud_onnx)
  npud_hosts_engine(npud bin)
endif()
install(TARGETS npud DESTINATION bin)
