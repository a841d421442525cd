// The intrinsics, cooperative groups, CUB and WMMA.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_fp8.h>
#include <mma.h>

#include <array>
#include <cub/block/block_scan.cuh>

#include "tests/sim/fixture.cuh"

namespace assay::test {
namespace {

namespace cg = cooperative_groups;
namespace wmma = nvcuda::wmma;

using Libraries = SimTest;
INSTANTIATE_TEST_SUITE_P(Sim, Libraries, Schedules());

TEST(SimHalves, EachOperationRoundsToTheType) {
  EXPECT_EQ(__half2float(__float2half(2048) + __float2half(1)), 2048);
  EXPECT_EQ(__bfloat162float(__hadd(__float2bfloat16(256), __float2bfloat16(3))), 260);
  EXPECT_EQ(__half_as_ushort(__float2half(-2)), 0xC000);
  const __half2 pair = __floats2half2_rn(3, 70000);
  EXPECT_EQ(__low2float(__hfma2(pair, pair, pair)), 12);
  EXPECT_EQ(__high2float(pair), INFINITY);
}

TEST(SimHalves, ConversionsRoundAsTheirNamesSay) {
  EXPECT_THAT((std::array<float, 4>{__float2half_rz(-2051), __float2half_rd(-2049),
                                    __float2half_ru(2049), __float2half_rz(1e6)}),
              ElementsAre(-2050, -2050, 2050, 65504));
  EXPECT_EQ(__half_as_ushort(__float2half_rd(-1e-10F)), 0x8001);
  EXPECT_EQ(__half2short_rn(__float2half(40000)), 32767);
  EXPECT_EQ(__hgt2_mask(half2(1, 3), half2(2, 2)), 0xFFFF0000);
  EXPECT_EQ(static_cast<float>(__nv_fp8_e4m3(1000.0F)), 448);
  EXPECT_EQ(__nv_cvt_float_to_fp8(465, __NV_NOSAT, __NV_E4M3), 0x7F);
  EXPECT_EQ(__nv_cvt_float_to_fp8(-61440, __NV_NOSAT, __NV_E5M2), 0xFC);
  EXPECT_EQ(__fadd_ru(1, 0x1p-30F), 1 + 0x1p-23F);
}

TEST(SimIntegers, WorkOnThePartsOfAWord) {
  EXPECT_EQ(__dp4a(0x01FF0203, 0x04050607, 10), 10 + 4 - 5 + 12 + 21);
  EXPECT_EQ(__byte_perm(0x33221100, 0x77665544, 0x0734), 0x00773344);
  EXPECT_EQ(__vsubss4(0x80017F05, 0x0102FF03), 0x80FF7F02);
  EXPECT_EQ(__vcmpne4(0x01020304, 0x01000300), 0x00FF00FF);
  EXPECT_EQ(__funnelshift_l(0x80000000, 1, 33), 3);
  EXPECT_EQ(__brev(6), 0x60000000);
  EXPECT_EQ(__mul24(0xFFFFFF, 5), -5);
}

TEST_P(Libraries, TilesReduceAndScanTheirOwnThreads) {
  std::array<std::array<int, 5>, 64> got = {};
  EXPECT_EQ(Run(1, {16, 4},
                [&] {
                  const cg::thread_block block = cg::this_thread_block();
                  const cg::thread_block_tile<8> tile = cg::tiled_partition<8>(block);
                  const int self = block.thread_rank();
                  got[self] = {cg::reduce(tile, self, cg::plus<int>()), cg::exclusive_scan(tile, 2),
                               static_cast<int>(tile.meta_group_rank()),
                               static_cast<int>(tile.ballot(self % 8 < 3)), 0};
                  if (self % 3 == 0)
                    got[self][4] = cg::reduce(cg::coalesced_threads(), 1, cg::plus<int>());
                  cg::sync(block);
                }),
            "");
  EXPECT_THAT(got[42], ElementsAre(348, 4, 5, 7, 11));
}

__global__ void Rotate(int* values) {
  __shared__ int own;
  if (threadIdx.x == 0) own = values[blockIdx.x] = blockIdx.x + 1;
  cg::this_grid().sync();
  if (threadIdx.x == 33)
    values[gridDim.x + blockIdx.x] = 10 * own + values[(blockIdx.x + 1) % gridDim.x];
}

TEST_P(Libraries, AGridBarrierKeepsEachBlocksSharedMemory) {
  const DeviceArray<int> values(6);
  int* data = values.data();
  void* arguments[] = {&data};
  EXPECT_EQ(Call([&] { cudaLaunchCooperativeKernel((void*)Rotate, 3, 64, arguments); }, GetParam()),
            "");
  EXPECT_THAT((std::array{values[3], values[4], values[5]}), ElementsAre(12, 23, 31));
  EXPECT_THAT(Call([&] { Rotate<<<3, 64>>>(data); }),
              HasSubstr("needs cudaLaunchCooperativeKernel"));
}

TEST_P(Libraries, CubLoadsReducesScansAndStores) {
  using Load = cub::BlockLoad<int, 40, 2, cub::BLOCK_LOAD_TRANSPOSE>;
  using Reduce = cub::BlockReduce<int, 40>;
  using Scan = cub::BlockScan<int, 40>;
  const DeviceArray<int> values(75);
  for (int i = 0; i < 75; ++i) values[i] = i;
  std::array<std::array<int, 3>, 40> got = {};
  EXPECT_EQ(Run(1, 40,
                [&] {
                  __shared__ union {
                    Load::TempStorage load;
                    Reduce::TempStorage reduce;
                    Scan::TempStorage scan;
                  } storage;
                  int items[2];
                  Load(storage.load).Load(values.data(), items, 75, 0);
                  got[threadIdx.x][0] = Reduce(storage.reduce).Reduce(items[0], cub::Max(), 35);
                  __syncthreads();
                  Scan(storage.scan).ExclusiveSum(items, items, got[threadIdx.x][1]);
                  __syncthreads();
                  auto prefix = [](int total) { return 100 * total; };
                  Scan(storage.scan).InclusiveSum(1, got[threadIdx.x][2], prefix);
                  cub::BlockStore<int, 40, 2>().Store(values.data(), items, 75);
                }),
            "");
  EXPECT_THAT(got[0], ElementsAre(68, 74 * 75 / 2, 4001));
  EXPECT_EQ(got[39][2], 4040);
  EXPECT_EQ(values[74], 73 * 74 / 2);
}

TEST(SimLibraries, CubsStorageNeedsABarrierBeforeItIsUsedAgain) {
  const auto twice = [] {
    __shared__ cub::BlockReduce<int, 64>::TempStorage storage;
    for (int i = 0; i < 2; ++i) cub::BlockReduce<int, 64>(storage).Sum(i);
  };
  EXPECT_THAT(RunTwice(1, 64, twice), AllOf(HasSubstr("a race on"), HasSubstr(AtLine(-2))));
}

// c = a · bᵀ + 1, for a[kM,16] and b[kN,16].
template <int kM, int kN>
__global__ void Product(const half* a, const half* b, float* c) {
  wmma::fragment<wmma::matrix_a, kM, kN, 16, half, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, kM, kN, 16, half, wmma::col_major> right;
  wmma::fragment<wmma::accumulator, kM, kN, 16, float> sums;
  wmma::fill_fragment(sums, 1);
  wmma::load_matrix_sync(left, a, 16);
  wmma::load_matrix_sync(right, b, 16);
  wmma::mma_sync(sums, left, right, sums);
  wmma::store_matrix_sync(c, sums, kN, wmma::mem_row_major);
}

TEST_P(Libraries, WmmaMultipliesEachShapeAndTruncatesAsATensorCore) {
  const DeviceArray<half> a(32 * 16);
  const DeviceArray<float> c(256);
  for (int i = 0; i < 32 * 16; ++i) a[i] = i * i % 11 - 5;
  for (const auto& [kernel, columns] :
       {std::pair{&Product<16, 16>, 16}, std::pair{&Product<32, 8>, 8},
        std::pair{&Product<8, 32>, 32}}) {
    const auto launch = kernel;
    EXPECT_EQ(Call([&] { launch<<<1, 32>>>(a.data(), a.data(), c.data()); }, GetParam()), "");
    for (int i = 0; i < 256; ++i) {
      float sum = 1;
      for (int k = 0; k < 16; ++k)
        sum += float(a[i / columns * 16 + k]) * float(a[i % columns * 16 + k]);
      ASSERT_EQ(c[i], sum) << i;
    }
  }
  // 1 + 0.77 of a last place would round up.
  a.Clear();
  a[0] = 0x1.cp-13;
  a[16] = 0x1.cp-12;
  EXPECT_EQ(Call([&] { Product<16, 16><<<1, 32>>>(a.data(), a.data(), c.data()); }), "");
  EXPECT_EQ(c[1], 1);
  EXPECT_THAT(Call([&] { Product<16, 16><<<1, 32>>>(&a[1], a.data(), c.data()); }),
              HasSubstr("16-byte alignment"));
}

}  // namespace
}  // namespace assay::test
