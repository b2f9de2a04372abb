# Finds ONNX Runtime under ONNXRUNTIME_ROOT: a conda environment or the maker's release archive.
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

# conda-forge's build needs its own, newer C++ runtime, which a process must load from its start.
set(NPUD_ENGINE_DIR ${PROJECT_BINARY_DIR}/lib/npud/engine)
file(REMOVE_RECURSE ${NPUD_ENGINE_DIR})
file(MAKE_DIRECTORY ${NPUD_ENGINE_DIR})
foreach(name libonnxruntime.so.1 libstdc++.so.6 libgcc_s.so.1)
  if(EXISTS ${ONNXRUNTIME_ROOT}/lib/${name})
    file(COPY_FILE ${ONNXRUNTIME_ROOT}/lib/${name} ${NPUD_ENGINE_DIR}/${name})
  endif()
endforeach()
install(DIRECTORY ${NPUD_ENGINE_DIR} DESTINATION lib/npud COMPONENT daemon)

# For a program that opens the engine, and is built and installed in `folder`.
function(npud_hosts_engine target folder)
  file(RELATIVE_PATH engine ${PROJECT_BINARY_DIR}/${folder} ${NPUD_ENGINE_DIR})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  set_property(TARGET ${target} APPEND PROPERTY BUILD_RPATH "$ORIGIN/${engine}")
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${engine}")
endfunction()
