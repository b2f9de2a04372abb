// Translates errors to the codes of fhhcp/npu.h, which npud.h uses too, and of fhhcp/cv.h.
#pragma once

#include "proto/base/error.h"

namespace npud::tynpu {

int32_t NpuCode(Code code);
int32_t CvCode(Code code);

}  // namespace npud::tynpu
