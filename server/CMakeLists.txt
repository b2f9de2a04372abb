add_library(npud_setup STATIC auth/access.cpp command.cpp config/config.cpp config/config_values.cpp
  auth/credentials.cpp)
target_link_libraries(npud_setup PUBLIC npud_runtime npud_wire
  PRIVATE CLI11::CLI11 OpenSSL::Crypto spdlog::spdlog tomlplusplus::tomlplusplus)

foreach(file index.html status.js style.css)
  file(READ monitoring/page/${file} ${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS monitoring/page/${file})
endforeach()
configure_file(monitoring/page.cpp.in monitoring/page.cpp @ONLY)

# What requests mean, apart from the sockets that they come on.
add_library(npud_requests STATIC
  repository/model_repository.cpp session/session.cpp auth/caller_registry.cpp api/handlers.cpp http/bodies.cpp http/routes.cpp
  api/inference.cpp local/job_ring.cpp monitoring/metrics.cpp repository/model_folder.cpp monitoring/status.cpp monitoring/trace.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/page.cpp)
target_link_libraries(npud_requests PUBLIC npud_setup npud_full_messages npud_onnx_model
  PRIVATE Boost::headers nlohmann_json::nlohmann_json PkgConfig::PROMETHEUS simdjson::simdjson spdlog::spdlog)

find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)
add_executable(npud
  daemon.cpp net/listener_manager.cpp grpc/rpc.cpp grpc/grpc_frontend.cpp grpc/npu_service.cpp grpc/session_service.cpp
  http/http_frontend.cpp net/listener.cpp local/local_frontend.cpp auth/loopback_user.cpp main.cpp systemd.cpp net/connection_limiter.cpp)
target_link_libraries(npud PRIVATE
  npud_requests npud_vendor Boost::headers OpenSSL::SSL PkgConfig::GRPC ${GRPC_REFLECTION}
  PkgConfig::SYSTEMD spdlog::spdlog)
set_source_files_properties(daemon.cpp PROPERTIES
  COMPILE_DEFINITIONS NPUD_ONNXRUNTIME=$<IF:$<BOOL:${NPUD_ONNXRUNTIME}>,true,false>)
if(NPUD_ONNXRUNTIME)
  target_link_libraries(npud PRIVATE npud_onnx)
endif()
npud_program(npud bin)
install(TARGETS npud DESTINATION bin COMPONENT daemon)
