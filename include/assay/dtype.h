// The element types that a kernel's operands may have.
#ifndef ASSAY_DTYPE_H_
#define ASSAY_DTYPE_H_

#include <cstdint>
#include <type_traits>

#include "assay/abi.h"
#include "assay/half.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): CUDA's own names.
struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;
struct __nv_fp8_e8m0;
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace assay {

// Storage for the types that have no arithmetic here. A 4-bit type's byte holds two elements.
// <assay/minifloat.h> converts the floating-point ones.
// NOLINTBEGIN(readability-identifier-naming): named like the dtypes in a test's id.
struct f8e4m3 {
  uint8_t bits;
};
struct f8e5m2 {
  uint8_t bits;
};
struct f8e8m0 {  // A power of two, which scales a block of the MX formats.
  uint8_t bits;
};
struct f4e2m1 {
  uint8_t bits;
};
struct i4 {
  uint8_t bits;
};
struct u4 {
  uint8_t bits;
};
// NOLINTEND(readability-identifier-naming)

// Element `index` of a packed array.
ASSAY_HOST_DEVICE inline int Unpack(const u4* data, int64_t index) {
  return (data[index / 2].bits >> (index % 2 * 4)) & 15;
}
ASSAY_HOST_DEVICE inline int Unpack(const i4* data, int64_t index) {
  return (((data[index / 2].bits >> (index % 2 * 4)) & 15) ^ 8) - 8;
}

// Specialise this to use another library's type, such as Eigen::half, in a kernel's signature:
//   template <> struct assay::ElementType<Eigen::half> : assay::ElementType<assay::f16> {};
template <class T, class = void>
struct ElementType {
  static constexpr AssayDType kDType = {0, 0, 0};
};

namespace internal {
template <int kCode, int kBits>
struct Element {
  static constexpr AssayDType kDType = {kCode, kBits, 1};
};
}  // namespace internal

template <class T>
struct ElementType<T, std::enable_if_t<std::is_integral_v<T> && !std::is_same_v<T, bool>>>
    : internal::Element<std::is_signed_v<T> ? kAssayInt : kAssayUInt, 8 * sizeof(T)> {};
// clang-format off
template <> struct ElementType<float> : internal::Element<kAssayFloat, 32> {};
template <> struct ElementType<f16> : internal::Element<kAssayFloat, 16> {};
template <> struct ElementType<bf16> : internal::Element<kAssayBfloat, 16> {};
template <> struct ElementType<f8e4m3> : internal::Element<kAssayFloat8E4M3, 8> {};
template <> struct ElementType<f8e5m2> : internal::Element<kAssayFloat8E5M2, 8> {};
template <> struct ElementType<f8e8m0> : internal::Element<kAssayFloat8E8M0, 8> {};
template <> struct ElementType<f4e2m1> : internal::Element<kAssayFloat4E2M1, 4> {};
template <> struct ElementType<i4> : internal::Element<kAssayInt, 4> {};
template <> struct ElementType<u4> : internal::Element<kAssayUInt, 4> {};
template <> struct ElementType<__half> : ElementType<f16> {};
template <> struct ElementType<__nv_bfloat16> : ElementType<bf16> {};
template <> struct ElementType<__nv_fp8_e4m3> : ElementType<f8e4m3> {};
template <> struct ElementType<__nv_fp8_e5m2> : ElementType<f8e5m2> {};
template <> struct ElementType<__nv_fp8_e8m0> : ElementType<f8e8m0> {};
// clang-format on

}  // namespace assay

#endif  // ASSAY_DTYPE_H_
