#include "runtime/kernels/image_rows.h"

// Highway compiles this file once for each instruction set, and picks one at run time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/kernels/image_rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace npud::image_rows::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, kMaxLanes> kFloats;
constexpr hn::RebindToSigned<decltype(kFloats)> kInts;
using Floats = hn::Vec<decltype(kFloats)>;

HWY_INLINE Floats All(float value) { return hn::Set(kFloats, value); }

HWY_INLINE Floats InRange(Floats value) { return hn::Min(hn::Max(value, All(0)), All(255)); }

HWY_INLINE Floats Between(Floats from, Floats to, Floats weight) {
  return hn::MulAdd(hn::Sub(to, from), weight, from);
}

// Returns one vector of samples from `stream`, for the output pixels from `x` on.
HWY_INLINE Floats Pick(const std::byte* stream, const uint32_t* picks, size_t x) {
#if HWY_TARGET == HWY_SCALAR
  return All(static_cast<float>(stream[x / kBlockPixels * kBlockBytes + picks[x] % kBlockBytes]));
#else
  const auto blocks = hn::LoadU(kInts, reinterpret_cast<const int32_t*>(stream) + x);
  const auto controls = hn::LoadU(kInts, reinterpret_cast<const int32_t*>(picks) + x);
  return hn::ConvertTo(kFloats, hn::TableLookupBytesOr0(blocks, controls));
#endif
}

// Holds a Sampling's tables as plain pointers, which stores to the channels cannot alias.
template <Streams kLayout, bool kYuv>
class Sampler {
 public:
  Sampler(const Sampling& sampling, const std::array<const std::byte*, 3>& streams)
      : streams_(streams), factors_(sampling.factors) {
    for (size_t c = 0; c < 3; ++c)
      picks_[c] = {sampling.picks[c][0].data(), sampling.picks[c][1].data()};
  }

  template <size_t kTap>
  HWY_INLINE void Pixel(size_t x, Floats& r, Floats& g, Floats& b) const {
    r = g = b = Channel<0, kTap>(x);
    if constexpr (kLayout != Streams::kGray) {
      g = Channel<1, kTap>(x);
      b = Channel<2, kTap>(x);
    }
    if constexpr (kYuv) {
      const Floats y = hn::Mul(hn::Max(hn::Sub(r, All(factors_.black)), All(0)), All(factors_.y));
      const Floats u = hn::Sub(g, All(128));
      const Floats v = hn::Sub(b, All(128));
      r = InRange(hn::MulAdd(v, All(factors_.v_to_r), y));
      g = InRange(hn::MulAdd(u, All(factors_.u_to_g), hn::MulAdd(v, All(factors_.v_to_g), y)));
      b = InRange(hn::MulAdd(u, All(factors_.u_to_b), y));
    }
  }

 private:
  template <size_t kChannel, size_t kTap>
  HWY_INLINE Floats Channel(size_t x) const {
    return Pick(streams_[StreamOf(kLayout, kChannel, kTap)], picks_[kChannel][kTap], x);
  }

  std::array<const std::byte*, 3> streams_;
  std::array<std::array<const uint32_t*, 2>, 3> picks_{};
  YuvFactors factors_;
};

template <Streams kLayout, bool kYuv, bool kTwoTaps>
void SampleWithTaps(const Sampling& sampling, const std::array<const std::byte*, 3>& streams,
                    const std::array<float*, 3> channels) {
  const Sampler<kLayout, kYuv> sampler(sampling, streams);
  const float* weights = sampling.weights.data();
  const bool to_gray = sampling.to_gray;
  for (size_t x = 0, width = sampling.width; x < width; x += hn::Lanes(kFloats)) {
    Floats r;
    Floats g;
    Floats b;
    sampler.template Pixel<0>(x, r, g, b);
    if constexpr (kTwoTaps) {
      Floats next_r;
      Floats next_g;
      Floats next_b;
      sampler.template Pixel<1>(x, next_r, next_g, next_b);
      const Floats weight = hn::LoadU(kFloats, weights + x);
      r = Between(r, next_r, weight);
      g = Between(g, next_g, weight);
      b = Between(b, next_b, weight);
    }
    if constexpr (kLayout != Streams::kGray) {
      if (to_gray) {
        r = hn::MulAdd(r, All(0.299F), hn::MulAdd(g, All(0.587F), hn::Mul(b, All(0.114F))));
      } else {
        hn::StoreU(g, kFloats, channels[1] + x);
        hn::StoreU(b, kFloats, channels[2] + x);
      }
    }
    hn::StoreU(r, kFloats, channels[0] + x);
  }
}

template <Streams kLayout, bool kYuv>
auto SamplerFor(bool two_taps) {
  return two_taps ? SampleWithTaps<kLayout, kYuv, true> : SampleWithTaps<kLayout, kYuv, false>;
}

void SampleRow(const Sampling& sampling, const std::array<const std::byte*, 3>& streams,
               const std::array<float*, 3>& channels) {
  const bool taps = sampling.two_taps;
  auto* sample = SamplerFor<Streams::kGray, false>(taps);
  if (sampling.streams == Streams::kSemiplanar)
    sample = SamplerFor<Streams::kSemiplanar, true>(taps);
  if (sampling.streams == Streams::kPlanar) sample = SamplerFor<Streams::kPlanar, false>(taps);
  if (sampling.streams == Streams::kPacked) {
    sample = sampling.yuv ? SamplerFor<Streams::kPacked, true>(taps)
                          : SamplerFor<Streams::kPacked, false>(taps);
  }
  sample(sampling, streams, channels);
}

void BlendRows(const float* upper, const float* lower, const std::array<float, 3>& factors,
               size_t count, float* to) {
  const Floats of_upper = All(factors[0]);
  const Floats of_lower = All(factors[1]);
  const Floats bias = All(factors[2]);
  size_t x = 0;
  for (; x + hn::Lanes(kFloats) <= count; x += hn::Lanes(kFloats)) {
    const Floats part = hn::MulAdd(hn::LoadU(kFloats, lower + x), of_lower, bias);
    hn::StoreU(hn::MulAdd(hn::LoadU(kFloats, upper + x), of_upper, part), kFloats, to + x);
  }
  for (; x < count; ++x) to[x] = upper[x] * factors[0] + (lower[x] * factors[1] + factors[2]);
}

void InterleaveRows(const std::array<float*, 3>& channels, size_t count, float* to) {
  for (size_t x = 0; x < count; x += hn::Lanes(kFloats)) {
    hn::StoreInterleaved3(hn::LoadU(kFloats, channels[0] + x), hn::LoadU(kFloats, channels[1] + x),
                          hn::LoadU(kFloats, channels[2] + x), kFloats, to + 3 * x);
  }
}

template <typename T>
void NarrowTo(float* values, size_t count) {
  constexpr hn::Rebind<T, decltype(kFloats)> kNarrow;
  for (size_t x = 0; x < count; x += hn::Lanes(kFloats)) {
    const Floats wide = hn::LoadU(kFloats, values + x);
    if constexpr (sizeof(T) == 1) {
      hn::StoreU(hn::DemoteTo(kNarrow, hn::NearestInt(wide)), kNarrow,
                 reinterpret_cast<T*>(values) + x);
    } else {
      hn::StoreU(hn::DemoteTo(kNarrow, wide), kNarrow, reinterpret_cast<T*>(values) + x);
    }
  }
}

void NarrowRow(float* values, size_t count, DataType type) {
  if (type == DataType::kUint8) NarrowTo<uint8_t>(values, count);
  if (type == DataType::kInt8) NarrowTo<int8_t>(values, count);
  if (type == DataType::kFloat16) NarrowTo<hwy::float16_t>(values, count);
}

}  // namespace
}  // namespace npud::image_rows::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace npud::image_rows {

HWY_EXPORT(SampleRow);
HWY_EXPORT(BlendRows);
HWY_EXPORT(InterleaveRows);
HWY_EXPORT(NarrowRow);

void Sample(const Sampling& sampling, const std::array<const std::byte*, 3>& streams,
            const std::array<float*, 3>& channels) {
  HWY_DYNAMIC_DISPATCH(SampleRow)(sampling, streams, channels);
}

void Blend(const float* upper, const float* lower, const std::array<float, 3>& factors,
           size_t count, float* to) {
  HWY_DYNAMIC_DISPATCH(BlendRows)(upper, lower, factors, count, to);
}

void Interleave(const std::array<float*, 3>& channels, size_t count, float* to) {
  HWY_DYNAMIC_DISPATCH(InterleaveRows)(channels, count, to);
}

void Narrow(float* values, size_t count, DataType type) {
  HWY_DYNAMIC_DISPATCH(NarrowRow)(values, count, type);
}

}  // namespace npud::image_rows
#endif
