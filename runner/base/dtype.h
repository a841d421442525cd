// Element types: their names, their precision, and conversion to and from doubles.
#ifndef ASSAY_RUNNER_BASE_DTYPE_H_
#define ASSAY_RUNNER_BASE_DTYPE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "assay/abi.h"

namespace assay {

struct DType {
  bool floating() const { return precision > 0; }
  size_t Bytes(int64_t elements) const {
    return (static_cast<size_t>(elements) * abi.bits + 7) / 8;
  }

  const char* name;
  AssayDType abi;
  int precision;     // Significand bits with the leading one; zero for integers.
  int min_exponent;  // Of the smallest normal number.
  double lowest;
  double highest;
};

// These return null for a type that is not supported.
const DType* FindDType(AssayDType abi);
// Takes any case and the usual other spellings: `fp16`, `float16`, `half`.
const DType* FindDType(std::string_view name);
// Throws InputError.
const DType& GetDType(std::string_view name);
std::vector<std::string> DTypeNames();

// Spells each part of a test's dtype, such as `BFloat16+int4`, as ids do. Throws InputError.
std::string CanonicalDType(std::string_view text);

// Reads elements [first, first + values.size()) of a packed array.
void Decode(const DType& dtype, const std::byte* data, int64_t first, std::span<double> values);
// Writes them, rounding through float to nearest even. Integers saturate. For a 4-bit type,
// `first` is even.
void Encode(const DType& dtype, std::span<const double> values, int64_t first, std::byte* data);

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_DTYPE_H_
