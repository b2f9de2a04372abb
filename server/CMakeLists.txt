add_library(npud_setup STATIC access.cpp command.cpp config.cpp config_values.cpp
  credentials.cpp)
target_link_libraries(npud_setup PUBLIC npud_runtime npud_wire
  PRIVATE CLI11::CLI11 OpenSSL::Crypto spdlog::spdlog tomlplusplus::tomlplusplus)

foreach(file index.html status.js style.css)
  file(READ page/${file} ${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${file})
endforeach()
configure_file(page.cpp.in page.cpp @ONLY)

# What requests mean, apart from the sockets that they come on.
add_library(npud_requests STATIC
  catalogue.cpp conversation.cpp guests.cpp handlers.cpp http_bodies.cpp http_routes.cpp
  inference.cpp job_ring.cpp metrics.cpp model_folder.cpp status.cpp trace.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/page.cpp)
target_link_libraries(npud_requests PUBLIC npud_setup npud_full_messages npud_onnx_model
  PRIVATE Boost::headers nlohmann_json::nlohmann_json PkgConfig::PROMETHEUS simdjson::simdjson spdlog::spdlog)

find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)
add_executable(npud
  daemon.cpp entrances.cpp grpc_calls.cpp grpc_door.cpp grpc_services.cpp grpc_session.cpp
  http_door.cpp listener.cpp local_door.cpp loopback_user.cpp main.cpp supervisor.cpp turnstile.cpp)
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
