# Finds ONNX Runtime under ONNXRUNTIME_ROOT, which is laid out like the maker's release archive.
# npud compiles against its headers, and opens a private copy of its library at run time.
set(ONNXRUNTIME_ROOT "$ENV{ONNXRUNTIME_ROOT}" CACHE PATH "Holds ONNX Runtime's include/ and lib/")
find_path(onnxruntime_headers onnxruntime_cxx_api.h NO_CACHE NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
  PATHS ${ONNXRUNTIME_ROOT}/include PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(NOT onnxruntime_headers OR NOT EXISTS ${ONNXRUNTIME_ROOT}/lib/libonnxruntime.so.1)
  message(FATAL_ERROR "No ONNX Runtime in \"${ONNXRUNTIME_ROOT}\". Set ONNXRUNTIME_ROOT to a "
    "folder with its include/ and lib/, or build with deploy/dev, which fetches it.")
endif()
add_library(onnxruntime_headers INTERFACE)
target_include_directories(onnxruntime_headers SYSTEM INTERFACE ${onnxruntime_headers})

set(NPUD_ENGINE ${PROJECT_BINARY_DIR}/lib/npud/engine/libonnxruntime.so.1)
configure_file(${ONNXRUNTIME_ROOT}/lib/libonnxruntime.so.1 ${NPUD_ENGINE} COPYONLY)
install(FILES ${NPUD_ENGINE} DESTINATION lib/npud/engine COMPONENT daemon)
install(FILES ${ONNXRUNTIME_ROOT}/LICENSE ${ONNXRUNTIME_ROOT}/ThirdPartyNotices.txt
  DESTINATION share/doc/npud/onnxruntime COMPONENT daemon OPTIONAL)
