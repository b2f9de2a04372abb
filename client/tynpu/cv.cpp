// Implements fhhcp/cv.h on the client core.

#include "fhhcp/cv.h"

#include "client/tynpu/boundary.h"
#include "proto/tynpu/describe.h"

namespace {

using npud::Code;
using npud::Error;
using npud::ImageLayout;
using npud::client::Argument;
using npud::client::Core;
using namespace npud::tynpu;

enum class Keeps { kNothing, kFormat, kSize };

struct Conversion {
  const T_TY_Image* sources;
  const T_TY_Image* results;
  int32_t count;
  TY_CV_TASK_HANDLE* handle;
  int32_t blocking;
};

template <typename Body>
int32_t GuardedCv(const char* function, const Body& body) {
  return Guarded(function, body, CvCode);
}

ImageLayout LayoutOf(const T_TY_Image& image) {
  const ImageLayout layout(ToImage(image.desc));
  if (layout.width < TY_CV_MIN_IMG_WIDTH || layout.width > TY_CV_MAX_IMG_WIDTH ||
      layout.height < TY_CV_MIN_IMG_HEIGHT || layout.height > TY_CV_MAX_IMG_HEIGHT) {
    throw Error(Code::kInvalidArgument, "an image is {}x{}; its sides must be from {} to {}",
                layout.width, layout.height, TY_CV_MIN_IMG_WIDTH, TY_CV_MAX_IMG_WIDTH);
  }
  return layout;
}

Argument ToArgument(const T_TY_Image& image, const ImageLayout& layout) {
  Argument argument{ToBuffer(image.mem)};
  argument.buffer.size = std::min(argument.buffer.size, layout.bytes);
  argument.image = layout;
  return argument;
}

int32_t Convert(const char* function, Keeps keeps, const Conversion& call) {
  return GuardedCv(function, [&] {
    npud::client::ApiState& library = Core::Get().cv();
    const auto task = library.TaskOf(npud::v1::CreateTaskRequest::kConvertImages);
    if (call.count < 1 || call.count > TY_CV_MAX_IMG_NUM) {
      throw Error(Code::kInvalidArgument, "the count is {}; it must be from 1 to {}", call.count,
                  TY_CV_MAX_IMG_NUM);
    }
    const auto count = static_cast<size_t>(call.count);
    std::vector<Argument> arguments(2 * count);
    for (size_t i = 0; i < count; ++i) {
      const ImageLayout from = LayoutOf(Required(call.sources, "src")[i]);
      const ImageLayout to = LayoutOf(Required(call.results, "dst")[i]);
      if (keeps == Keeps::kFormat && from.format != to.format) {
        throw Error(Code::kInvalidArgument, "the formats differ; use TY_CV_CvtResize");
      }
      if (keeps == Keeps::kSize && (from.roi.width != to.width || from.roi.height != to.height)) {
        throw Error(Code::kInvalidArgument, "the sizes differ; use TY_CV_CvtResize");
      }
      arguments[i] = ToArgument(call.sources[i], from);
      arguments[count + i] = ToArgument(call.results[i], to);
    }
    RunOrKeep(library, *task, arguments, count, OptionsFor(E_TY_NPU_ID_0, {}, call.blocking == 0),
              call.handle);
  });
}

}  // namespace

int32_t TY_CV_SysInit() {
  return GuardedCv(__func__, [] { Core::Get().cv().Init(); });
}

int32_t TY_CV_SysExit() {
  return GuardedCv(__func__, [] { Core::Get().cv().Exit(); });
}

int32_t TY_CV_GetVersion(int32_t* majorVersion, int32_t* minorVersion, int32_t* patchVersion) {
  return GuardedCv(__func__, [&] { GetVersion(majorVersion, minorVersion, patchVersion); });
}

int32_t TY_CV_CvtResize(T_TY_Image src[], T_TY_Image dst[], int32_t count,
                        TY_CV_TASK_HANDLE* handle, int32_t isBlock) {
  return Convert(__func__, Keeps::kNothing, {src, dst, count, handle, isBlock});
}

int32_t TY_CV_Resize(T_TY_Image src[], T_TY_Image dst[], int32_t count, TY_CV_TASK_HANDLE* handle,
                     int32_t isBlock) {
  return Convert(__func__, Keeps::kFormat, {src, dst, count, handle, isBlock});
}

int32_t TY_CV_CvtColor(T_TY_Image src[], T_TY_Image dst[], int32_t count, TY_CV_TASK_HANDLE* handle,
                       int32_t isBlock) {
  return Convert(__func__, Keeps::kSize, {src, dst, count, handle, isBlock});
}

int32_t TY_CV_Query(TY_CV_TASK_HANDLE handle, E_TY_Bool* status, int32_t isBlock) {
  return GuardedCv(__func__,
                   [&] { Query(Core::Get().cv(), E_TY_NPU_ID_0, handle, status, isBlock); });
}
