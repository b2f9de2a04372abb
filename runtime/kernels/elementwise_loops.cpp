#include "runtime/kernels/elementwise_loops.h"

#include <cmath>
#include <complex>
#include <limits>

#include "proto/tensor/half.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

// The C library has vector forms of these (libmvec), but declares them only to -ffast-math, which
// would lose NaNs and infinities.
#if defined(__x86_64__) && !defined(__clang__) && __GLIBC_PREREQ(2, 35)
#define NPUD_IN_VECTORS(name)                                                   \
  extern "C" __attribute__((simd("notinbranch"))) double name(double) noexcept; \
  extern "C" __attribute__((simd("notinbranch"))) float name##f(float) noexcept
// clang-format off
NPUD_IN_VECTORS(acos); NPUD_IN_VECTORS(asin); NPUD_IN_VECTORS(atan);
NPUD_IN_VECTORS(cosh); NPUD_IN_VECTORS(erf); NPUD_IN_VECTORS(erfc); NPUD_IN_VECTORS(exp);
NPUD_IN_VECTORS(expm1); NPUD_IN_VECTORS(log); NPUD_IN_VECTORS(log10); NPUD_IN_VECTORS(log1p);
NPUD_IN_VECTORS(log2); NPUD_IN_VECTORS(sinh); NPUD_IN_VECTORS(tan);
NPUD_IN_VECTORS(tanh);
// clang-format on
#endif

namespace npud::elementwise {
namespace {

using Complex = std::complex<double>;

// ---- One loop, for each instruction set ----

template <auto kLoop>
struct IsaVariants;

template <typename... Arguments, void (*kLoop)(Arguments...)>
struct IsaVariants<kLoop> {
#ifdef __x86_64__
  [[gnu::target("avx2,fma,f16c"), gnu::flatten]] static void Avx2(Arguments... arguments) {
    kLoop(arguments...);
  }
  [[gnu::target("avx512f,avx512bw,avx512dq,avx512vl,fma"), gnu::flatten]] static void Avx512(
      Arguments... arguments) {
    kLoop(arguments...);
  }
#endif

  // The widest vectors pay only where arithmetic, and not memory, is the limit.
  template <bool kWorthWidest>
  static auto Best() -> void (*)(Arguments...) {
#ifdef __x86_64__
    if constexpr (kWorthWidest) {
      if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
          __builtin_cpu_supports("avx512dq"))
        return Avx512;
    }
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return Avx2;
#endif
    return kLoop;
  }
};

// ---- Kernels ----

template <typename T>
T Magnitude(T x) {
  if constexpr (std::is_integral_v<T>) return x < 0 ? -x : x;
  return static_cast<T>(std::fabs(x));
}

// Returns NaN if `x` is NaN.
template <typename T>
T Clamp(T x, T least, T maximum) {
  const T raised = x < least ? least : x;
  return raised > maximum ? maximum : raised;
}

template <Operator kOperator>
struct Formula;

#define NPUD_OPERATOR(name, domain, result)                                             \
  template <>                                                                           \
  struct Formula<Operator::k##name> {                                                   \
    template <typename T>                                                               \
    static T Of([[maybe_unused]] T x, [[maybe_unused]] T y, [[maybe_unused]] T alpha) { \
      return result;                                                                    \
    }                                                                                   \
  };
#define NPUD_UNARY NPUD_OPERATOR
#include "proto/tensor/operators.def"

template <typename T>
T As(const Scalar& scalar) {
  if constexpr (std::is_same_v<T, Complex>) {
    return {scalar.real, scalar.imaginary};
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(scalar.integer);
  } else {
    return static_cast<T>(scalar.real);
  }
}

template <Operator kOperator, typename T>
void Loop(const void* first, const void* second, void* results, size_t count,
          const Scalar& scalar) {
  const auto alpha = As<T>(scalar);
  const auto* x = static_cast<const T*>(first);
  const auto* y = static_cast<const T*>(Has(kOperator, kBinary) ? second : first);
  auto* out = static_cast<T*>(results);
  count = count / kGroup * kGroup;
#pragma omp simd
  for (size_t i = 0; i < count; ++i) out[i] = Formula<kOperator>::Of(x[i], y[i], alpha);
}

constexpr double kRounder = 0x1.8p52;  // Adding this leaves the nearest integer in the low bits.

// The libraries' float cosines are slow above 10000, and those that are fast below it are out by
// up to 2.5 ULP. In double, the textbook method is within one ULP and faster than both: take off
// the nearest multiple of pi (and a half, for the cosine), and sum the sine's series.
template <bool kCosine>
float NearSine(float x) {
  // NOLINTNEXTLINE(modernize-use-std-numbers): This is only the leading part of pi.
  constexpr double kPiHigh = 0x1.921fb54p+1;  // It is so short that its multiples are exact.
  constexpr double kPiLow = 0x1.10b4611a62633p-29;
  constexpr double kShift = kCosine ? 0.5 : 0;
  const double rounded = (x * (1 / (kPiHigh + kPiLow)) + kShift) + kRounder;
  const double turns = (rounded - kRounder) - kShift;
  const double r = (x - turns * kPiHigh) - turns * kPiLow;
  const double square = r * r;
  double sum = 1.0 / 6227020800;
  for (const double factorial : {-39916800.0, 362880.0, -5040.0, 120.0, -6.0, 1.0})
    sum = sum * square + 1 / factorial;
  const uint64_t sign = std::bit_cast<uint64_t>(rounded) << 63U;
  return static_cast<float>(std::bit_cast<double>(std::bit_cast<uint64_t>(r * sum) ^ sign));
}

// In double the library's vectors are out by over 3 ULP. This takes off quarter turns, in parts so
// short that their multiples are exact, and sums the series that the quadrant calls for.
template <bool kCosine>
double NearSine(double x) {
  constexpr std::array kQuarter = {0x1.921fb5p0, 0x4442d1p-48, 0x846989p-72, 0x8cc51701b839a2p-128};
  const double rounded = x * (1 / (kQuarter[0] + kQuarter[1])) + kRounder;
  const double turns = rounded - kRounder;
  const double exact = (x - turns * kQuarter[0]) - turns * kQuarter[1];
  const double high = exact - turns * kQuarter[2];
  const double r = high + (((exact - high) - turns * kQuarter[2]) - turns * kQuarter[3]);
  const double square = r * r;
  double sine = 0;
  double cosine = 0;
  double factorial = 355687428096000;  // This is 17 factorial.
#pragma GCC unroll 8
  for (int n = 17; n > 1; n -= 2) {
    sine = sine * square + 1 / factorial;
    cosine = cosine * square + n / factorial;
    factorial /= -n * (n - 1);
  }
  const uint64_t quadrant = std::bit_cast<uint64_t>(rounded) + (kCosine ? 1 : 0);
  const double value = (quadrant & 1U) != 0 ? 1 + square * cosine : r + r * square * sine;
  const auto result =
      std::bit_cast<double>(std::bit_cast<uint64_t>(value) ^ (quadrant >> 1U << 63U));
  return !kCosine && x == 0 ? x : result;
}

template <bool kCosine, typename T>
void SineLoop(const void* first, const void*, void* results, size_t count, const Scalar&) {
  constexpr T kNear = 0x1p26F;
  const auto* x = static_cast<const T*>(first);
  auto* out = static_cast<T*>(results);
  count = count / kGroup * kGroup;
  int far = 0;
#pragma omp simd reduction(| : far)
  for (size_t i = 0; i < count; ++i) far |= std::fabs(x[i]) > kNear ? 1 : 0;
  if (far == 0) {
#pragma omp simd
    for (size_t i = 0; i < count; ++i) out[i] = NearSine<kCosine>(x[i]);
    return;
  }
  for (size_t i = 0; i < count; ++i) {
    const double wide = x[i];
    out[i] = std::fabs(x[i]) > kNear ? static_cast<T>(kCosine ? std::cos(wide) : std::sin(wide))
                                     : NearSine<kCosine>(x[i]);
  }
}

template <Operator kOperator, typename T>
Kernel FloatKernelOf() {
  if constexpr (kOperator == Operator::kCos || kOperator == Operator::kSin) {
    return IsaVariants<SineLoop<kOperator == Operator::kCos, T>>::template Best<true>();
  } else {
    return IsaVariants<Loop<kOperator, T>>::template Best<true>();
  }
}

template <Operator kOperator>
Kernel KernelOf(DataType type) {
  if (type == DataType::kFloat32) return FloatKernelOf<kOperator, float>();
  if (type == DataType::kFloat64) return FloatKernelOf<kOperator, double>();
  if constexpr (Has(kOperator, kComplex)) {
    if (type == DataType::kComplex128) return Loop<kOperator, Complex>;
  }
  if constexpr (Has(kOperator, kIntegers)) {
    if (type == DataType::kInt32)
      return IsaVariants<Loop<kOperator, int32_t>>::template Best<false>();
    if (type == DataType::kInt64)
      return IsaVariants<Loop<kOperator, int64_t>>::template Best<false>();
  }
  return nullptr;
}

// ---- Conversions ----

enum class Bool : uint8_t {};
enum class Float16 : uint16_t {};
enum class Bfloat16 : uint16_t {};

template <typename T>
constexpr bool kIsComplex = std::is_same_v<T, Complex> || std::is_same_v<T, std::complex<float>>;

template <typename T>
T Widened(T value) {
  return value;
}
int32_t Widened(Bool value) { return value != Bool{} ? 1 : 0; }
float Widened(Float16 value) { return FromFloat16(static_cast<uint16_t>(value)); }
float Widened(Bfloat16 value) { return FromBfloat16(static_cast<uint16_t>(value)); }

// Integers wrap. Floats saturate, lose their fraction, and give 0 for NaN.
template <typename To, typename From>
To Narrowed(From value) {
  if constexpr (std::is_same_v<To, Bool>) {
    return static_cast<Bool>(value != From{});
  } else if constexpr (kIsComplex<To>) {
    return {static_cast<To::value_type>(std::real(value)),
            static_cast<To::value_type>(std::imag(value))};
  } else if constexpr (kIsComplex<From>) {
    return Narrowed<To>(value.real());
  } else if constexpr (std::is_enum_v<To>) {
    return static_cast<To>(
        (std::is_same_v<To, Float16> ? ToFloat16 : ToBfloat16)(static_cast<float>(value)));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    return std::isnan(value) ? 0
                             : static_cast<To>(std::max(value, static_cast<From>(Limits::min())));
  } else {
    return static_cast<To>(value);
  }
}

template <typename From, typename To>
void Convert(const void* from, void* to, size_t count) {
#pragma omp simd
  for (size_t i = 0; i < count; ++i)
    static_cast<To*>(to)[i] = Narrowed<To>(Widened(static_cast<const From*>(from)[i]));
}

#ifdef __x86_64__
// The compiler does not find these instructions by itself.
template <typename From, typename To>
[[gnu::target("avx2,f16c")]] void ConvertByF16c(const void* from, void* to, size_t count) {
  constexpr size_t kLanes = 8;
  const auto* in = static_cast<const From*>(from);
  auto* out = static_cast<To*>(to);
  for (; count >= kLanes; count -= kLanes, in += kLanes, out += kLanes) {
    if constexpr (std::is_same_v<To, float>) {
      _mm256_storeu_ps(out, _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(in))));
    } else {
      _mm_storeu_si128(reinterpret_cast<__m128i*>(out),
                       _mm256_cvtps_ph(_mm256_loadu_ps(in), _MM_FROUND_TO_NEAREST_INT));
    }
  }
  Convert<From, To>(in, out, count);
}
#endif

template <typename From, typename To>
Conversion ConversionOf() {
#ifdef __x86_64__
  if constexpr (std::is_same_v<std::pair<From, To>, std::pair<Float16, float>> ||
                std::is_same_v<std::pair<From, To>, std::pair<float, Float16>>) {
    if (__builtin_cpu_supports("avx2")) return ConvertByF16c<From, To>;
  }
#endif
  return IsaVariants<Convert<From, To>>::template Best<false>();
}

// ---- Quick operators on 16-bit floats ----

#ifdef __x86_64__
// Works on one group at a time, which stays in registers from widening to narrowing.
template <Operator kOperator, typename Narrow>
[[gnu::target("avx2,fma,f16c"), gnu::flatten]] void NarrowLoop(const void* first,
                                                               const void* second, void* results,
                                                               size_t count, const Scalar& scalar) {
  constexpr bool kByF16c = std::is_same_v<Narrow, Float16>;
  constexpr Conversion kWiden = kByF16c ? ConvertByF16c<Float16, float> : Convert<Bfloat16, float>;
  constexpr Conversion kNarrow = kByF16c ? ConvertByF16c<float, Float16> : Convert<float, Bfloat16>;
  constexpr unsigned kSign = 0x8000;
  const Scalar alpha = scalar;
  for (size_t i = 0; i < count; i += kGroup) {
    const uint16_t* x = static_cast<const uint16_t*>(first) + i;
    uint16_t* out = static_cast<uint16_t*>(results) + i;
    if constexpr (kOperator == Operator::kAbs || kOperator == Operator::kNeg) {
#pragma omp simd
      for (size_t j = 0; j < kGroup; ++j)
        out[j] = kOperator == Operator::kAbs ? x[j] & ~kSign : x[j] ^ kSign;
    } else {
      std::array<std::array<float, kGroup>, 2> wide;
      kWiden(x, wide[0].data(), kGroup);
      if constexpr (Has(kOperator, kBinary))
        kWiden(static_cast<const uint16_t*>(second) + i, wide[1].data(), kGroup);
      Loop<kOperator, float>(wide[0].data(), wide[1].data(), wide[0].data(), kGroup, alpha);
      kNarrow(wide[0].data(), out, kGroup);
    }
  }
}
#endif

template <Operator kOperator>
Kernel NarrowKernelOf([[maybe_unused]] DataType type) {
#ifdef __x86_64__
  if constexpr (IsQuick(kOperator)) {
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
      return type == DataType::kFloat16 ? NarrowLoop<kOperator, Float16>
                                        : NarrowLoop<kOperator, Bfloat16>;
  }
#endif
  return nullptr;
}

// Calls `use` with a value of `type` if arithmetic is done in that type; otherwise returns null.
template <typename Use>
Conversion WithArithmetic(DataType type, const Use& use) {
  switch (type) {
      // clang-format off
    case DataType::kFloat32:    return use(float{});
    case DataType::kFloat64:    return use(double{});
    case DataType::kComplex128: return use(Complex{});
    case DataType::kInt32:      return use(int32_t{});
    case DataType::kInt64:      return use(int64_t{});
    default:                    return nullptr;
      // clang-format on
  }
}

template <typename Use>
Conversion WithAny(DataType type, const Use& use) {
  switch (type) {
      // clang-format off
    case DataType::kBool:      return use(Bool{});
    case DataType::kFloat16:   return use(Float16{});
    case DataType::kBfloat16:  return use(Bfloat16{});
    case DataType::kComplex64: return use(std::complex<float>{});
    case DataType::kInt8:      return use(int8_t{});
    case DataType::kInt16:     return use(int16_t{});
    case DataType::kUint8:     return use(uint8_t{});
    case DataType::kUint16:    return use(uint16_t{});
    case DataType::kUint32:    return use(uint32_t{});
    case DataType::kUint64:    return use(uint64_t{});
    default:                   return WithArithmetic(type, use);
      // clang-format on
  }
}

}  // namespace

Kernel KernelFor(Operator op, DataType arithmetic) {
  constexpr std::array kKernels = {
#define NPUD_OPERATOR(name, domain, result) &KernelOf<Operator::k##name>,
#define NPUD_UNARY NPUD_OPERATOR
#include "proto/tensor/operators.def"
  };
  const auto index = static_cast<size_t>(op);
  return index < kKernels.size() ? kKernels.at(index)(arithmetic) : nullptr;
}

Kernel NarrowKernelFor(Operator op, DataType type) {
  constexpr std::array kKernels = {
#define NPUD_OPERATOR(name, domain, result) &NarrowKernelOf<Operator::k##name>,
#define NPUD_UNARY NPUD_OPERATOR
#include "proto/tensor/operators.def"
  };
  return kKernels.at(static_cast<size_t>(op))(type);
}

Conversion ConversionFor(DataType from, DataType to) {
  const Conversion widening = WithArithmetic(to, [from]<typename To>(To) {
    return WithAny(from, []<typename From>(From) { return ConversionOf<From, To>(); });
  });
  if (widening != nullptr) return widening;
  return WithArithmetic(from, [to]<typename From>(From) {
    return WithAny(to, []<typename To>(To) { return ConversionOf<From, To>(); });
  });
}

}  // namespace npud::elementwise
