#include "runner/worker/timing/input_perturber.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

namespace assay {

std::optional<InputPerturber> InputPerturber::Find(const DType& dtype,
                                                   std::span<const std::byte> values) {
  constexpr size_t kWord = sizeof(uint64_t);
  constexpr size_t kMostTries = 4096;
  InputPerturber perturber;
  const auto low_bits = static_cast<unsigned>(std::clamp(dtype.precision - 4, 1, 12));
  for (unsigned shift = 0; shift < 64; shift += dtype.abi.bits) {
    perturber.mask_ |= ((uint64_t{1} << low_bits) - 1) << shift;
  }
  const auto ordinary = [&](double value) {
    return std::abs(value) >= std::ldexp(1, dtype.min_exponent) &&
           std::abs(value) < dtype.highest / 2;
  };
  std::vector<double> elements(64 / dtype.abi.bits);
  const size_t words = values.size() / kWord;
  // From the middle, so that the store is long done when the kernel reads it.
  for (size_t step = 0; step < std::min(words, kMostTries); ++step) {
    perturber.offset_ = (words / 2 + step) % words * kWord;
    std::memcpy(&perturber.word_, &values[perturber.offset_], kWord);
    Decode(dtype, reinterpret_cast<const std::byte*>(&perturber.word_), 0, elements);
    if (std::ranges::all_of(elements, ordinary)) return perturber;
  }
  return {};
}

}  // namespace assay
