#include "runner/base/dtype.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#ifdef __F16C__
#include <immintrin.h>
#endif

#include "assay/minifloat.h"
#include "runner/base/error.h"
#include "runner/base/text.h"

namespace assay {
namespace {

constexpr std::array<DType, 18> kDTypes = {{
    {"f32", {kAssayFloat, 32, 1}, 24, -126, -0x1.fffffep127, 0x1.fffffep127},
    {"f64", {kAssayFloat, 64, 1}, 53, -1022, -0x1.fffffffffffffp1023, 0x1.fffffffffffffp1023},
    {"f16", {kAssayFloat, 16, 1}, 11, -14, -65504, 65504},
    {"bf16", {kAssayBfloat, 16, 1}, 8, -126, -0x1.fep127, 0x1.fep127},
    {"f8e4m3", {kAssayFloat8E4M3, 8, 1}, 4, -6, -448, 448},
    {"f8e5m2", {kAssayFloat8E5M2, 8, 1}, 3, -14, -57344, 57344},
    {"f8e8m0", {kAssayFloat8E8M0, 8, 1}, 1, -127, 0x1p-127, 0x1p127},
    {"f4e2m1", {kAssayFloat4E2M1, 4, 1}, 2, 0, -6, 6},
    {"i4", {kAssayInt, 4, 1}, 0, 0, -8, 7},
    {"u4", {kAssayUInt, 4, 1}, 0, 0, 0, 15},
    {"i8", {kAssayInt, 8, 1}, 0, 0, -128, 127},
    {"u8", {kAssayUInt, 8, 1}, 0, 0, 0, 255},
    {"i16", {kAssayInt, 16, 1}, 0, 0, -32768, 32767},
    {"u16", {kAssayUInt, 16, 1}, 0, 0, 0, 65535},
    {"i32", {kAssayInt, 32, 1}, 0, 0, -0x1p31, 0x1p31 - 1},
    {"u32", {kAssayUInt, 32, 1}, 0, 0, 0, 0x1p32 - 1},
    // References work in doubles, which hold whole numbers up to 2^53.
    {"i64", {kAssayInt, 64, 1}, 0, 0, -0x1p53, 0x1p53},
    {"u64", {kAssayUInt, 64, 1}, 0, 0, 0, 0x1p53},
}};

// Calls `visit` with a value of the C++ type that stores one element, if there is one.
template <class Visit>
bool WithStorage(const DType& dtype, const Visit& visit) {
  if (dtype.floating() && dtype.abi.bits == 64) {
    visit(double{});
    return true;
  }
  const auto attempt = [&]<class T>(T value) {
    constexpr AssayDType kAbi = ElementType<T>::kDType;
    if (kAbi.code != dtype.abi.code || kAbi.bits != dtype.abi.bits) return false;
    visit(value);
    return true;
  };
  return attempt(float{}) || attempt(f16{}) || attempt(bf16{}) || attempt(int8_t{}) ||
         attempt(uint8_t{}) || attempt(int16_t{}) || attempt(uint16_t{}) || attempt(int32_t{}) ||
         attempt(uint32_t{}) || attempt(int64_t{}) || attempt(uint64_t{});
}

// For the floating-point types of eight and four bits.
double DecodeSmallFloat(const DType& dtype, const std::byte* data, int64_t index) {
  if (dtype.abi.bits == 4) return Unpack(reinterpret_cast<const f4e2m1*>(data), index);
  const auto bits = std::to_integer<uint8_t>(data[index]);
  if (dtype.abi.code == kAssayFloat8E8M0) return ToFloat(f8e8m0{bits});
  return dtype.abi.code == kAssayFloat8E4M3 ? ToFloat(f8e4m3{bits}) : ToFloat(f8e5m2{bits});
}

// Finite values saturate, as hardware does. Going through a float would round twice.
unsigned EncodeSmallFloat(const DType& dtype, double value) {
  const bool unsigned_power = dtype.abi.code == kAssayFloat8E8M0;
  const unsigned sign_bit = 1U << (dtype.abi.bits - (unsigned_power ? 0U : 1U));
  if (std::isnan(value)) return sign_bit - 1;
  const unsigned sign = std::signbit(value) && !unsigned_power ? sign_bit : 0;
  if (std::isinf(value) && dtype.abi.code == kAssayFloat8E5M2) return sign | 0x7CU;
  const double size = std::clamp(std::abs(value), std::max(dtype.lowest, 0.0), dtype.highest);
  const int exponent =
      std::max(static_cast<int>(std::bit_cast<uint64_t>(size) >> 52U) - 1023, dtype.min_exponent);
  const auto per_step =
      std::bit_cast<double>(static_cast<uint64_t>(1022 + dtype.precision - exponent) << 52U);
  const auto steps = static_cast<unsigned>(std::nearbyint(size * per_step));
  const auto binade = static_cast<unsigned>(exponent - dtype.min_exponent);
  if (unsigned_power) return binade + steps - 1;
  return sign | ((binade << static_cast<unsigned>(dtype.precision - 1)) + steps);
}

// These convert as many elements as suits the CPU's own instructions, and return how many.
template <class T>
size_t DecodeNatively(const T* /*from*/, std::span<double> /*values*/) {
  return 0;
}
template <class T>
size_t EncodeNatively(std::span<const double> /*values*/, T* /*to*/) {
  return 0;
}

#ifdef __F16C__
size_t DecodeNatively(const f16* from, std::span<double> values) {
  size_t i = 0;
  for (; i + 4 <= values.size(); i += 4)
    _mm256_storeu_pd(&values[i], _mm256_cvtps_pd(_mm_cvtph_ps(_mm_loadu_si64(from + i))));
  return i;
}

size_t EncodeNatively(std::span<const double> values, f16* to) {
  size_t i = 0;
  for (; i + 4 <= values.size(); i += 4) {
    const __m128 floats = _mm256_cvtpd_ps(_mm256_loadu_pd(&values[i]));
    // As assay::f16 does, this drops a NaN's payload.
    const __m128 payload =
        _mm_and_ps(_mm_cmpunord_ps(floats, floats), _mm_castsi128_ps(_mm_set1_epi32(0x3FFFFF)));
    _mm_storeu_si64(to + i,
                    _mm_cvtps_ph(_mm_andnot_ps(payload, floats), _MM_FROUND_TO_NEAREST_INT));
  }
  return i;
}
#endif

double Whole(const DType& dtype, double value) {
  return std::isnan(value) ? 0 : std::clamp(std::nearbyint(value), dtype.lowest, dtype.highest);
}

}  // namespace

const DType* FindDType(AssayDType abi) {
  const auto* found = std::ranges::find_if(kDTypes, [&](const DType& dtype) {
    return dtype.abi.code == abi.code && dtype.abi.bits == abi.bits && abi.lanes == 1;
  });
  return found == kDTypes.end() ? nullptr : found;
}

const DType* FindDType(std::string_view name) {
  std::string word = Lower(Trim(name));
  std::erase(word, '_');
  if (word == "float" || word == "single") word = "f32";
  if (word == "half") word = "f16";
  if (word.ends_with("e4m3fn") || word.ends_with("e2m1fn")) word.resize(word.size() - 2);
  if (word.ends_with("e8m0fnu")) word.resize(word.size() - 3);
  using Prefix = std::pair<std::string_view, std::string_view>;
  for (const auto& [longer, shorter] :
       {Prefix{"float", "f"}, {"fp", "f"}, {"bfloat", "bf"}, {"int", "i"}, {"uint", "u"}}) {
    if (word.starts_with(longer)) word = std::string(shorter) + word.substr(longer.size());
  }
  const auto* found = std::ranges::find(kDTypes, word, &DType::name);
  return found == kDTypes.end() ? nullptr : found;
}

const DType& GetDType(std::string_view name) {
  if (const DType* dtype = FindDType(name)) return *dtype;
  throw InputError(fmt::format("expected a dtype such as f32, f16 or bf16, found `{}`{}",
                               Printable(name), DidYouMean(name, DTypeNames())));
}

std::vector<std::string> DTypeNames() {
  std::vector<std::string> names;
  names.reserve(kDTypes.size());
  for (const DType& dtype : kDTypes) names.emplace_back(dtype.name);
  return names;
}

std::string CanonicalDType(std::string_view text) {
  std::string canonical;
  for (const std::string& part : Split(text, '+')) {
    canonical += std::string(canonical.empty() ? "" : "+") + GetDType(part).name;
  }
  return canonical;
}

void Decode(const DType& dtype, const std::byte* data, int64_t first, std::span<double> values) {
  const bool done = WithStorage(dtype, [&]<class T>(T /*type*/) {
    const T* from = reinterpret_cast<const T*>(data) + first;
    for (size_t i = DecodeNatively(from, values); i < values.size(); ++i)
      values[i] = static_cast<double>(from[i]);
  });
  if (done) return;
  for (double& value : values) {
    if (dtype.floating()) {
      value = DecodeSmallFloat(dtype, data, first);
    } else if (dtype.abi.code == kAssayInt) {
      value = Unpack(reinterpret_cast<const i4*>(data), first);
    } else {
      value = Unpack(reinterpret_cast<const u4*>(data), first);
    }
    ++first;
  }
}

void Encode(const DType& dtype, std::span<const double> values, int64_t first, std::byte* data) {
  const bool done = WithStorage(dtype, [&]<class T>(T /*type*/) {
    T* to = reinterpret_cast<T*>(data) + first;
    for (size_t i = EncodeNatively(values, to); i < values.size(); ++i) {
      if constexpr (std::is_integral_v<T>) {
        to[i] = static_cast<T>(Whole(dtype, values[i]));
      } else if constexpr (std::is_same_v<T, double>) {
        to[i] = values[i];
      } else {
        to[i] = static_cast<float>(values[i]);
      }
    }
  });
  if (done) return;
  for (const double value : values) {
    const auto code = static_cast<std::byte>(
        dtype.floating() ? EncodeSmallFloat(dtype, value) : static_cast<int>(Whole(dtype, value)));
    if (dtype.abi.bits == 8) {
      data[first] = code;
    } else {
      const std::byte nibble = code & std::byte{15};
      data[first / 2] = first % 2 == 0 ? nibble : data[first / 2] | (nibble << 4U);
    }
    ++first;
  }
}

}  // namespace assay
