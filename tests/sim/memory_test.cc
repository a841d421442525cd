#include <cuda_bf16.h>

#include <array>
#include <vector>

#include "tests/sim/fixture.h"

namespace assay::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::HasSubstr;

using Memory = SimTest;
INSTANTIATE_TEST_SUITE_P(Sim, Memory, Schedules());

void Nothing() {}
constexpr auto kNothing = [] {};

TEST_P(Memory, SharedMemoryIsPoisonInEachBlock) {
  thread_local int of_the_host = 0;
  of_the_host = 7;
  std::vector<int> poisoned(5);
  EXPECT_EQ(Run(
                5, 1,
                [&] {
                  static __shared__ float fixed[4];
                  auto* dynamic = DynamicShared<float>();
                  poisoned[blockIdx.x] = !(fixed[3] < 1e30F) && !(dynamic[3] < 1e30F);
                  fixed[3] = dynamic[3] = 0;
                },
                16),
            "");
  EXPECT_THAT(poisoned, Each(1));
  EXPECT_EQ(of_the_host, 7);
}

TEST_P(Memory, AWriteOutsideDynamicSharedMemoryIsReported) {
  EXPECT_THAT(Run(
                  1, 5, [] { DynamicShared<int>()[threadIdx.x] = 0; }, 16),
              HasSubstr("byte 16 of its dynamic shared memory, but the launch asked for 16"));
  EXPECT_THAT(Run(
                  1, 1, [] { DynamicShared<int>()[-1] = 0; }, 16),
              HasSubstr("byte -4"));
}

TEST_P(Memory, VectorAccessesMustBeAligned) {
  alignas(16) static std::array<float, 12> data;
  const auto copy = [](int from, int to) {
    return Run(1, 1, [=] {
      *reinterpret_cast<float4*>(&data[to]) = *reinterpret_cast<const float4*>(&data[from]);
    });
  };
  EXPECT_EQ(copy(4, 8), "");
  EXPECT_THAT(copy(1, 8), AllOf(HasSubstr("a multiple of 16 bytes is 4 past one"),
                                HasSubstr("memory_test.cc:")));
  EXPECT_THAT(copy(0, 6), HasSubstr("8 past one"));
  auto* halves = reinterpret_cast<__half*>(data.data());
  EXPECT_THAT(Run(1, 1, [&] { __ldg(reinterpret_cast<const __half2*>(halves + 1)); }),
              HasSubstr("a multiple of 4 bytes"));
}

TEST_P(Memory, SharedMemoryIsAlignedWhateverLiesBeforeIt) {
  std::vector<uintptr_t> offsets;
  const auto note = [&](const void* start) {
    offsets.push_back(reinterpret_cast<uintptr_t>(start) % 128);
  };
  EXPECT_EQ(Run(1, 1,
                [&] {
                  __shared__ float first[5];
                  __shared__ float second[5];
                  note(first);
                  note(second);
                  note(DynamicShared<float>());
                }),
            "");
  EXPECT_THAT(offsets, testing::ElementsAre(0, 0, 0));
}

TEST_P(Memory, LaunchesKeepToTheLimits) {
  EXPECT_EQ(Run({1, 65535}, 1, kNothing), "");
  EXPECT_EQ(Run(1, {4, 4, 64}, kNothing, 48 << 10), "");
  EXPECT_THAT(Run({1, 65536}, 1, kNothing), HasSubstr("a grid of 1x65536x1 blocks"));
  EXPECT_THAT(Run({1, 1, 65536}, 1, kNothing), HasSubstr("a grid of"));
  EXPECT_THAT(Run(0, 1, kNothing), HasSubstr("a grid of 0x1x1"));
  EXPECT_THAT(Run(1, 0, kNothing), HasSubstr("a block of 0x1x1"));
  EXPECT_THAT(Run(1, {33, 32}, kNothing), HasSubstr("a block of 33x32x1"));
  EXPECT_THAT(Run(1, {1, 1, 65}, kNothing), HasSubstr("a block of"));
  EXPECT_THAT(Run(1, 1, kNothing, (48 << 10) + 1), HasSubstr("cudaFuncSetAttribute"));
}

TEST(SimRuntime, TheSharedMemoryLimitCanBeRaised) {
  sim::BeginCall(0, nullptr);
  constexpr auto kLimit = cudaFuncAttributeMaxDynamicSharedMemorySize;
  EXPECT_EQ(cudaFuncSetAttribute(Nothing, kLimit, 300 << 10), cudaErrorInvalidValue);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidValue);
  EXPECT_EQ(cudaFuncSetAttribute(Nothing, kLimit, 100 << 10), cudaSuccess);
  Launch(Nothing, 1, 1, 100 << 10, nullptr);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST(SimRuntime, WorkOnAnotherStreamIsAnErrorThatFetchingDoesNotClear) {
  int value = 1;
  auto* stream = reinterpret_cast<cudaStream_t>(&value);
  sim::BeginCall(0, stream);
  EXPECT_EQ(cudaMemsetAsync(&value, 0, sizeof value, stream), cudaSuccess);
  EXPECT_EQ(value, 0);
  cudaMemsetAsync(&value, 1, sizeof value);
  EXPECT_THAT(cudaGetErrorString(cudaGetLastError()), HasSubstr("on the default stream"));
  EXPECT_EQ(cudaGetLastError(), cudaErrorLaunchFailure);
}

TEST(SimHalves, EachOperationRoundsToTheType) {
  EXPECT_EQ(__half2float(__float2half(2048) + __float2half(1)), 2048);
  EXPECT_EQ(__bfloat162float(__hadd(__float2bfloat16(256), __float2bfloat16(3))), 260);
  EXPECT_EQ(__half_as_ushort(__float2half(-2)), 0xC000);
  const __half2 pair = __floats2half2_rn(3, 70000);
  EXPECT_EQ(__low2float(__hfma2(pair, pair, pair)), 12);
  EXPECT_EQ(__high2float(pair), INFINITY);
}

}  // namespace
}  // namespace assay::test
