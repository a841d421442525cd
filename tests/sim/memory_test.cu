#include <cuda_bf16.h>

#include <array>
#include <vector>

#include "tests/sim/fixture.cuh"

namespace assay::test {
namespace {

using Memory = SimTest;
INSTANTIATE_TEST_SUITE_P(Sim, Memory, Schedules());

__global__ void Nothing() {}
constexpr auto kNothing = [] {};

TEST_P(Memory, SharedMemoryIsPoisonInEachBlock) {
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
}

TEST_P(Memory, AnAccessOutsideSharedMemoryIsReported) {
  const auto dynamic = [] {
    extern __shared__ int words[];
    words[threadIdx.x] = 0;
  };
  EXPECT_THAT(
      Run(1, 5, dynamic, 16),
      HasSubstr(AtLine(-2) + ", past the end of dynamic shared memory; they begin at byte 16"));
  const auto fixed = [] {
    __shared__ int first[4], second[4];
    first[0] = second[static_cast<int>(threadIdx.x) - 1];
  };
  EXPECT_THAT(Run(1, 1, fixed), HasSubstr("before the start of the shared variable `second`"));
}

TEST_P(Memory, AReadThatOnlyBeginsInsideAnAllocationIsReported) {
  const DeviceArray<float> x(7);
  float sum = 0;
  const auto load = [&] { sum += __ldg(reinterpret_cast<float4*>(x.data()) + threadIdx.x).x; };
  const std::string line = AtLine(-1);
  EXPECT_THAT(Run(1, 2, load), HasSubstr("thread (1,0,0) of block (0,0,0) reads 16 bytes " + line +
                                         ", past the end of an allocation of 28 bytes"));
  std::array<float, 9> copy = {};
  EXPECT_THAT(Run(1, 1, [&] { memcpy(copy.data(), x.data(), 32 + threadIdx.x); }),
              HasSubstr("reads 32 bytes"));
  EXPECT_THAT(Call([&] { cudaMemset(x.data(), 0, 29); }), HasSubstr("a memset " + AtLine(0)));
}

TEST_P(Memory, StaticAndDynamicSharedMemoryShareOneLimit) {
  const auto body = [] {
    __shared__ char bytes[40 << 10];
    bytes[0] = 0;
  };
  EXPECT_EQ(Run(1, 1, body, 8 << 10), "");
  EXPECT_THAT(Run(1, 1, body, 9 << 10),
              HasSubstr("40960 bytes of static and 9216 bytes of dynamic"));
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
                                HasSubstr("memory_test.cu:")));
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

TEST(SimRuntime, TheSharedMemoryLimitCanBeRaisedToTheGpus) {
  constexpr auto kLimit = cudaFuncAttributeMaxDynamicSharedMemorySize;
  EXPECT_THAT(Call([] { cudaFuncSetAttribute(Nothing, kLimit, 164 << 10); }),
              HasSubstr("expected at most 166912"));
  EXPECT_EQ(cudaFuncSetAttribute(Nothing, kLimit, 100 << 10), cudaSuccess);
  EXPECT_EQ(Call([] { Launch(Nothing, 1, 1, 100 << 10, nullptr); }), "");
  EXPECT_THAT(Call([] { Nothing<<<1, 1, 101 << 10>>>(); }),
              HasSubstr("invalid launch " + AtLine(0)));
}

template <class T>
__global__ void Deduced(T /*value*/) {}

TEST(SimRuntime, ARaisedLimitHoldsForItsOwnKernelAlone) {
  cudaFuncSetAttribute(Deduced<int>, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 << 10);
  EXPECT_EQ(Call([] { Deduced<<<1, 1, 64 << 10>>>(1); }), "");
  EXPECT_THAT(Call([] { Deduced<<<1, 1, 64 << 10>>>(1.0); }), HasSubstr("expected at most 49152"));
}

TEST(SimRuntime, DescribesTheGpuThatItWasBuiltFor) {
  cudaDeviceProp gpu;
  ASSERT_EQ(cudaGetDeviceProperties(&gpu, 0), cudaSuccess);
  EXPECT_EQ(10 * gpu.major + gpu.minor, 80);
  EXPECT_EQ(sim::WithSimulatedGpu("sm>=75 | sm>=8.0 | sm>=86"), "cuda-sim | cuda-sim | sm>=86");
}

__constant__ int table[2];

TEST(SimRuntime, CopiesToSymbolsWithinTheirBounds) {
  const std::array values = {4, 5, 6};
  EXPECT_EQ(Call([&] { cudaMemcpyToSymbol(table, values.data(), 4, 4); }), "");
  EXPECT_THAT(table, ElementsAre(0, 4));
  EXPECT_THAT(Call([&] { cudaMemcpyToSymbol(table, values.data(), 12); }),
              HasSubstr("reaches byte 11 of a symbol that has 8"));
}

}  // namespace
}  // namespace assay::test
