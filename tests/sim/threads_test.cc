#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "tests/sim/fixture.h"

namespace assay::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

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

TEST_P(Threads, ABarrierThatSomeThreadsLeaveOutIsReported) {
  EXPECT_THAT(Run(1, 64,
                  [] {
                    if (threadIdx.x >= 40) return;
                    __syncthreads();
                  }),
              AllOf(HasSubstr("40 of 64 wait there"), HasSubstr("threads_test.cc:")));
  const auto split = [] {
    if (threadIdx.x < 32) __syncthreads();
    if (threadIdx.x >= 32) __syncthreads();
  };
  EXPECT_THAT(Run(1, 64, split), HasSubstr("others wait at threads_test.cc:"));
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
