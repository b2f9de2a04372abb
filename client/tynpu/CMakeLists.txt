# The TY_NPU libraries, under the vendor's names: shared ones in lib/npud/tynpu, and archives in
# its folder static/, laid out as in the vendor's SDK.
set(destination lib/npud/tynpu)
set(out ${PROJECT_BINARY_DIR}/${destination})

add_library(tynpu_headers INTERFACE)
target_include_directories(tynpu_headers INTERFACE
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include;${PROJECT_SOURCE_DIR}/client/include>"
  "$<INSTALL_INTERFACE:include/npud/tynpu;include/npud/tynpu/types;include/npud>")
install(DIRECTORY include/ DESTINATION include/npud/tynpu)
install(FILES ../include/npud.h DESTINATION include/npud)

configure_file(layouts.c layouts.cpp COPYONLY)
add_library(tynpu_layouts OBJECT layouts.c ${CMAKE_CURRENT_BINARY_DIR}/layouts.cpp)
set_target_properties(tynpu_layouts PROPERTIES CXX_STANDARD 11 C_EXTENSIONS OFF CXX_EXTENSIONS OFF)
target_compile_options(tynpu_layouts PRIVATE -pedantic-errors)
target_link_libraries(tynpu_layouts PRIVATE tynpu_headers)

# One object that holds the API and the core, and whose only global symbols are the API's. So
# nothing in the archive can clash with a program's own C++.
add_library(tynpu_describe STATIC describe.cpp)
target_link_libraries(tynpu_describe PUBLIC npud_core tynpu_headers)
add_library(tynpu_api STATIC boundary.cpp cv.cpp diagnostics.cpp extensions.cpp matmul.cpp npu.cpp)
target_link_libraries(tynpu_api PRIVATE npud_client tynpu_describe Boost::headers)
set(parts tynpu_describe npud_client npud_wire npud_core npud_messages)
list(TRANSFORM parts REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
set(object ${CMAKE_CURRENT_BINARY_DIR}/hcp_npu.o)
add_custom_command(OUTPUT ${object} DEPENDS tynpu_api ${parts} VERBATIM
  COMMAND ${CMAKE_LINKER} -r --force-group-allocation -o ${object}
    --whole-archive $<TARGET_FILE:tynpu_api> --no-whole-archive ${archives}
  COMMAND ${CMAKE_OBJCOPY} --wildcard -G "TY_*" -G "npud_*" ${object})
add_custom_target(hcp_npu_object DEPENDS ${object})

function(tynpu_library name source archive_folder)
  add_library(${name} SHARED ${source})
  add_library(${name}_static STATIC ${source})
  foreach(target ${name} ${name}_static)
    add_dependencies(${target} hcp_npu_object)
    target_link_libraries(${target} PUBLIC tynpu_headers)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE CXX
      LIBRARY_OUTPUT_DIRECTORY ${out} ARCHIVE_OUTPUT_DIRECTORY ${out}/${archive_folder}
      BUILD_RPATH "$ORIGIN/../.." INSTALL_RPATH "$ORIGIN;$ORIGIN/../..")
  endforeach()
  # It must outlive a dlclose(), since it has a fork handler and a connection.
  target_link_options(${name} PRIVATE
    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,-z,defs,-z,nodelete,--as-needed")
  install(TARGETS ${name} EXPORT npud DESTINATION ${destination})
  install(TARGETS ${name}_static DESTINATION ${destination}/${archive_folder})
endfunction()

tynpu_library(hcp_npu ${object} static/npu)
tynpu_library(hcp_sys sys.c static/npu)
tynpu_library(mpi vmm.c static)
target_link_libraries(hcp_npu PRIVATE protobuf::libprotobuf-lite)
target_link_libraries(hcp_sys PRIVATE hcp_npu)
target_link_libraries(mpi PRIVATE hcp_npu)

# The other archives that the vendor's link lines name are empty. Those lines do not name Protobuf,
# whose own archive is not position-independent, so one stand-in is a linker script that asks for it.
foreach(name hcp_cv hcp_ive hcp_model dcl_runtime dcl_utils dcl_ioctl dcl_memory drv_dp2000
    mdl_parse stream_sched)
  set(content "!<arch>\n")
  if(name STREQUAL dcl_runtime)
    set(content "/* A linker script: libhcp_npu.a needs Protobuf. */\nINPUT(-lprotobuf-lite)\n")
  endif()
  file(CONFIGURE OUTPUT ${out}/static/npu/lib${name}.a CONTENT "${content}")
  file(CONFIGURE OUTPUT ${out}/lib${name}.a CONTENT "!<arch>\n")
  install(FILES ${out}/static/npu/lib${name}.a DESTINATION ${destination}/static/npu)
  install(FILES ${out}/lib${name}.a DESTINATION ${destination})
endforeach()

add_library(tynpu INTERFACE)
target_link_libraries(tynpu INTERFACE hcp_npu hcp_sys mpi)
install(TARGETS tynpu tynpu_headers EXPORT npud)
configure_file(tynpu.pc.in tynpu.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tynpu.pc DESTINATION lib/pkgconfig)
