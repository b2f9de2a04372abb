# npud's programs carry the compiler's C++ runtime, which may be newer than the system's. The client
# libraries never do: they use the runtime of the program that links them.
set(NPUD_CXX_RUNTIME_DIR ${PROJECT_BINARY_DIR}/lib/npud/cxx)
file(MAKE_DIRECTORY ${NPUD_CXX_RUNTIME_DIR})
foreach(name libstdc++.so.6 libgcc_s.so.1)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${name}
    OUTPUT_VARIABLE library OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${CMAKE_STRIP} --strip-unneeded ${library} -o ${NPUD_CXX_RUNTIME_DIR}/${name}
    COMMAND_ERROR_IS_FATAL ANY)
endforeach()
# The daemon's package depends on npuctl's, so one copy serves both.
install(DIRECTORY ${NPUD_CXX_RUNTIME_DIR} DESTINATION lib/npud COMPONENT tool)

# Builds the program `target` in `folder` of the tree, and has it load that runtime.
function(npud_program target folder)
  file(RELATIVE_PATH runtime ${PROJECT_BINARY_DIR}/${folder} ${NPUD_CXX_RUNTIME_DIR})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  set_property(TARGET ${target} APPEND PROPERTY BUILD_RPATH "$ORIGIN/${runtime}")
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${runtime}")
endfunction()
