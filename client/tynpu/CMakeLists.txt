npud_vendor_headers(tynpu ${PROJECT_SOURCE_DIR}/proto/tynpu/include types)

configure_file(layouts.c layouts.cpp COPYONLY)
add_library(tynpu_layouts OBJECT layouts.c ${CMAKE_CURRENT_BINARY_DIR}/layouts.cpp)
set_target_properties(tynpu_layouts PROPERTIES
  C_STANDARD 11 CXX_STANDARD 11 C_EXTENSIONS OFF CXX_EXTENSIONS OFF)
target_compile_options(tynpu_layouts PRIVATE -pedantic-errors)
target_link_libraries(tynpu_layouts PRIVATE tynpu_headers)

add_library(tynpu_codes STATIC codes.cpp)
target_link_libraries(tynpu_codes PUBLIC npud_core tynpu_headers)

npud_vendor_library(hcp_npu tynpu boundary.cpp cv.cpp diagnostics.cpp matmul.cpp npu.cpp)
npud_vendor_library(hcp_sys tynpu sys.c)
npud_vendor_library(mpi tynpu vmm.c)
target_link_libraries(hcp_npu PRIVATE tynpu_codes tynpu_describe)
target_link_libraries(hcp_sys PRIVATE hcp_npu)

# The archives are laid out as in the vendor's SDK.
set(static lib/npud/tynpu/static)
npud_vendor_archive(hcp_npu ${static}/npu CODE hcp_npu_code)
add_library(hcp_sys_static STATIC $<TARGET_OBJECTS:hcp_sys_code>)
add_library(mpi_static STATIC $<TARGET_OBJECTS:mpi_code>)
set_target_properties(hcp_sys_static PROPERTIES OUTPUT_NAME hcp_sys)
set_target_properties(mpi_static PROPERTIES OUTPUT_NAME mpi)
install(TARGETS hcp_sys_static DESTINATION ${static}/npu)
install(TARGETS mpi_static DESTINATION ${static})

foreach(name hcp_cv hcp_ive hcp_model dcl_utils dcl_ioctl dcl_memory drv_dp2000 mdl_parse stream_sched)
  npud_stand_in(lib/npud/tynpu/lib${name}.a)
  npud_stand_in(${static}/npu/lib${name}.a)
endforeach()
npud_stand_in(lib/npud/tynpu/libdcl_runtime.a)
# The vendor's link lines do not name Protobuf, whose own archive is not position-independent.
npud_stand_in(${static}/npu/libdcl_runtime.a -lprotobuf-lite)

add_library(tynpu INTERFACE)
target_link_libraries(tynpu INTERFACE hcp_npu hcp_sys mpi)
install(TARGETS tynpu EXPORT npud)
npud_vendor_package(tynpu tynpu TY_NPU LIBRARIES hcp_npu hcp_sys mpi INNER types)
