// Times the conversion of a frame to a model's float input, against OpenCV. docs/performance.md has
// the method.

#include <opencv2/dnn.hpp>

#include <format>
#include <print>

#include "fhhcp/cv.h"
#include "tests/bench/measure.h"
#include "tests/support/frames.h"
#include "tests/support/program.h"

namespace npud::bench {
namespace {

using namespace testing;
using namespace std::chrono_literals;

// Returns how many times faster npud is than OpenCV. The model reads one element of the tensor.
double Ratio(const FrameFormat& format, cv::Size from, cv::Size to, bool print) {
  Call call = Packed("first_pixel", {"--shape", std::format("x=1x3x{}x{}", to.height, to.width),
                                     "--image", "x=rgb", "--mean", "128", "--std", "64"})
                  .NewCall();
  const T_TY_Image frame = Noise({format.code, from.width, from.height});
  call.SetFrame(frame);
  cv::Mat scratch;
  cv::Mat blob;
  const auto opencv = [&] {
    cv::dnn::blobFromImage(ToRgb(frame, scratch), blob, 1 / 64.0, to, cv::Scalar::all(128));
  };
  const auto samples =
      Compare({opencv, [&] { Must(call.Forward()); }}, print ? 6 : 2, print ? 250ms : 100ms);
  if (print) {
    PrintLatency(std::format("1080p NV12 to {}x{}: OpenCV", to.width, to.height), samples[0]);
    PrintLatency(std::format("1080p NV12 to {}x{}: TY_NPU_Forward", to.width, to.height),
                 samples[1]);
  }
  FH_SYS_CloseFd();
  return samples[0].p50() / samples[1].p50();
}

void Run() {
  const Daemon daemon;
  Must(TY_NPU_SysInit() + TY_CV_SysInit());
  for (const cv::Size& to : {cv::Size(224, 224), {640, 360}}) {
    PrintResult("OpenCV over npud", Ratio(kFormats[0], {1920, 1080}, to, true), "x",
                "must: 3, aim: 8");
  }

  const std::vector<std::pair<cv::Size, cv::Size>> sizes = {{{3840, 2160}, {641, 383}},
                                                            {{1920, 1080}, {224, 224}},
                                                            {{640, 360}, {640, 360}},
                                                            {{322, 242}, {512, 512}},
                                                            {{128, 128}, {64, 64}}};
  std::print("  {:<11}", "");
  for (const auto& [from, to] : sizes)
    std::print("{:>20}", std::format("{}x{}>{}x{}", from.width, from.height, to.width, to.height));
  double least = 1e9;
  for (const FrameFormat& format : kFormats) {
    std::print("\n  {:<11}", format.name);
    for (const auto& [from, to] : sizes) {
      const double ratio = Ratio(format, from, to, false);
      least = std::min(least, ratio);
      std::print("{:>19.1f}x", ratio);
    }
  }
  std::println("");
  PrintResult("The least of those", least, "x", "must: 1");

  T_TY_Image frame = Noise({kFormats[0].code, 1920, 1080});
  T_TY_Image planes = Noise({E_TY_PIXEL_FORMAT_RGB_888_PLANAR, 1920, 1080});
  cv::Mat scratch;
  std::vector<cv::Mat> split;
  const auto samples = Compare({[&] { cv::split(ToRgb(frame, scratch), split); },
                                [&] { Must(TY_CV_CvtColor(&frame, &planes, 1, nullptr, 1)); }},
                               4, 200ms);
  PrintLatency("1080p NV12 to planar RGB: OpenCV", samples[0]);
  PrintLatency("1080p NV12 to planar RGB: TY_CV_CvtColor", samples[1]);
}

}  // namespace
}  // namespace npud::bench

int main() { return npud::bench::Main(npud::bench::Run); }
