// Random numbers that are a pure function of a key and a counter, so that inputs do not depend on
// the order of tests, the compiler or the CPU.
#ifndef ASSAY_RUNNER_BASE_RANDOM_H_
#define ASSAY_RUNNER_BASE_RANDOM_H_

#include <bit>
#include <cstdint>
#include <span>

namespace assay {

class Random {
 public:
  explicit Random(uint64_t key) : key_(key) {}

  // An independent generator.
  Random Fork(uint64_t stream) const;

  uint64_t Bits(uint64_t counter) const;
  // A number from 0 up to, but not including, `bound`.
  int64_t Below(uint64_t counter, int64_t bound) const {
    return static_cast<int64_t>(Bits(counter) % static_cast<uint64_t>(bound));
  }
  // Fills `bits` with Bits(first), Bits(first + 1) and so on, faster than single calls would.
  void Fill(uint64_t first, std::span<uint64_t> bits) const;
  // Fills `bits` with Fork(first).Bits(0), Fork(first + 1).Bits(0) and so on, likewise.
  void FillFromForks(uint64_t first, std::span<uint64_t> bits) const;

 private:
  uint64_t key_;
};

// Converts a whole number below 2^52. Unlike a cast, this is vectorised without AVX-512.
inline double SmallToDouble(uint64_t whole) {
  return std::bit_cast<double>(whole | std::bit_cast<uint64_t>(0x1p52)) - 0x1p52;
}

// Turns random bits into a uniform number between 0 and 1, and never into either of those.
inline double ToUniform(uint64_t bits) { return (SmallToDouble(bits >> 33U) + 0.5) * 0x1p-31; }

// The sum of three uniform numbers: bell-shaped, with mean 0, deviation about 1, and within ±3.
// The odd scale fills the significand, which shows up inputs that are silently narrowed.
inline double ToBell(uint64_t bits) {
  constexpr uint64_t kMask = (1U << 21U) - 1;
  const uint64_t sum = (bits & kMask) + ((bits >> 21U) & kMask) + ((bits >> 42U) & kMask);
  return (SmallToDouble(sum) - 1.5 * kMask) * 9.5367e-7;
}

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_RANDOM_H_
