add_library(npud_setup STATIC
  auth/access.cpp auth/credentials.cpp command.cpp config/config.cpp config/config_values.cpp)
target_link_libraries(npud_setup PUBLIC npud_runtime npud_wire
  PRIVATE CLI11::CLI11 OpenSSL::Crypto spdlog::spdlog tomlplusplus::tomlplusplus)

foreach(file index.html status.js style.css)
  file(READ monitoring/page/${file} ${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS monitoring/page/${file})
endforeach()
configure_file(monitoring/page.cpp.in page.cpp @ONLY)

# What requests mean, apart from the sockets that they come on.
add_library(npud_requests STATIC
  api/forward.cpp api/handlers.cpp api/inference.cpp auth/caller_registry.cpp http/bodies.cpp
  http/routes.cpp local/job_ring.cpp monitoring/metrics.cpp monitoring/status.cpp
  monitoring/trace.cpp repository/model_folder.cpp repository/model_repository.cpp
  session/load_waiters.cpp session/model_uploads.cpp session/session.cpp session/shared_blocks.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/page.cpp)
target_link_libraries(npud_requests PUBLIC npud_setup npud_full_messages npud_onnx_model
  PRIVATE Boost::headers nlohmann_json::nlohmann_json PkgConfig::PROMETHEUS simdjson::simdjson spdlog::spdlog)

find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)
add_executable(npud
  daemon.cpp main.cpp process_setup.cpp reload.cpp systemd.cpp auth/loopback_user.cpp
  grpc/grpc_frontend.cpp grpc/health_service.cpp grpc/inference_service.cpp grpc/npu_service.cpp
  grpc/rpc.cpp grpc/session_service.cpp http/http_frontend.cpp local/local_frontend.cpp
  net/connection_limiter.cpp net/listener.cpp net/listener_manager.cpp)
target_link_libraries(npud PRIVATE
  npud_devices npud_grpc_services npud_requests Boost::headers OpenSSL::SSL ${GRPC_REFLECTION}
  PkgConfig::SYSTEMD spdlog::spdlog)
# Beast 1.81 uses std::aligned_storage, which C++23 deprecates.
set_source_files_properties(http/http_frontend.cpp PROPERTIES COMPILE_OPTIONS -Wno-deprecated-declarations)
npud_program(npud bin)
install(TARGETS npud DESTINATION bin COMPONENT daemon)
