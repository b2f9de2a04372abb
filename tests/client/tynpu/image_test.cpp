// Tests frames, as model inputs and through fhhcp/cv.h, against OpenCV.

#include <opencv2/imgproc.hpp>

#include "fhhcp/cv.h"
#include "tests/support/fixture.h"
#include "tests/support/frames.h"

namespace npud::testing {
namespace {

using ImageTest = DaemonTest;

// The unit is one level of 255. OpenCV rounds after converting and after scaling, and scales in
// fixed point.
constexpr double kTolerance = 1.75;
constexpr E_TY_PixelFormat kNv12 = E_TY_PIXEL_FORMAT_YUV_SEMIPLANAR_420;
constexpr E_TY_PixelFormat kPlanarRgb = E_TY_PIXEL_FORMAT_RGB_888_PLANAR;
constexpr E_TY_PixelFormat kGray = E_TY_PIXEL_FORMAT_YUV_400;

// Loads a model that returns the tensor that its frames are turned into.
Program Mirror(const std::string& shape, Words flags, int32_t batch = 1) {
  flags.insert(flags.end(), {"--shape", "x=" + shape});
  return Packed("identity", flags, batch);
}

cv::Mat Scaled(const T_TY_Image& frame, cv::Size size) {
  cv::Mat scratch;
  cv::Mat scaled;
  cv::resize(ToRgb(frame, scratch), scaled, size, 0, 0, cv::INTER_LINEAR);
  scaled.convertTo(scaled, CV_32F);
  return scaled;
}

// Returns the largest difference between a tensor of floats and an image of three channels.
double Difference(const float* tensor, const cv::Mat& expected, bool channels_last = false) {
  cv::Mat wanted = expected.clone().reshape(1, static_cast<int>(expected.total()));
  if (!channels_last) wanted = wanted.t();
  return cv::norm(cv::Mat(wanted.size(), CV_32F, const_cast<float*>(tensor)), wanted, cv::NORM_INF);
}

TEST_F(ImageTest, EveryFormatSizeStrideAndRoiMatchesOpenCv) {
  const Program program = Mirror("1x3x45x67", {"--image", "x=rgb"});
  EXPECT_EQ(program.description.ioDesc.in[0].type, E_TY_BLOB_IMAGE_WITH_PRE_PROC);
  Call call = program.NewCall();
  const std::vector<T_TY_ImgDesc> geometries = {
      {kNv12, 320, 240},
      {kNv12, 67, 45, 68, 46},
      {kNv12, 33, 21, 34, 22},
      {kNv12, 201, 135, 256, 144, {0, 0, 201, 135}},
      {kNv12, 640, 360, 0, 0, {101, 33, 299, 177}},
      {kNv12, 64, 64, 0, 0, {63, 63, 1, 1}},
      {kNv12, 2, 2},
  };
  for (const FrameFormat& format : kFormats) {
    for (T_TY_ImgDesc geometry : geometries) {
      geometry.picFormat = format.code;
      const T_TY_Image frame = Noise(geometry);
      call.SetFrame(frame);
      ASSERT_EQ(call.Forward(), 0);
      EXPECT_LE(Difference(View(call.out()).data(), Scaled(frame, {67, 45})), kTolerance)
          << format.name << " " << geometry.picWidth;
    }
  }
}

TEST_F(ImageTest, NormalisesIntoTheModelsOrderLayoutAndType) {
  const T_TY_Image frame = Noise({kNv12, 200, 100});
  const cv::Mat rgb = Scaled(frame, {31, 30});
  cv::Mat bgr;
  cv::Mat gray;
  cv::cvtColor(rgb, bgr, cv::COLOR_RGB2BGR);
  cv::cvtColor(rgb, gray, cv::COLOR_RGB2GRAY);
  cv::Mat normalised;
  cv::divide(bgr - cv::Scalar(10, 20, 30), cv::Scalar(1, 2, 4), normalised);
  struct Case {
    std::string shape;
    Words flags;
    cv::Mat expected;
  };
  const std::vector<Case> cases = {
      {"1x3x30x31", {"--image", "x=bgr", "--mean", "10,20,30", "--std", "1,2,4"}, normalised},
      {"1x30x31x3", {"--image", "x=bgr", "--mean", "10,20,30", "--std", "1,2,4"}, normalised},
      {"1x1x30x31", {"--image", "x=gray"}, gray},
      {"1x30x31x1", {"--image", "x=gray", "--input-type", "x=uint8"}, gray},
      {"1x30x31x3", {"--image", "x=rgb", "--input-type", "x=uint8"}, rgb},
      {"1x3x30x31", {"--image", "x=rgb", "--input-type", "x=float16"}, rgb},
      {"1x3x30x31",
       {"--image", "x=rgb", "--input-type", "x=int8", "--mean", "128"},
       rgb - cv::Scalar::all(128)},
  };
  for (const Case& each : cases) {
    Call call = Mirror(each.shape, each.flags).NewCall();
    call.SetFrame(frame);
    call.inputs[0].descIn.type = E_TY_BLOB_IMAGE_WITH_PRE_PROC;
    ASSERT_EQ(call.Forward(), 0);
    EXPECT_LE(Difference(View(call.out()).data(), each.expected, each.shape.starts_with("1x30")),
              kTolerance)
        << each.shape << ::testing::PrintToString(each.flags);
  }
}

TEST_F(ImageTest, LetterboxesEachFrameByItsOwnSize) {
  for (const bool centred : {true, false}) {
    Call call = Mirror("1x3x64x64", {"--image", "x=rgb", "--pad", "114", "--std", "2", "--resize",
                                     centred ? "letterbox" : "letterbox-top-left"})
                    .NewCall();
    for (const auto& [size, fitted] : {std::pair(cv::Size(800, 422), cv::Size(64, 33)),
                                       {{50, 170}, {18, 64}},
                                       {{32, 32}, {64, 64}}}) {
      const T_TY_Image frame = Noise({kPlanarRgb, size.width, size.height});
      const cv::Mat expected(64, 64, CV_32FC3, cv::Scalar::all(114));
      const cv::Point corner =
          centred ? cv::Point((64 - fitted.width) / 2, (64 - fitted.height) / 2) : cv::Point();
      Scaled(frame, fitted).copyTo(expected({corner, fitted}));
      call.SetFrame(frame);
      ASSERT_EQ(call.Forward(), 0);
      EXPECT_LE(Difference(View(call.out()).data(), expected / 2), kTolerance / 2) << size;
    }
  }
}

TEST_F(ImageTest, UsesThePackedYuvMatrix) {
  // Each entry is orange, RGB (255, 128, 0), as YUYV under that matrix.
  const std::vector<std::pair<std::string, std::vector<uint8_t>>> colours = {
      {"bt601", {146, 53, 146, 193}},
      {"bt709", {141, 59, 141, 189}},
      {"bt601-full", {151, 43, 151, 202}},
      {"bt709-full", {146, 49, 146, 197}}};
  for (const auto& [matrix, yuyv] : colours) {
    Call call = Mirror("1x3x1x1", {"--image", "x=rgb", "--yuv", matrix}).NewCall();
    call.SetFrame(Noise({E_TY_PIXEL_FORMAT_YUYV_PACKED_422, 2, 1}));
    Fill(call.in(), yuyv);
    ASSERT_EQ(call.Forward(), 0);
    EXPECT_THAT(Values(call.out()), Pointwise(FloatNear(1.5F), {255.F, 128.F, 0.F})) << matrix;
  }
}

TEST_F(ImageTest, TakesABatchOfFramesFromOrdinaryMemory) {
  Call call = Mirror("1x3x20x20", {"--image", "x=rgb", "--max-batch", "4"}, 2).NewCall(3);
  const std::array frames = {Noise({kNv12, 60, 38, 64, 40}), Noise({kNv12, 60, 38, 64, 40})};
  std::vector<char> heap;
  for (const T_TY_Image& frame : frames)
    heap.insert(heap.end(), View<char>(frame.mem).begin(), View<char>(frame.mem).end());
  call.SetFrame({frames[0].desc, OnHeap(heap.data(), heap.size())});
  ASSERT_EQ(call.Start() + call.Wait(), 0);
  for (size_t i = 0; i < frames.size(); ++i) {
    EXPECT_LE(Difference(&View(call.out())[i * 1200], Scaled(frames.at(i), {20, 20})), kTolerance);
  }
  EXPECT_THAT(std::vector(View(call.out()).begin() + 2400, View(call.out()).end()), Each(0));
}

TEST_F(ImageTest, RefusesBadDescriptions) {
  Call call = Mirror("1x3x8x8", {"--image", "x=rgb"}).NewCall();
  const T_TY_Mem block = Noise({kNv12, 64, 64}).mem;
  const std::vector<std::tuple<T_TY_ImgDesc, int32_t, const char*>> cases = {
      {{kNv12, 64, 64, 64, 64, {60, 0, 5, 5}}, TY_ERR_NPU_INVALID_PARAM, "reaches outside"},
      {{kNv12, 64, 64, 64, 64, {-1, 0, 5, 5}}, TY_ERR_NPU_INVALID_PARAM, "reaches outside"},
      {{kNv12, 64, 64, 64, 64, {INT32_MAX, 0, INT32_MAX, 5}},
       TY_ERR_NPU_INVALID_PARAM,
       "reaches outside"},
      {{kNv12, 64, 64, 62, 64}, TY_ERR_NPU_INVALID_PARAM, "strides"},
      {{kNv12, 0, 64}, TY_ERR_NPU_INVALID_PARAM, "from 1 to"},
      {{kNv12, 64, 64, INT32_MAX, INT32_MAX}, TY_ERR_NPU_INVALID_PARAM, "from 1 to"},
      {{kNv12, 64, 65}, TY_ERR_NPU_MODEL_INPUT_NOT_MATCH, "needs 6272 bytes"},
      {{E_TY_PIXEL_FORMAT_S16C1, 8, 8}, TY_ERR_NPU_FORMAT_NOT_MATCH, "pixel format 79"},
  };
  for (const auto& [description, code, words] : cases) {
    call.SetFrame({description, block});
    EXPECT_THAT(call.Forward(), Fails(code, words));
  }
  call.inputs[0].descIn.type = E_TY_BLOB_DATA;
  EXPECT_THAT(call.Forward(), Fails(TY_ERR_NPU_MODEL_INPUT_NOT_MATCH, "takes an image"));
}

class CvTest : public DaemonTest {
 protected:
  CvTest() { Must(TY_NPU_SysExit() + TY_CV_SysInit()); }
  ~CvTest() override { TY_CV_SysExit(); }

  static double Difference(const T_TY_Image& result, const T_TY_Image& source) {
    const cv::Size size(result.desc.picWidth, result.desc.picHeight);
    cv::Mat expected = Scaled(source, size);
    if (result.desc.picFormat == kGray) {
      cv::cvtColor(expected, expected, cv::COLOR_RGB2GRAY);
      cv::cvtColor(expected, expected, cv::COLOR_GRAY2RGB);
    }
    return cv::norm(Scaled(result, size), expected, cv::NORM_INF);
  }
};

TEST_F(CvTest, ConvertsAndResizesManyImagesInOneJob) {
  std::vector<T_TY_Image> sources;
  std::vector<T_TY_Image> results;
  for (const FrameFormat& format : kFormats) {
    for (const auto result :
         {kPlanarRgb, E_TY_PIXEL_FORMAT_BGR_888_PLANAR, E_TY_PIXEL_FORMAT_BGR_888_PACKED}) {
      sources.push_back(Noise({format.code, 120, 90, 128, 96, {11, 7, 101, 77}}));
      results.push_back(Noise({result, 50, 41}));
    }
  }
  sources.push_back(Noise({kPlanarRgb, 800, 422, 0, 0, {300, 100, 211, 211}}));
  results.push_back(Noise({kGray, 128, 128, 0, 0, {0, 0, 128, 128}}));
  TY_CV_TASK_HANDLE job = 0;
  E_TY_Bool finished = E_TY_FALSE;
  ASSERT_EQ(TY_CV_CvtResize(sources.data(), results.data(), static_cast<int32_t>(sources.size()),
                            &job, 0),
            0);
  ASSERT_EQ(TY_CV_Query(job, &finished, 1), 0);
  EXPECT_EQ(finished, E_TY_TRUE);
  for (size_t i = 0; i < sources.size(); ++i)
    EXPECT_LE(Difference(results[i], sources[i]), kTolerance) << i;
}

TEST_F(CvTest, ResizeKeepsTheFormatAndCvtColorTheSize) {
  T_TY_Image source = Noise({kNv12, 64, 48, 0, 0, {3, 5, 41, 33}});
  T_TY_Image converted = Noise({kPlanarRgb, 41, 33});
  T_TY_Image resized = Noise({kPlanarRgb, 90, 20});
  ASSERT_EQ(TY_CV_CvtColor(&source, &converted, 1, nullptr, 1), 0);
  ASSERT_EQ(TY_CV_Resize(&converted, &resized, 1, nullptr, 1), 0);
  EXPECT_LE(Difference(converted, source), 1);
  EXPECT_LE(Difference(resized, converted), 1);
  const auto illegal = static_cast<int32_t>(TY_ERR_CV_ILLEGAL_PARAM);
  EXPECT_THAT(TY_CV_CvtColor(&source, &resized, 1, nullptr, 1), Fails(illegal, "sizes differ"));
  EXPECT_THAT(TY_CV_Resize(&source, &resized, 1, nullptr, 1), Fails(illegal, "formats differ"));
}

TEST_F(CvTest, YuvTurnsGreyByItsLumaAndPaddingStaysAsItIs) {
  T_TY_Image source = Noise({E_TY_PIXEL_FORMAT_UYVY_PACKED_422, 20, 20});
  std::vector<uint8_t> heap(size_t{24} * 20, 7);
  T_TY_Image result{{kGray, 20, 20, 24, 20}, OnHeap(heap.data(), heap.size())};
  ASSERT_EQ(TY_CV_CvtColor(&source, &result, 1, nullptr, 1), 0);
  for (size_t i = 0; i < heap.size(); ++i) {
    ASSERT_EQ(heap[i], i % 24 < 20 ? View<uint8_t>(source.mem)[(i / 24 * 20 + i % 24) * 2 + 1] : 7)
        << i;
  }
}

TEST_F(CvTest, RefusesBadCallsWithItsOwnCodes) {
  T_TY_Image source = Noise({kNv12, 64, 64});
  T_TY_Image result = Noise({kGray, 32, 32});
  const auto fails = [](E_TY_CV_Error code, const char* words) {
    return Fails(static_cast<int32_t>(code), words);
  };
  const auto into = [&](T_TY_Image image) {
    return TY_CV_CvtResize(&source, &image, 1, nullptr, 1);
  };
  EXPECT_THAT(TY_CV_CvtResize(nullptr, &result, 1, nullptr, 1), fails(TY_ERR_CV_NULL_PTR, "src"));
  EXPECT_THAT(TY_CV_CvtResize(&source, &result, 1, nullptr, 0),
              fails(TY_ERR_CV_NULL_PTR, "handle"));
  EXPECT_THAT(TY_CV_CvtResize(&source, &result, 33, nullptr, 1),
              fails(TY_ERR_CV_ILLEGAL_PARAM, "count"));
  EXPECT_THAT(into({{kGray, 19, 32}, result.mem}), fails(TY_ERR_CV_ILLEGAL_PARAM, "from 20"));
  EXPECT_THAT(into({{kGray, 33, 32}, result.mem}),
              fails(TY_ERR_CV_ILLEGAL_PARAM, "needs 1056 bytes"));
  EXPECT_THAT(into({{kGray, 32, 32, 0, 0, {0, 0, 9, 9}}, result.mem}),
              fails(TY_ERR_CV_ILLEGAL_PARAM, "ROI"));
  EXPECT_THAT(into({{kNv12, 20, 20}, result.mem}),
              fails(TY_ERR_CV_NOT_SUPPORT, "grey, RGB or BGR"));
  ASSERT_EQ(TY_CV_SysExit(), 0);
  EXPECT_THAT(into(result), fails(TY_ERR_CV_UNINITIALIZE, "not initialised"));
}

}  // namespace
}  // namespace npud::testing
