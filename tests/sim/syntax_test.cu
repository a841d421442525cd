// What the build step makes of the syntax and the libraries that only nvcc and its toolkit have.
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>
#include <thrust/sort.h>

#include <array>

#include "tests/sim/fixture.cuh"

namespace assay::test {
namespace {

int result = 0;

__global__ void Store(const int* from, int otherwise = 7) {
  result = from != nullptr ? *from : otherwise;
}
__global__ void Overloaded(int /*value*/) { result = 1; }
__global__ void Overloaded(float /*value*/) { result = 2; }
__global__ void TakePair(int2 pair) { result = pair.y; }

namespace inner {
template <int kFactor, class T = char>
__global__ void __launch_bounds__(kFactor * 32, 2) Sized(T /*value*/, const float* = nullptr) {
  result = kFactor * sizeof(T);
}
}  // namespace inner

// What the launch leaves in `result`.
int After(const std::function<void()>& launch) {
  result = -1;
  EXPECT_EQ(Call(launch), "");
  return result;
}

// clang-format off
#define LAUNCH(kernel, ...) kernel<<<1, 1>>>(__VA_ARGS__)

TEST(Syntax, ALaunchConvertsAndDeducesAsACallDoes) {
  EXPECT_EQ(After([] { Store<<<1, 1>>>(NULL); }), 7);
  EXPECT_EQ(After([] { Store<<<1, 1>>>(0, 3); }), 3);
  EXPECT_EQ(After([] { TakePair<<<1, 1>>>({4, 5}); }), 5);
  EXPECT_EQ(After([] { LAUNCH(Overloaded, 1.0F); }), 2);
  EXPECT_EQ(After([] { inner::Sized<1 << 1><<<1, 1>>>(1.0, NULL); }), 16);
  EXPECT_EQ(After([] { if (result < 0) (inner::Sized<3, short>) << <dim3(1, 1), 1 >> > (1); }), 6);
  EXPECT_EQ(After([] { Store<<<std::get<0>(std::array<std::array<int, 1>, 1>{{{1}}})[0], 1>>>(nullptr); }), 7);
}

TEST(Syntax, TheKernelAndItsArgumentsAreEvaluatedOnce) {
  const std::array kernels = {Store, Store};
  int index = 0;
  int value = 0;
  EXPECT_EQ(After([&] { kernels[index++]<<<2, 2>>>(nullptr, ++value); }), 1);
  EXPECT_EQ(index + value, 2);
}
// clang-format on

TEST(Syntax, LaunchBoundsRefuseALargerBlock) {
  EXPECT_EQ(After([] { inner::Sized<2><<<1, 64>>>('a'); }), 2);
  EXPECT_THAT(Call([] { inner::Sized<2><<<1, 65>>>('a'); }), HasSubstr("allows 64"));
}

extern __shared__ float everywhere[];
extern __shared__ float everywhere[];
__shared__ int outside;

template <class T>
__global__ void Declare() {
  extern __shared__ __align__(sizeof(T)) T rows[][2];
  __shared__ alignas(16) T first[2], *second;
  static __device__ __shared__ struct { int value; } third;
  rows[1][0] = 3;
  second = first;
  outside = 100;
  [] { third.value = second[1] = 10 * sizeof first; }();
  result = outside + third.value + static_cast<int>(everywhere[2] + first[1]);
}

TEST(Syntax, SharedVariablesMayBeDeclaredInAnyWay) {
  EXPECT_EQ(After([] { Declare<float><<<2, 1, 16>>>(); }), 263);
}

__global__ void StoreArchitecture() {
#if __CUDA_ARCH__ >= 700
  result = __CUDA_ARCH__;
#endif
}

int HostArchitecture() {
#ifdef __CUDA_ARCH__
  return __CUDA_ARCH__;
#else
  return 0;
#endif
}

TEST(Syntax, OnlyDeviceCodeSeesTheArchitecture) {
  EXPECT_EQ(After([] { StoreArchitecture<<<1, 1>>>(); }), 800);
  EXPECT_EQ(HostArchitecture(), 0);
}

__global__ void Gaps(int path) {
  asm volatile("" ::: "memory");
  result = 0;
  if (path == 1) asm volatile("mov.u32 %0, %%laneid;" : "=r"(result));
  if (path == 2) {
    result = 2;
  } else if (path == 3) {
    const auto address = __cvta_generic_to_shared(&result);
    result = static_cast<int>(address);
  }
  ++result;
}

TEST(Syntax, WhatCannotRunCostsOnlyThePathsThatReachIt) {
  EXPECT_EQ(After([] { Gaps<<<1, 1>>>(2); }), 3);
  EXPECT_EQ(Call([] { Gaps<<<1, 1>>>(1); }), "the simulator cannot run inline PTX " + AtLine(-12));
  EXPECT_THAT(Call([] { Gaps<<<1, 1>>>(3); }), HasSubstr("__cvta_generic_to_shared " + AtLine(-9)));
}

cublasHandle_t handle = nullptr;

void UseLibraries(int path) {
  nvtxRangePush("libraries");
  const cublasStatus_t status = cublasCreate(&handle);
  result = status == CUBLAS_STATUS_SUCCESS && status != CUBLAS_STATUS_NOT_INITIALIZED;
  switch (path) {
    case 1:
      cublasSscal(handle, 0, nullptr, nullptr, 1);
      break;
    case 2:
      thrust::sort(&result, &result + 1);
      break;
    default:
      ++result;
  }
}

TEST(Syntax, ALibraryMayBeSetUpButNotCalled) {
  EXPECT_EQ(After([] { UseLibraries(0); }), 2);
  EXPECT_EQ(Call([] { UseLibraries(1); }), "the simulator cannot run cublasSscal " + AtLine(-12));
  EXPECT_THAT(Call([] { UseLibraries(2); }), HasSubstr("the simulator cannot run thrust"));
}

}  // namespace
}  // namespace assay::test
