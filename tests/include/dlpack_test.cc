// A kernel may pass an operand on as a DLTensor.
#include <dlpack/dlpack.h>
#include <gtest/gtest.h>

#include <bit>
#include <cstddef>

#include "assay/dtype.h"

namespace assay {
namespace {

static_assert(sizeof(AssayDType) == sizeof(DLDataType));
static_assert(sizeof(AssayTensor) == sizeof(DLTensor));
static_assert(alignof(AssayTensor) == alignof(DLTensor));
static_assert(offsetof(AssayTensor, data) == offsetof(DLTensor, data));
static_assert(offsetof(AssayTensor, device_type) == offsetof(DLTensor, device.device_type));
static_assert(offsetof(AssayTensor, device_id) == offsetof(DLTensor, device.device_id));
static_assert(offsetof(AssayTensor, ndim) == offsetof(DLTensor, ndim));
static_assert(offsetof(AssayTensor, dtype) == offsetof(DLTensor, dtype));
static_assert(offsetof(AssayTensor, shape) == offsetof(DLTensor, shape));
static_assert(offsetof(AssayTensor, strides) == offsetof(DLTensor, strides));
static_assert(offsetof(AssayTensor, byte_offset) == offsetof(DLTensor, byte_offset));

template <class T>
void ExpectType(DLDataTypeCode code, int bits) {
  const auto type = std::bit_cast<DLDataType>(ElementType<T>::kDType);
  EXPECT_EQ(type.code, code);
  EXPECT_EQ(type.bits, bits);
  EXPECT_EQ(type.lanes, 1);
}

TEST(DlPack, ReadsOurElementTypes) {
  ExpectType<float>(kDLFloat, 32);
  ExpectType<f16>(kDLFloat, 16);
  ExpectType<bf16>(kDLBfloat, 16);
  ExpectType<int64_t>(kDLInt, 64);
  ExpectType<uint8_t>(kDLUInt, 8);
  ExpectType<i4>(kDLInt, 4);
}

}  // namespace
}  // namespace assay
