npud_vendor_headers(ascendcl include aclnn)

# A header for each unary operator of the table.
set(table ${PROJECT_SOURCE_DIR}/proto/tensor/operators.def)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/include)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
file(STRINGS ${table} rows REGEX "^NPUD_UNARY")
foreach(row IN LISTS rows)
  string(REGEX REPLACE "NPUD_UNARY.([A-Za-z0-9]+),.*" "\\1" Name "${row}")
  string(TOLOWER ${Name} name)
  configure_file(unary.h.in ${generated}/aclnnop/aclnn_${name}.h @ONLY)
  foreach(alias foreach_${name} foreach_${name}_inplace)
    file(CONFIGURE OUTPUT ${generated}/aclnnop/aclnn_${alias}.h CONTENT "#include \"aclnnop/aclnn_${name}.h\"\n")
  endforeach()
  string(APPEND all_unary "#include \"aclnnop/aclnn_${name}.h\"\n")
endforeach()
file(CONFIGURE OUTPUT ${generated}/aclnnop/npud_unary.h CONTENT "/* Every unary operator. */\n${all_unary}")
target_include_directories(ascendcl_headers INTERFACE "$<BUILD_INTERFACE:${generated}>")
install(DIRECTORY ${generated}/ DESTINATION include/npud/ascendcl)

add_library(ascendcl_describe STATIC describe.cpp)
target_link_libraries(ascendcl_describe PUBLIC npud_core ascendcl_headers)

npud_vendor_library(ascendcl ascendcl
  boundary.cpp memory.cpp models.cpp objects.cpp operators.cpp plan.cpp runtime.cpp)
target_link_libraries(ascendcl PRIVATE ascendcl_describe)
npud_vendor_package(ascendcl ascendcl AscendCL LIBRARIES ascendcl INNER aclnn)

# The vendor's other libraries are this one, and its folder can stand for the vendor's toolkit.
set(links ${CMAKE_CURRENT_BINARY_DIR}/links)
file(MAKE_DIRECTORY ${links})
foreach(link libnnopbase.so=libascendcl.so libopapi.so=libascendcl.so
    libacl_op_compiler.so=libascendcl.so lib64=. runtime=. include=../../../include/npud/ascendcl)
  string(REPLACE = ";" link ${link})
  list(POP_FRONT link name)
  file(CREATE_LINK ${link} ${links}/${name} SYMBOLIC)
endforeach()
install(DIRECTORY ${links}/ DESTINATION lib/npud/ascendcl)
