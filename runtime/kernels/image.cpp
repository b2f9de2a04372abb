#include "runtime/kernels/image.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <tuple>
#include <utility>

#include "runtime/kernels/image_rows.h"
#include "runtime/kernels/parallel.h"

namespace npud {
namespace {

using image_rows::kBlockBytes;
using image_rows::kBlockPixels;
using image_rows::kMaxLanes;
using image_rows::StreamOf;
using image_rows::Streams;

size_t WholeVectors(size_t count) { return (count + kMaxLanes - 1) / kMaxLanes * kMaxLanes; }

// Finds the two source pixels around an output pixel's centre, along one axis.
struct Taps {
  Taps(int32_t index, int32_t count, int32_t source_start, int32_t source_count) {
    // Positions are in units of 1 / (2 * count), so that a centre on a source pixel is exact.
    const int32_t unit = 2 * count;
    const int32_t place =
        std::clamp((2 * index + 1) * source_count - count, 0, (source_count - 1) * unit);
    at[0] = source_start + place / unit;
    at[1] = at[0] + (place % unit != 0 ? 1 : 0);
    weight = static_cast<float>(place % unit) / static_cast<float>(unit);
  }

  std::array<int32_t, 2> at{};
  float weight = 0;  // This is the weight of the second pixel.
};

// Returns the part of the canvas that the picture covers.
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

Streams StreamsOf(const ImageLayout& source) {
  if (source.format == PixelFormat::kGray) return Streams::kGray;
  if (source.channels[0].step > 1) return Streams::kPacked;
  return source.yuv() ? Streams::kSemiplanar : Streams::kPlanar;
}

// Holds the sampling tables, which are the same for every row of an image and every frame of a
// camera.
class RowPlan {
 public:
  RowPlan(const ImageLayout& source, const Preprocessing& settings, int32_t width)
      : key_(KeyOf(source, settings, width)),
        sampling_{.streams = StreamsOf(source),
                  .yuv = source.yuv(),
                  .to_gray = settings.channels() == 1,
                  .factors = FactorsOf(settings.matrix),
                  .width = static_cast<size_t>(width)} {
    std::vector<Taps> taps;
    for (int32_t x = 0; x < width; ++x) {
      const float weight = taps.emplace_back(x, width, source.roi.x, source.roi.width).weight;
      sampling_.weights.push_back(weight);
      sampling_.two_taps = sampling_.two_taps || weight != 0;
    }
    sampling_.weights.resize(WholeVectors(taps.size()));
    if (!Divide(source, taps, kBlockPixels)) Divide(source, taps, 1);
  }

  bool Suits(const ImageLayout& source, const Preprocessing& settings, int32_t width) const {
    return key_ == KeyOf(source, settings, width);
  }

  // Fills a stream from its channel's row. Plain copies outrun the processors' gather instructions.
  void Collect(size_t stream, std::span<const std::byte> row, std::byte* to) const {
    const std::vector<uint32_t>& starts = starts_[stream];
    if (row.size() < piece_bytes_) {
      for (size_t i = 0; i < starts.size(); ++i)
        std::memcpy(to + i * piece_bytes_, row.data(), row.size());
    } else if (piece_bytes_ == kBlockBytes) {
      CopyPieces<kBlockBytes>(starts, row.data(), to);
    } else {
      CopyPieces<kBlockBytes / kBlockPixels>(starts, row.data(), to);
    }
  }

  const image_rows::Sampling& sampling() const { return sampling_; }

 private:
  using Key =
      std::tuple<PixelFormat, size_t, size_t, int32_t, int32_t, int32_t, YuvMatrix, int32_t>;

  static Key KeyOf(const ImageLayout& source, const Preprocessing& settings, int32_t width) {
    const ChannelLayout& first = source.channels[0];
    return {source.format,
            first.row_pitch,
            first.first * kBlockBytes + first.step,
            source.roi.x,
            source.roi.width,
            settings.channels(),
            settings.matrix,
            width};
  }

  template <size_t kBytes>
  static void CopyPieces(std::span<const uint32_t> starts, const std::byte* row, std::byte* to) {
    const size_t count = starts.size();
#pragma GCC unroll 8
    for (size_t i = 0; i < count; ++i) std::memcpy(to + i * kBytes, row + starts[i], kBytes);
  }

  // Plans to copy one piece of the source row for every `group` output pixels. Returns false if
  // their samples do not fit in one piece.
  bool Divide(const ImageLayout& source, const std::vector<Taps>& taps, size_t group) {
    piece_bytes_ = group * kBlockBytes / kBlockPixels;
    const size_t samples = sampling_.two_taps ? 6 : 3;
    const auto position = [&](size_t sample, size_t x) {
      const ChannelLayout& channel = source.channels[sample % 3];
      return channel.first +
             (static_cast<size_t>(taps[x].at[sample / 3]) >> channel.x_shift) * channel.step;
    };
    starts_ = {};
    for (size_t x = 0; x < taps.size(); x += group) {
      // A piece starts at its first sample, or earlier where it would leave the row.
      for (size_t sample = 0; sample < samples; ++sample) {
        std::vector<uint32_t>& starts =
            starts_[StreamOf(sampling_.streams, sample % 3, sample / 3)];
        starts.resize(x / group + 1,
                      std::max(source.channels[sample % 3].row_pitch, piece_bytes_) - piece_bytes_);
        starts.back() = std::min<size_t>(starts.back(), position(sample, x));
      }
    }
    for (size_t sample = 0; sample < samples; ++sample) {
      const std::vector<uint32_t>& starts =
          starts_[StreamOf(sampling_.streams, sample % 3, sample / 3)];
      std::vector<uint32_t>& picks = sampling_.picks[sample % 3][sample / 3];
      picks.resize(sampling_.weights.size());
      for (size_t x = 0; x < taps.size(); ++x) {
        const size_t piece = group == 1 ? x : x / kBlockPixels;
        const size_t within = position(sample, x) - starts[piece];
        if (within >= piece_bytes_) return false;
        picks[x] = image_rows::PickOf(piece * piece_bytes_ % kBlockBytes + within);
      }
    }
    return true;
  }

  Key key_;
  image_rows::Sampling sampling_;
  size_t piece_bytes_ = 0;
  // These are the offsets of each stream's pieces in the source row.
  std::array<std::vector<uint32_t>, 3> starts_;
};

struct Drawing {
  const ImageLayout& source;
  const std::byte* pixels;
  const Preprocessing& settings;
  const Canvas& canvas;
  Rect place;
  const RowPlan& plan;
};

// Draws neighbouring rows, and keeps the source rows that they share.
class Band {
 public:
  explicit Band(const Drawing& drawing)
      : drawing_(drawing),
        room_(WholeVectors(drawing.canvas.width) + kMaxLanes),
        element_bytes_(TraitsOf(drawing.canvas.type).bits / 8),
        direct_(drawing.canvas.type == DataType::kFloat32 && !drawing.canvas.channels_last),
        memory_(new float[kBuffers * 3 * room_]) {
    const Preprocessing& settings = drawing.settings;
    const bool gray = settings.channels() == 1 || drawing.source.format == PixelFormat::kGray;
    for (size_t c = 0; c < outputs_.size(); ++c) {
      const size_t in_rgb = settings.order == ChannelOrder::kBgr ? 2 - c : c;
      outputs_[c] = {gray ? 0 : in_rgb, 1 / settings.deviation[c],
                     -settings.mean[c] / settings.deviation[c]};
    }
  }

  void Draw(int32_t y) {
    const Preprocessing& settings = drawing_.settings;
    const Rect& place = drawing_.place;
    const bool covered = y >= place.y && y < place.y + place.height;
    const Taps taps(covered ? y - place.y : 0, place.height, drawing_.source.roi.y,
                    drawing_.source.roi.height);
    const std::array<float*, 3> upper = Sampled(taps.at[0]);
    const std::array<float*, 3> lower = Sampled(taps.at[1]);
    std::array<float*, 3> line = Buffer(kLine);
    for (int32_t c = 0; c < settings.channels(); ++c) {
      const auto [from, gain, bias] = outputs_[c];
      if (direct_) line[c] = reinterpret_cast<float*>(RowOf(c, y));
      if (covered) {
        image_rows::Blend(upper[from], lower[from],
                          {gain * (1 - taps.weight), gain * taps.weight, bias}, place.width,
                          line[c] + place.x);
      }
      const float pad = settings.pad * gain + bias;
      std::fill(line[c], line[c] + place.x, pad);
      std::fill(line[c] + place.x + (covered ? place.width : 0), line[c] + drawing_.canvas.width,
                pad);
    }
    if (!direct_) Emit(line, y);
  }

 private:
  struct Output {
    size_t from;  // This is the index of the sampled channel.
    float gain;
    float bias;
  };

  // Buffers 0 and 1 hold an even and an odd source row.
  static constexpr size_t kLine = 2;
  static constexpr size_t kInterleaved = 3;
  static constexpr size_t kStreams = 4;
  static constexpr size_t kBuffers = 5;

  std::array<float*, 3> Buffer(size_t index) const {
    float* first = &memory_[index * 3 * room_];
    return {first, first + room_, first + 2 * room_};
  }

  std::array<float*, 3> Sampled(int32_t y) {
    const std::array<float*, 3> channels = Buffer(y % 2);
    if (std::exchange(sampled_[y % 2], y) == y) return channels;
    std::array<const std::byte*, 3> streams{};
    for (size_t i = 0; i < streams.size(); ++i) {
      const ChannelLayout& channel = drawing_.source.channels[i];
      const size_t row =
          channel.plane + (static_cast<size_t>(y) >> channel.y_shift) * channel.row_pitch;
      auto* stream = reinterpret_cast<std::byte*>(Buffer(kStreams)[i]);
      drawing_.plan.Collect(i, {drawing_.pixels + row, channel.row_pitch}, stream);
      streams[i] = stream;
    }
    image_rows::Sample(drawing_.plan.sampling(), streams, channels);
    return channels;
  }

  std::byte* RowOf(size_t plane, int32_t y) const {
    return drawing_.canvas.data + plane * drawing_.canvas.plane_pitch +
           y * drawing_.canvas.row_pitch;
  }

  void Emit(const std::array<float*, 3>& line, int32_t y) const {
    const Canvas& canvas = drawing_.canvas;
    const auto write = [&](float* values, size_t count, size_t plane) {
      image_rows::Narrow(values, count, canvas.type);
      std::memcpy(RowOf(plane, y), values, count * element_bytes_);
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
  const size_t element_bytes_;
  const bool direct_;  // If set, rows are blended straight into the canvas.
  std::array<Output, 3> outputs_{};
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector would clear it
  const std::unique_ptr<float[]> memory_;
  std::array<int32_t, 2> sampled_ = {-1, -1};
};

}  // namespace

void DrawImage(const ImageLayout& source, const std::byte* pixels, const Preprocessing& settings,
               const Canvas& canvas, const Lease& lease) {
  const Rect place = Place(source.roi, canvas, settings.fit);
  thread_local std::optional<RowPlan> plan;
  if (!plan || !plan->Suits(source, settings, place.width))
    plan.emplace(source, settings, place.width);
  const Drawing drawing{source, pixels, settings, canvas, place, *plan};

  constexpr int32_t kPixelsInBand = 4096;
  constexpr int32_t kFewestRows = 16;
  const int32_t rows = std::max(kFewestRows, kPixelsInBand / canvas.width);
  ParallelFor(lease, (canvas.height + rows - 1) / rows, [&](uint32_t index) {
    Band band(drawing);
    const int32_t first = static_cast<int32_t>(index) * rows;
    for (int32_t y = first; y < std::min(first + rows, canvas.height); ++y) band.Draw(y);
  });
}

Duration EstimateDrawTime(int32_t width, int32_t height) {
  return std::chrono::nanoseconds(2) * width * height;
}

}  // namespace npud
