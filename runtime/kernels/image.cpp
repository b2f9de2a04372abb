#include "runtime/kernels/image.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "runtime/kernels/image_rows.h"
#include "runtime/kernels/parallel.h"

namespace npud {
namespace {

using image_rows::kMaxLanes;
using image_rows::WordOf;
using image_rows::Words;

constexpr size_t kWordBytes = 4;
constexpr int32_t kPixelsInBand = 6000;

size_t WholeVectors(size_t count) { return (count + kMaxLanes - 1) / kMaxLanes * kMaxLanes; }

// The two source pixels around an output pixel's centre, along one axis.
struct Taps {
  Taps(int32_t index, int32_t count, int32_t source_start, int32_t source_count) {
    // In units of 1 / (2 * count), so that a centre that falls on a pixel does so exactly.
    const int32_t unit = 2 * count;
    const int32_t place =
        std::clamp((2 * index + 1) * source_count - count, 0, (source_count - 1) * unit);
    at[0] = source_start + place / unit;
    at[1] = at[0] + (place % unit != 0 ? 1 : 0);
    weight = static_cast<float>(place % unit) / static_cast<float>(unit);
  }

  std::array<int32_t, 2> at{};
  float weight = 0;  // of the second
};

// The part of the canvas that the picture covers.
Rect Place(const Rect& roi, const Canvas& canvas, Fit fit) {
  Rect place{0, 0, canvas.width, canvas.height};
  if (fit == Fit::kStretch) return place;
  if (roi.width * canvas.height > roi.height * canvas.width) {
    place.height = std::max(1, roi.height * canvas.width / roi.width);
  } else {
    place.width = std::max(1, roi.width * canvas.height / roi.height);
  }
  if (fit == Fit::kLetterboxTopLeft) return place;
  return {(canvas.width - place.width) / 2, (canvas.height - place.height) / 2, place.width,
          place.height};
}

image_rows::YuvFactors FactorsOf(YuvMatrix matrix) {
  const bool bt709 = matrix == YuvMatrix::kBt709 || matrix == YuvMatrix::kBt709Full;
  const bool full = matrix == YuvMatrix::kBt601Full || matrix == YuvMatrix::kBt709Full;
  const float red = bt709 ? 0.2126F : 0.299F;
  const float blue = bt709 ? 0.0722F : 0.114F;
  const float green = 1 - red - blue;
  const float chroma = full ? 2 : 2 * 255.0F / 224;
  return {.black = full ? 0.0F : 16.0F,
          .y = full ? 1 : 255.0F / 219,
          .v_to_r = chroma * (1 - red),
          .u_to_g = -chroma * (1 - blue) * blue / green,
          .v_to_g = -chroma * (1 - red) * red / green,
          .u_to_b = chroma * (1 - blue)};
}

Words WordsOf(const ImageLayout& source) {
  if (source.format == PixelFormat::kGray) return Words::kGray;
  if (source.channels[0].step > 1) return Words::kPacked;
  return source.yuv() ? Words::kSemiplanar : Words::kPlanar;
}

image_rows::Sampling PlanSampling(const ImageLayout& source, const Preprocessing& settings,
                                  int32_t width) {
  image_rows::Sampling plan{.words = WordsOf(source),
                            .yuv = source.yuv(),
                            .to_gray = settings.channels() == 1,
                            .factors = FactorsOf(settings.matrix),
                            .width = static_cast<size_t>(width)};
  const size_t room = WholeVectors(plan.width);
  plan.weights.resize(room);
  for (size_t c = 0; c < 3; ++c) {
    plan.offsets[c].resize(room);
    plan.shifts[c].fill(std::vector<uint32_t>(room));
  }
  for (int32_t x = 0; x < width; ++x) {
    const Taps taps(x, width, source.roi.x, source.roi.width);
    plan.weights[x] = taps.weight;
    plan.two_taps = plan.two_taps || taps.weight != 0;
    const auto position = [&](size_t c, size_t tap) {
      const Channel& channel = source.channels[c];
      return channel.first + (static_cast<size_t>(taps.at[tap]) >> channel.x_shift) * channel.step;
    };
    // A word starts at its first sample, or earlier where it would leave the row.
    std::array<size_t, 3> starts = {SIZE_MAX, SIZE_MAX, SIZE_MAX};
    for (size_t sample = 0; sample < 6; ++sample) {
      const size_t c = sample / 2;
      size_t& start = starts[WordOf(plan.words, c, sample % 2)];
      start = std::min({start, position(c, sample % 2),
                        std::max(source.channels[c].row_pitch, kWordBytes) - kWordBytes});
    }
    for (size_t sample = 0; sample < 6; ++sample) {
      const size_t word = WordOf(plan.words, sample / 2, sample % 2);
      plan.offsets[word][x] = static_cast<int32_t>(starts[word]);
      plan.shifts[sample / 2][sample % 2][x] =
          8 * (position(sample / 2, sample % 2) - starts[word]);
    }
  }
  return plan;
}

struct Drawing {
  const ImageLayout& source;
  const std::byte* pixels;
  const Preprocessing& settings;
  const Canvas& canvas;
  Rect place = Place(source.roi, canvas, settings.fit);
  image_rows::Sampling sampling = PlanSampling(source, settings, place.width);
};

// Draws neighbouring rows, and keeps the source rows that they share.
class Band {
 public:
  explicit Band(const Drawing& drawing)
      : drawing_(drawing),
        room_(WholeVectors(drawing.canvas.width) + kMaxLanes),
        memory_(new float[kBuffers * 3 * room_]) {}

  void Draw(int32_t y) {
    const Preprocessing& settings = drawing_.settings;
    const Rect& place = drawing_.place;
    const bool covered = y >= place.y && y < place.y + place.height;
    const Taps taps(covered ? y - place.y : 0, place.height, drawing_.source.roi.y,
                    drawing_.source.roi.height);
    const std::array<float*, 3> line = Buffer(kLine);
    for (int32_t c = 0; c < settings.channels(); ++c) {
      const float gain = 1 / settings.deviation[c];
      const float bias = -settings.mean[c] * gain;
      const float pad = settings.pad * gain + bias;
      if (covered) {
        const bool gray = drawing_.sampling.to_gray || drawing_.sampling.words == Words::kGray;
        const size_t in_rgb = settings.order == ChannelOrder::kBgr ? 2 - c : c;
        const size_t from = gray ? 0 : in_rgb;
        image_rows::Blend(Sampled(taps.at[0])[from], Sampled(taps.at[1])[from],
                          {gain * (1 - taps.weight), gain * taps.weight, bias}, place.width,
                          line[c] + place.x);
      }
      std::fill(line[c], line[c] + place.x, pad);
      std::fill(line[c] + place.x + (covered ? place.width : 0), line[c] + drawing_.canvas.width,
                pad);
    }
    Emit(line, y);
  }

 private:
  // Buffers 0 and 1 hold an even and an odd source row.
  static constexpr size_t kLine = 2;
  static constexpr size_t kInterleaved = 3;
  static constexpr size_t kBuffers = 4;

  std::array<float*, 3> Buffer(size_t index) const {
    float* first = &memory_[index * 3 * room_];
    return {first, first + room_, first + 2 * room_};
  }

  std::array<float*, 3> Sampled(int32_t y) {
    const std::array<float*, 3> channels = Buffer(y % 2);
    if (std::exchange(sampled_[y % 2], y) == y) return channels;
    std::array<const std::byte*, 3> rows{};
    std::array<std::array<std::byte, kWordBytes>, 3> short_rows{};
    for (size_t word = 0; word < 3; ++word) {
      const Channel& channel = drawing_.source.channels[word];
      rows[word] = drawing_.pixels + channel.plane +
                   (static_cast<size_t>(y) >> channel.y_shift) * channel.row_pitch;
      if (channel.row_pitch >= kWordBytes) continue;
      rows[word] = static_cast<std::byte*>(
          std::memcpy(short_rows[word].data(), rows[word], channel.row_pitch));
    }
    image_rows::Sample(drawing_.sampling, rows, channels);
    return channels;
  }

  void Emit(const std::array<float*, 3>& line, int32_t y) const {
    const Canvas& canvas = drawing_.canvas;
    const auto write = [&](float* values, size_t count, size_t plane) {
      image_rows::Narrow(values, count, canvas.type);
      std::memcpy(canvas.data + plane * canvas.plane_pitch + y * canvas.row_pitch, values,
                  count * TraitsOf(canvas.type).bits / 8);
    };
    const auto channels = static_cast<size_t>(drawing_.settings.channels());
    if (canvas.channels_last && channels > 1) {
      image_rows::Interleave(line, canvas.width, Buffer(kInterleaved)[0]);
      write(Buffer(kInterleaved)[0], channels * canvas.width, 0);
    } else {
      for (size_t c = 0; c < channels; ++c) write(line[c], canvas.width, c);
    }
  }

  const Drawing& drawing_;
  const size_t room_;
  const std::unique_ptr<float[]>
      memory_;  // NOLINT(modernize-avoid-c-arrays): a vector would clear it
  std::array<int32_t, 2> sampled_ = {-1, -1};
};

}  // namespace

void DrawImage(const ImageLayout& source, const std::byte* pixels, const Preprocessing& settings,
               const Canvas& canvas, const Lease& lease) {
  constexpr int32_t kFewestRows = 16;
  const Drawing drawing{source, pixels, settings, canvas};
  const int32_t rows = std::max(kFewestRows, kPixelsInBand / canvas.width);
  ParallelFor(lease, (canvas.height + rows - 1) / rows, [&](uint32_t index) {
    Band band(drawing);
    const int32_t first = static_cast<int32_t>(index) * rows;
    for (int32_t y = first; y < std::min(first + rows, canvas.height); ++y) band.Draw(y);
  });
}

Duration DrawingTime(int32_t width, int32_t height) {
  return std::chrono::nanoseconds(3) * width * height;
}

}  // namespace npud
