// What the simulator calls a race between threads or streams, and what it does not.
#include <cuda_fp16.h>

#include <numeric>
#include <vector>

#include "tests/sim/fixture.cuh"

namespace assay::test {
namespace {

auto IsRace() { return HasSubstr("a race on"); }

TEST(Races, NameBothLinesAndThreads) {
  const auto body = [] {
    __shared__ int values[64];
    values[threadIdx.x] = threadIdx.x;
    static_cast<void>(*static_cast<volatile int*>(&values[(threadIdx.x + 32) % 64]));
  };
  const std::string read = AtLine(-2);
  const std::string write = AtLine(-4);
  EXPECT_EQ(RunTwice(1, 64, body),
            "a race on byte 0 of the shared variable `values`; thread (32,0,0) of block (0,0,0) "
            "reads it " +
                read + "; thread (0,0,0) of block (0,0,0) wrote it " + write +
                "; no __syncthreads lies between the two, and they are not both atomic");
}

TEST(Races, AWriteAfterAnothersReadIsSeenInReverse) {
  const DeviceArray<int> values(3);
  const auto shift = [&] {
    std::iota(&values[0], &values[3], 1);
    RunBody<<<2, 1>>>([&] { values[blockIdx.x] = values[blockIdx.x + 1]; });
  };
  EXPECT_EQ(Call(shift, 0), "");
  EXPECT_THAT(Call(shift, 1), HasSubstr("blocks run in any order"));
}

TEST(Races, AWarpFunctionOrdersOnlyTheLanesOfItsMask) {
  const auto neighbour = [](int flip, std::vector<int> groups) {
    return RunTwice(1, 32, [&] {
      __shared__ int values[32];
      values[threadIdx.x] = threadIdx.x;
      // Pairs meet, and then other pairs.
      for (const int other : groups) __syncwarp(1U << threadIdx.x | 1U << (threadIdx.x ^ other));
      if (values[threadIdx.x ^ flip] == 99) __trap();
    });
  };
  EXPECT_EQ(neighbour(1, {1}), "");
  EXPECT_THAT(neighbour(2, {1}), HasSubstr("no __syncwarp"));
  EXPECT_EQ(neighbour(3, {1, 2}), "");
}

TEST(Races, EqualValuesAndNeighbouringBytesAreNone) {
  const DeviceArray<int> flag(1);
  const DeviceArray<half> halves(128);
  EXPECT_EQ(RunTwice(2, 64,
                     [&] {
                       __shared__ int scale;
                       __shared__ char bytes[64];
                       scale = 7;
                       flag[0] = scale;
                       bytes[threadIdx.x] = 3;
                       halves[blockIdx.x * 64 + threadIdx.x] = scale + bytes[threadIdx.x];
                     }),
            "");
  EXPECT_THAT(RunTwice(2, 1, [&] { flag[0] = blockIdx.x; }), IsRace());
}

TEST(Races, AByteInsideAWordThatAnotherWroteIsOne) {
  const DeviceArray<int> word(1);
  EXPECT_THAT(RunTwice(1, 2,
                       [&] {
                         if (threadIdx.x == 0) word[0] = -1;
                         if (threadIdx.x == 1) reinterpret_cast<char*>(word.data())[2] = 5;
                       }),
              HasSubstr("a race on byte 2"));
}

TEST(Races, AtomicsRaceOnlyWithPlainWritesAndWithReadsOfASum) {
  const DeviceArray<int> most(1);
  const DeviceArray<float> sum(2);
  EXPECT_EQ(RunTwice(3, 8,
                     [&] {
                       atomicAdd(&sum[0], 1);
                       if (static_cast<int>(threadIdx.x) > most[0])
                         atomicMax(&most[0], threadIdx.x);
                     }),
            "");
  EXPECT_THAT(RunTwice(3, 1,
                       [&] {
                         if (blockIdx.x == 0) sum[0] = 0;
                         atomicAdd(&sum[0], 1);
                       }),
              IsRace());
  EXPECT_THAT(RunTwice(1, 2,
                       [&] {
                         atomicAdd(&sum[0], 1);
                         if (threadIdx.x == 0) sum[1] = sum[0];
                       }),
              HasSubstr("changed it atomically"));
}

TEST(Races, AnAtomicOfOneBlockDoesNotCoverAnother) {
  const DeviceArray<int> count(1);
  EXPECT_EQ(RunTwice(1, 64, [&] { atomicAdd_block(&count[0], 1); }), "");
  EXPECT_THAT(RunTwice(2, 1, [&] { atomicAdd_block(&count[0], 1); }),
              HasSubstr("device-wide atomics"));
}

TEST(Races, ASumIntoPoisonStillRacesWithItsClearing) {
  const DeviceArray<float> sum(1);
  sum[0] = NAN;
  const auto body = [&] {
    if (blockIdx.x == 0) atomicAdd(&sum[0], 1);
    if (blockIdx.x == 1) sum[0] = 0;
  };
  EXPECT_THAT(Call([&] { RunBody<<<2, 1>>>(body); }), IsRace());
}

TEST(Races, TheLastBlockSeesOnlyWhatAFenceHasPublished) {
  const auto finish = [](bool fence) {
    const DeviceArray<unsigned> memory(5);
    return RunTwice(4, 1, [&] {
      memory[blockIdx.x] = blockIdx.x + 1;
      if (fence) __threadfence();
      if (atomicInc(&memory[4], 3) == 3) memory[0] = memory[1] + memory[2];
    });
  };
  EXPECT_EQ(finish(true), "");
  EXPECT_THAT(finish(false), HasSubstr("__threadfence"));
}

TEST(Races, VolatileMemoryDoesNotKeepLanesInStep) {
  EXPECT_THAT(RunTwice(1, 32,
                       [] {
                         volatile __shared__ int values[32];
                         values[threadIdx.x] = threadIdx.x;
                         if (values[threadIdx.x ^ 1] == 99) __trap();
                       }),
              HasSubstr("no __syncwarp"));
}

__device__ int counter;

TEST(Races, DeviceVariablesCountToo) {
  EXPECT_THAT(RunTwice(1, 2, [] { ++counter; }), HasSubstr("a race on a __device__ variable"));
}

__global__ void Increment(int* value) { ++*value; }

// A call with one operand, on a stream of the runner's.
class Streams : public testing::Test {
 protected:
  Streams() {
    cudaStreamCreateWithFlags(&side_, cudaStreamNonBlocking);
    cudaEventCreate(&event_);
  }
  ~Streams() override { cudaEventDestroy(event_); }

  std::string CallOn(cudaStream_t stream, const std::function<void()>& host) {
    AssayCall call = {};
    call.stream = stream;
    call.host = x_.data();
    call.buffer = [](void* x, size_t index, AssayBuffer* found) -> int32_t {
      *found = {"x", x, sizeof(int), 0};
      return index == 0;
    };
    return Call(host, 0, call);
  }
  void Order(cudaStream_t first, cudaStream_t second) const {
    cudaEventRecord(event_, first);
    cudaStreamWaitEvent(second, event_);
  }
  void Work(cudaStream_t stream) { Increment<<<1, 1, 0, stream>>>(x_.data()); }

  std::vector<int> x_ = {0};
  cudaStream_t own_ = reinterpret_cast<cudaStream_t>(this);
  cudaStream_t side_ = nullptr;
  cudaEvent_t event_ = nullptr;
};

TEST_F(Streams, WorkOnOperandsMustFollowTheInputsAndBeJoined) {
  EXPECT_THAT(CallOn(own_, [&] { Work(nullptr); }), HasSubstr("declare the trait default_stream"));
  EXPECT_THAT(CallOn(own_, [&] { Work(side_); }), HasSubstr("does not wait for the inputs"));
  EXPECT_THAT(CallOn(own_, [&] { Order(own_, side_), Work(side_); }),
              HasSubstr("cuda.stream() does not wait for it"));
  EXPECT_EQ(CallOn(own_, [&] { Order(own_, side_), Work(side_), Order(side_, own_); }), "");
  EXPECT_EQ(CallOn(own_, [&] { cudaDeviceSynchronize(), Work(nullptr), cudaDeviceSynchronize(); }),
            "");
}

TEST_F(Streams, TheDefaultOneWaitsForBlockingOnes) {
  cudaStream_t blocking = nullptr;
  cudaStreamCreate(&blocking);
  EXPECT_EQ(CallOn(nullptr, [&] { Work(nullptr), Work(blocking), Work(cudaStreamLegacy); }), "");
  EXPECT_THAT(CallOn(nullptr, [&] { Work(side_); }), HasSubstr("does not wait for the inputs"));
}

TEST_F(Streams, TwoThatNoEventOrdersRace) {
  EXPECT_THAT(
      CallOn(own_, [&] { Order(own_, side_), Work(own_), Work(side_), Order(side_, own_); }),
      HasSubstr("the two are on different streams"));
  const DeviceArray<int> scratch(1);
  const auto clear_and_use = [&](cudaStream_t stream) {
    cudaMemsetAsync(scratch.data(), 0, sizeof(int), stream);
    Increment<<<1, 1, 0, own_>>>(scratch.data());
  };
  EXPECT_EQ(CallOn(own_, [&] { clear_and_use(own_); }), "");
  EXPECT_THAT(CallOn(own_, [&] { clear_and_use(nullptr); }), HasSubstr("a memset at"));
}

TEST_F(Streams, DeviceCodeCannotReachTheHostsMemory) {
  std::vector<int> far(1 << 20);
  EXPECT_THAT(CallOn(own_, [&] { Increment<<<1, 1, 0, own_>>>(&far[1 << 19]); }),
              HasSubstr("outside all memory that a GPU could reach"));
  EXPECT_THAT(CallOn(own_, [&] { Increment<<<1, 1, 0, own_>>>(nullptr); }),
              HasSubstr("null pointer"));
  const auto on_heap = [] {
    int* value = new int[1 + threadIdx.x];
    *static_cast<volatile int*>(value) = 1;
    delete[] value;
  };
  EXPECT_EQ(CallOn(own_, [&] { RunBody<<<1, 2, 0, own_>>>(on_heap); }), "");
}

}  // namespace
}  // namespace assay::test
