#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "tests/sim/fixture.cuh"

namespace assay::test {
namespace {

using Threads = SimTest;
INSTANTIATE_TEST_SUITE_P(Sim, Threads, Schedules());

TEST_P(Threads, EachRunsOnceInTheOrderOfTheSchedule) {
  const auto visits = [] {
    std::vector<unsigned> order;
    EXPECT_EQ(
        Run({3, 2, 2}, {5, 3, 4},
            [&] {
              const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
              order.push_back(block * 60 + (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x +
                              threadIdx.x);
            }),
        "");
    return order;
  };
  std::vector<unsigned> order = visits();
  EXPECT_EQ(order, visits());
  EXPECT_EQ(std::ranges::is_sorted(order), GetParam() == 0);
  EXPECT_EQ(std::ranges::is_sorted(order, std::greater()), GetParam() == 1);
  std::vector<unsigned> all(12 * 60);
  std::iota(all.begin(), all.end(), 0);
  std::ranges::sort(order);
  EXPECT_EQ(order, all);
}

TEST_P(Threads, ABarrierOrdersSharedMemoryAndCountsVotes) {
  std::vector<int> right(2 * 1024);
  EXPECT_EQ(Run(2, 1024,
                [&] {
                  __shared__ unsigned values[1024];
                  values[threadIdx.x] = threadIdx.x + blockIdx.x;
                  const int count = __syncthreads_count(threadIdx.x < 70);
                  const bool mirrored =
                      values[1023 - threadIdx.x] == 1023 - threadIdx.x + blockIdx.x;
                  const int all = __syncthreads_and(threadIdx.x != 5);
                  const int any = __syncthreads_or(threadIdx.x == 5);
                  right[blockIdx.x * 1024 + threadIdx.x] = mirrored && count == 70 && !all && any;
                }),
            "");
  EXPECT_THAT(right, Each(1));
}

TEST_P(Threads, ThoseThatHaveReturnedNeedNotReachABarrier) {
  std::array<int, 96> seen = {};
  EXPECT_EQ(Run(1, 96,
                [&] {
                  __shared__ int values[96];
                  values[threadIdx.x] = threadIdx.x;
                  if (threadIdx.x >= 40) return;
                  const int count = __syncthreads_count(1);
                  seen[threadIdx.x] = 100 * count + values[95];
                }),
            "");
  EXPECT_EQ(seen[39], 4095);
}

TEST_P(Threads, TwoBarriersAtOnceAreReported) {
  const auto split = [] {
    if (threadIdx.x < 32) __syncthreads();
    if (threadIdx.x >= 32) __syncthreads();
  };
  EXPECT_THAT(Run(1, 64, split), HasSubstr("others wait at threads_test.cu:"));
  EXPECT_EQ(Run(2, 64, [] { __syncthreads(); }), "") << "the simulator recovers";
}

TEST_P(Threads, ShufflesFollowCudaAtTheEdgesOfAGroup) {
  std::array<std::array<int, 5>, 64> got = {};
  EXPECT_EQ(Run(1, 64,
                [&] {
                  const int self = static_cast<int>(threadIdx.x);
                  got[self] = {__shfl_sync(kAll, self, 11, 8), __shfl_up_sync(kAll, self, 2, 8),
                               __shfl_down_sync(kAll, self, 2, 8),
                               __shfl_xor_sync(kAll, self, 8, 8),
                               static_cast<int>(__shfl_xor_sync(kAll, self + 0.5, 17))};
                }),
            "");
  EXPECT_THAT(got[1], ElementsAre(3, 1, 3, 1, 16));
  EXPECT_THAT(got[46], ElementsAre(43, 44, 46, 38, 63));
}

TEST_P(Threads, VotesCountOnlyTheirOwnMask) {
  std::array<std::array<unsigned, 3>, 32> got = {};
  EXPECT_EQ(Run(1, 32,
                [&] {
                  const unsigned mask = threadIdx.x < 8 ? 0xFFU : ~0xFFU;
                  got[threadIdx.x] = {__ballot_sync(mask, threadIdx.x % 2 == 1),
                                      static_cast<unsigned>(__all_sync(mask, threadIdx.x < 9)),
                                      static_cast<unsigned>(__any_sync(mask, threadIdx.x == 9))};
                }),
            "");
  EXPECT_THAT(got[0], ElementsAre(0xAA, 1, 0));
  EXPECT_THAT(got[31], ElementsAre(0xAAAAAA00, 0, 1));
}

TEST_P(Threads, LanesThatHaveExitedAreNotAwaitedAndGivePoison) {
  std::array<float, 32> got = {};
  EXPECT_EQ(Run(1, 32,
                [&] {
                  if (threadIdx.x < 20) got[threadIdx.x] = __shfl_down_sync(kAll, 1.0F, 1);
                }),
            "");
  EXPECT_EQ(got[18], 1);
  EXPECT_FALSE(got[19] < 1e30F);
}

TEST_P(Threads, MisusedWarpFunctionsAreReported) {
  EXPECT_THAT(Run(1, 32,
                  [] {
                    if (threadIdx.x < 16) __syncwarp();
                    __syncthreads();
                  }),
              HasSubstr("its mask is 0xffffffff, but lanes 0xffff0000 wait elsewhere"));
  EXPECT_THAT(Run(1, 32, [] { __syncwarp(0x7FFFFFFF); }), HasSubstr("lane 31 calls"));
  EXPECT_THAT(Run(1, 32, [] { __shfl_sync(kAll, 0, 0, 12); }), HasSubstr("not a power of two"));
  EXPECT_THAT(Run(1, 1, [] { __trap(); }), HasSubstr("__trap was called"));
}

TEST_P(Threads, MatchesAndReductionsCoverTheirMask) {
  std::array<std::array<int, 4>, 8> got = {};
  EXPECT_EQ(Run(1, 8,
                [&] {
                  const int self = threadIdx.x;
                  got[self] = {
                      static_cast<int>(__match_any_sync(0xFF, self % 3)),
                      __reduce_add_sync(0xFF, self), __reduce_min_sync(0xFF, -self),
                      static_cast<int>(__reduce_max_sync(self < 4 ? 0x0F : 0xF0, 0U + self))};
                }),
            "");
  EXPECT_THAT(got[1], ElementsAre(0x92, 28, -7, 3));
}

TEST_P(Threads, TheActiveMaskHasTheLanesOfABranchAndThenAllAgain) {
  std::array<std::array<unsigned, 2>, 32> got = {};
  const auto body = [&] {
    if (threadIdx.x % 2 == 1) got[threadIdx.x][0] = __activemask();
    got[threadIdx.x][1] = __activemask();
  };
  EXPECT_EQ(Run(1, 32, body), "");
  EXPECT_THAT(got[3], ElementsAre(0xAAAAAAAA, kAll));
}

TEST_P(Threads, ABlockMayWaitForTheOneBeforeIt) {
  const DeviceArray<int> turn(1);
  const DeviceArray<int> sums(300);
  EXPECT_EQ(Run(300, 64,
                [&] {
                  __shared__ int own[64];
                  own[threadIdx.x] = blockIdx.x;
                  while (threadIdx.x == 0 && atomicAdd(&turn[0], 0) != own[0]) __nanosleep(20);
                  __syncthreads();
                  if (threadIdx.x != 5) return;
                  sums[blockIdx.x] = own[63] + (blockIdx.x > 0 ? sums[blockIdx.x - 1] : 0);
                  __threadfence();
                  atomicAdd(&turn[0], 1);
                }),
            "");
  EXPECT_EQ(sums[299], 299 * 300 / 2);
}

TEST_P(Threads, LanesMayShareALock) {
  const DeviceArray<int> memory(2);
  EXPECT_EQ(Run(3, 40,
                [&] {
                  while (atomicCAS(&memory[0], 0, 1) != 0) continue;
                  const int count = memory[1];
                  __syncwarp(1U << threadIdx.x % 32);
                  memory[1] = count + 1;
                  __threadfence();
                  atomicExch(&memory[0], 0);
                }),
            "");
  EXPECT_EQ(memory[1], 120);
}

TEST(SimThreads, AWaitThatCannotEndIsReported) {
  const DeviceArray<int> memory(1);
  const volatile int* flag = memory.data();
  const auto wait = [=] {
    while (*flag == 0) continue;
  };
  EXPECT_THAT(RunTwice(2, 2, wait), AllOf(HasSubstr("a deadlock"), HasSubstr(AtLine(-2))));
}

TEST_P(Threads, AtomicsReturnTheOldValue) {
  int sum = 0;
  int top = -1;
  int first = -1;
  unsigned wrapped = 0;
  std::vector<int> tickets(96);
  EXPECT_EQ(Run(3, 32,
                [&] {
                  ++tickets.at(atomicAdd(&sum, 1));
                  atomicMax(&top, threadIdx.x);
                  atomicCAS(&first, -1, sum);
                  atomicInc(&wrapped, 9);
                }),
            "");
  EXPECT_THAT(tickets, Each(1));
  EXPECT_THAT((std::array{top, first, static_cast<int>(wrapped)}), ElementsAre(31, 1, 6));
}

}  // namespace
}  // namespace assay::test
