# What the CMakeLists.txt of each vendor API needs. An API's libraries keep the vendor's names, in
# lib/npud/FOLDER, and its headers keep the vendor's paths, under include/npud/FOLDER.

# Makes the target FOLDER_headers for the headers in `source`. Further arguments name folders in it
# that are on the include path too.
function(npud_vendor_headers folder source)
  cmake_path(ABSOLUTE_PATH source)
  add_library(${folder}_headers INTERFACE)
  foreach(inner . ${ARGN})
    target_include_directories(${folder}_headers INTERFACE
      "$<BUILD_INTERFACE:${source}/${inner}>"
      "$<INSTALL_INTERFACE:include/npud/${folder}/${inner}>")
  endforeach()
  target_include_directories(${folder}_headers INTERFACE
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/client/npud/include>")
  install(DIRECTORY ${source}/ DESTINATION include/npud/${folder})
  install(TARGETS ${folder}_headers EXPORT npud)
endfunction()

# Compiles the sources as the target NAME_code, and makes a shared library of that on libnpud.so.
function(npud_vendor_library name folder)
  add_library(${name}_code OBJECT ${ARGN})
  target_link_libraries(${name}_code PRIVATE ${folder}_headers npud_messages Boost::headers)
  # C lets a caller put any number in an enum, and we must look at it to refuse it.
  target_compile_options(${name}_code PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-fno-strict-enums;-fno-sanitize=enum>")
  add_library(${name} SHARED $<TARGET_OBJECTS:${name}_code>)
  target_link_libraries(${name} PUBLIC ${folder}_headers npud_shared
    PRIVATE npud_core npud_messages ${older_cxx_runtime})
  target_link_options(${name} PRIVATE
    "LINKER:--version-script=${PROJECT_SOURCE_DIR}/client/vendor.map,-z,defs,-z,nodelete,--as-needed")
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX INSTALL_RPATH "$ORIGIN;$ORIGIN/../.."
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/npud/${folder})
  install(TARGETS ${name} EXPORT npud DESTINATION lib/npud/${folder} COMPONENT libraries)
endfunction()

# An archive of one object, which holds the CODE targets, what they use of the PARTS, and the core.
# Its only global symbols are the API's, so nothing in it can clash with a program's own C++.
function(npud_vendor_archive name destination)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "CODE;PARTS")
  list(PREPEND arg_CODE npud_client)
  list(APPEND arg_PARTS tynpu_codes tynpu_describe npud_wire npud_core npud_messages older_cxx_runtime)
  list(TRANSFORM arg_CODE REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  list(TRANSFORM arg_PARTS REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  add_custom_command(OUTPUT ${object} DEPENDS ${objects} ${arg_PARTS} VERBATIM COMMAND_EXPAND_LISTS
    COMMAND ${CMAKE_CXX_COMPILER} -r -nostdlib -Wl,--force-group-allocation -o ${object}
      ${objects} ${archives}
    COMMAND ${CMAKE_OBJCOPY} --wildcard -G "TY_*" -G "xmedia_*" -G "npud_*" -W "npud_*" ${object})
  add_library(${name}_static STATIC ${object})
  set_target_properties(${name}_static PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE CXX)
  install(TARGETS ${name}_static DESTINATION ${destination})
endfunction()

# Installs a library that a vendor's link line names, and that has no code of ours. With further
# arguments it is a linker script that asks for those.
function(npud_stand_in path)
  set(content "!<arch>\n")
  if(ARGN)
    list(JOIN ARGN " " inputs)
    set(content "/* A linker script. */\nINPUT(${inputs})\n")
  endif()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/${path} CONTENT "${content}")
  cmake_path(GET path PARENT_PATH destination)
  install(FILES ${PROJECT_BINARY_DIR}/${path} DESTINATION ${destination})
endfunction()

# The pkg-config file. INNER are as for npud_vendor_headers().
function(npud_vendor_package package folder title)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "LIBRARIES;INNER")
  set(cflags "-I\${includedir}/${folder}")
  foreach(inner IN LISTS arg_INNER)
    string(APPEND cflags " -I\${includedir}/${folder}/${inner}")
  endforeach()
  list(TRANSFORM arg_LIBRARIES PREPEND -l)
  list(JOIN arg_LIBRARIES " " libs)
  configure_file(${PROJECT_SOURCE_DIR}/client/vendor.pc.in ${package}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${package}.pc DESTINATION lib/pkgconfig)
endfunction()
