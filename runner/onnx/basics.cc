#include "runner/onnx/basics.h"

#include <algorithm>
#include <array>

namespace assay::importer {

void Refuse(fmt::string_view format, fmt::format_args args) {
  throw InputError(fmt::vformat(format, args));
}

void RequireSupport(bool condition, std::string_view what) {
  if (!condition) throw UnsupportedModel(std::string(what));
}

void CheckDims(const Dims& dims) {
  RequireSupport(dims.size() <= kMaxRank, "tensors of more than 8 axes");
  double elements = 1;
  for (const int64_t dim : dims) {
    Require(dim >= 0, "expected no negative size, found {}", dim);
    elements *= static_cast<double>(std::max<int64_t>(dim, 1));
  }
  if (elements > static_cast<double>(kMaxElements)) {
    throw InputError("expected at most 2^36 elements in a tensor, found " + Text(dims));
  }
}

std::string Text(const Dims& dims) { return DimsText(dims); }

int CheckedAxis(int64_t axis, size_t rank) {
  const auto bound = static_cast<int64_t>(rank);
  Require(axis >= -bound && axis < bound, "expected one of {} axes, found axis {}", rank, axis);
  return static_cast<int>(axis < 0 ? axis + bound : axis);
}

Dims Broadcast(const Dims& a, const Dims& b) {
  Dims both = Padded(a, b.size());
  const Dims other = Padded(b, a.size());
  for (size_t i = 0; i < both.size(); ++i) {
    if (both[i] == 1) both[i] = other[i];
    if (other[i] != 1 && other[i] != both[i]) {
      throw InputError(
          fmt::format("expected shapes that broadcast, found {} and {}", Text(a), Text(b)));
    }
  }
  return both;
}

Dims Padded(Dims dims, size_t rank) {
  if (dims.size() < rank) dims.insert(dims.begin(), rank - dims.size(), 1);
  return dims;
}

const DType& Bool() {
  static constexpr DType kType = {"bool", {kAssayUInt, 8, 1}, 0, 0, 0, 1};
  return kType;
}

const DType& Int64() { return GetDType("i64"); }

const DType& TypeOfCode(int64_t code) {
  constexpr std::array<std::string_view, 25> kNames = {"undefined",
                                                       "f32",
                                                       "u8",
                                                       "i8",
                                                       "u16",
                                                       "i16",
                                                       "i32",
                                                       "i64",
                                                       "string",
                                                       "bool",
                                                       "f16",
                                                       "f64",
                                                       "u32",
                                                       "u64",
                                                       "complex64",
                                                       "complex128",
                                                       "bf16",
                                                       "float8e4m3fn",
                                                       "float8e4m3fnuz",
                                                       "float8e5m2",
                                                       "float8e5m2fnuz",
                                                       "uint4",
                                                       "int4",
                                                       "float4e2m1",
                                                       "float8e8m0"};
  constexpr int64_t kLastSupported = 16;
  RequireSupport(code >= 0 && code < std::ssize(kNames), fmt::format("type number {}", code));
  if (kNames[code] == "bool") return Bool();
  const DType* dtype = code <= kLastSupported ? FindDType(kNames[code]) : nullptr;
  if (dtype == nullptr) throw UnsupportedModel(fmt::format("type {}", kNames[code]));
  return *dtype;
}

}  // namespace assay::importer
