npud_vendor_headers(xmedia include)

add_library(xmedia_describe STATIC describe.cpp)
target_link_libraries(xmedia_describe PUBLIC npud_core xmedia_headers)

npud_vendor_library(xmedia_cl xmedia boundary.cpp events.cpp graph.cpp graphs.cpp platform.cpp)
npud_vendor_library(xmedia_common xmedia common.cpp)
npud_vendor_library(xmedia_npu xmedia npu.cpp)
target_link_libraries(xmedia_cl PUBLIC xmedia_common xmedia_npu PRIVATE xmedia_describe npud_onnx_model)

set(static lib/npud/xmedia/static)
npud_vendor_archive(xmedia_cl ${static} CODE xmedia_cl_code xmedia_common_code xmedia_npu_code
  PARTS xmedia_describe npud_onnx_model npud_onnx_messages)
foreach(name common npu)
  npud_stand_in(${static}/libxmedia_${name}.a libxmedia_cl.a -lprotobuf-lite -lstdc++ -lm)
endforeach()

npud_vendor_package(xmedia_cl xmedia xmedia_cl LIBRARIES xmedia_cl xmedia_npu xmedia_common)
