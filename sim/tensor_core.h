// The arithmetic of NVIDIA's tensor cores, bit for bit.
//
// A core adds a block of exact products to the running sum. It aligns them all to the largest
// exponent, truncates each to a fixed number of fraction bits, adds exactly, and truncates the
// total. A product's exponent is the sum of its factors', and a subnormal has the smallest normal
// one. tests/tensor_core holds this against dot products that were measured on real GPUs.
#ifndef ASSAY_SIM_TENSOR_CORE_H_
#define ASSAY_SIM_TENSOR_CORE_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <span>

namespace assay::sim {

struct TensorCore {
  // A zero has no exponent, so it never sets the alignment.
  static constexpr int kOfZero = -400;

  struct Factor {
    float value;
    int exponent;
  };

  // `least_exponent` is that of the smallest normal number of the value's type.
  static Factor Split(float value, int least_exponent) {
    const int stored = static_cast<int>(std::bit_cast<uint32_t>(value) >> 23U & 255U) - 127;
    return {value, value == 0 ? kOfZero : std::max(stored, least_exponent)};
  }

  // Returns sum + a·b.
  float Dot(std::span<const Factor> a, std::span<const Factor> b, float sum) const {
    for (size_t first = 0; first < a.size(); first += block) {
      const size_t count = std::min(block, a.size() - first);
      sum = AddBlock(a.subspan(first, count), b.subspan(first, count), sum);
    }
    return sum;
  }

  size_t block;
  int fraction_bits;

 private:
  static double PowerOfTwo(int exponent) {
    return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52U);
  }

  float AddBlock(std::span<const Factor> a, std::span<const Factor> b, float sum) const {
    int largest = Split(sum, -126).exponent;
    for (size_t i = 0; i < a.size(); ++i)
      largest = std::max(largest, a[i].exponent + b[i].exponent);
    const double scale = PowerOfTwo(fraction_bits - largest);
    double total = std::trunc(sum * scale);
    for (size_t i = 0; i < a.size(); ++i) total += std::trunc(scale * a[i].value * b[i].value);
    if (!std::isfinite(total)) return static_cast<float>(total);
    const uint64_t dropped = (uint64_t{1} << (52U - std::min(fraction_bits, 23))) - 1;
    return static_cast<float>(
        std::bit_cast<double>(std::bit_cast<uint64_t>(total / scale) & ~dropped));
  }
};

// Ada is as the A100 but for fp8, and the B200 as the H100.
inline constexpr TensorCore kV100 = {4, 23};
inline constexpr TensorCore kA100 = {8, 24};
inline constexpr TensorCore kA100Tf32 = {4, 24};
inline constexpr TensorCore kH100 = {16, 25};
inline constexpr TensorCore kH100Tf32 = {8, 25};
inline constexpr TensorCore kAdaFp8 = {16, 13};
inline constexpr TensorCore kH100Fp8 = {32, 13};

}  // namespace assay::sim

#endif  // ASSAY_SIM_TENSOR_CORE_H_
