// The descriptors, against cuDNN's own output sizes. They accept a case only when those are the
// op's, and each case here has sizes that all differ, so a mixed-up argument would decline it.
#include <gmock/gmock.h>

#include "kernels/cudnn/descriptors.h"

namespace assay::cudnn_backend {
namespace {

using testing::HasSubstr;

template <class Op>
Shape OutputOf(const Op& op, const Shape& x, int64_t channels, const Shape& window) {
  Shape y = {x[0], channels};
  for (const int axis : {0, 1}) {
    const int64_t reach = (window[axis] - 1) * op.dilations[axis] + 1;
    y.push_back((op.pads[axis] + x[2 + axis] + op.pads[2 + axis] - reach) / op.strides[axis] + 1);
  }
  return y;
}

Status TryConv(const Conv& op, cudnnDataType_t type = CUDNN_DATA_FLOAT,
               const Shape& x = {2, 12, 41, 67}) {
  const Shape w = {8, 12 / op.groups, 3, 5};
  return nvidia::Attempt([&] { DescribeConv(op, type, x, w, OutputOf(op, x, 8, {3, 5})); });
}

Status TryPool(const PoolOp& op, cudnnPoolingMode_t mode = CUDNN_POOLING_MAX) {
  const Shape x = {2, 3, 41, 67};
  return nvidia::Attempt(
      [&] { DescribePool(op, mode, CUDNN_DATA_HALF, x, OutputOf(op, x, 3, op.window)); });
}

PoolOp Pool(Shape window, Shape strides, Shape pads) {
  PoolOp op;
  op.window = std::move(window);
  op.strides = std::move(strides);
  op.pads = std::move(pads);
  return op;
}

TEST(CudnnDescriptors, GiveAConvolutionsOutputSize) {
  for (const cudnnDataType_t type : {CUDNN_DATA_FLOAT, CUDNN_DATA_HALF, CUDNN_DATA_BFLOAT16}) {
    for (const int64_t groups : {1, 4}) {
      EXPECT_EQ(TryConv({{2, 3}, {1, 7, 1, 7}, {4, 2}, groups}, type).message(), "");
    }
  }
}

TEST(CudnnDescriptors, TakeUnevenPadsOnlyWhenTheWindowsAreTheSame) {
  EXPECT_EQ(TryConv({{2, 2}, {0, 0, 1, 1}, {1, 1}, 1}).message(), "");
  const Status uneven = TryConv({{1, 1}, {0, 0, 1, 1}, {1, 1}, 1});
  EXPECT_EQ(uneven.code(), kAssayUnsupported);
  EXPECT_THAT(uneven.message(), HasSubstr("pads both ends"));
  EXPECT_EQ(TryConv({{1, 1}, {0, 0, 2, 4}, {1, 1}, 1}, CUDNN_DATA_FLOAT, {1, 12, 1, 1}).code(),
            kAssayUnsupported);
}

TEST(CudnnDescriptors, GiveAPoolsOutputSize) {
  for (const cudnnPoolingMode_t mode :
       {CUDNN_POOLING_MAX, CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING,
        CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING}) {
    EXPECT_EQ(TryPool(Pool({4, 9}, {2, 3}, {1, 7, 1, 7}), mode).message(), "");
  }
  EXPECT_EQ(TryPool(Pool({2, 2}, {1, 1}, {0, 0, 1, 1})).code(), kAssayUnsupported);
  PoolOp dilated;
  dilated.dilations = {1, 2};
  EXPECT_EQ(TryPool(dilated).code(), kAssayUnsupported);
}

TEST(CudnnDescriptors, DeclineEmptyAndHugeTensors) {
  for (const Shape& shape : {Shape{0, 3, 1, 1}, Shape{1 << 16, 1 << 15, 1, 1}}) {
    EXPECT_EQ(nvidia::Attempt([&] { DescribeTensor(CUDNN_DATA_FLOAT, shape); }).code(),
              kAssayUnsupported);
  }
}

TEST(CudnnLibrary, SortsItsErrors) {
  const auto code = [](cudnnStatus_t status) {
    return nvidia::Attempt([&] { Cudnn::Get().Check(status, "call"); }).code();
  };
  EXPECT_EQ(code(CUDNN_STATUS_NOT_SUPPORTED_SHAPE), kAssayUnsupported);
  EXPECT_EQ(code(CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE), kAssayUnavailable);
  EXPECT_EQ(code(CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED), kAssayUnavailable);
  EXPECT_EQ(code(CUDNN_STATUS_NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING), kAssayUnavailable);
  EXPECT_EQ(code(CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER), kAssayUnavailable);
  EXPECT_EQ(code(CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDART), kAssayUnavailable);
  EXPECT_EQ(code(CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED), kAssayOutOfMemory);
  EXPECT_EQ(code(CUDNN_STATUS_EXECUTION_FAILED_CUDART), kAssayDeviceError);
  EXPECT_EQ(code(CUDNN_STATUS_BAD_PARAM), kAssayError);
  EXPECT_THAT(Cudnn::Get().Version(), testing::StartsWith("cuDNN 9."));
}

}  // namespace
}  // namespace assay::cudnn_backend
