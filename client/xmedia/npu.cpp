// Implements xmedia_npu.h on the client core.

#include "client/xmedia/errcodes.h"
#include "xmedia_npu.h"

using namespace npud::client;
using npud::xmedia::ReportUnsupported;

xmedia_s32 xmedia_npu_get_usage_rate(xmedia_float* rate) {
  return Guarded(__func__, npud::xmedia::ErrCode,
                 [&] { *Required(rate, "rate") = LoadOf(Core::Get().Connect(), 0).rate(); });
}

xmedia_s32 xmedia_npu_set_quick_start_flag(xmedia_u32 /*flag*/) {
  return ReportUnsupported(__func__);
}
xmedia_s32 xmedia_npu_get_quick_start_flag(xmedia_u32* /*flag*/) {
  return ReportUnsupported(__func__);
}
xmedia_s32 xmedia_npu_get_proc_info(xmedia_npu_proc_t* /*info*/) {
  return ReportUnsupported(__func__);
}
