// Batched matrix products whose operands need not exist in memory. A Problem has
//
//   Left(batch, row) and Right(batch, column), each giving a line: a function of the depth;
//   Write(batch, row, column, sum).
//
// Each sum runs in one thread, in order of depth.
#ifndef ASSAY_KERNELS_CUDA_PRODUCT_CUH_
#define ASSAY_KERNELS_CUDA_PRODUCT_CUH_

#include "kernels/cuda/common.cuh"

namespace assay::cuda_backend {

struct ProductShape {
  int64_t batches;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  // Whether an operand's neighbours in memory lie along the depth.
  bool left_along_depth;
  bool right_along_depth;
};

template <class T>
struct StridedLine {
  __device__ float operator()(int k) const { return static_cast<float>(start[k * stride]); }

  const T* start;
  int64_t stride;
};

constexpr int kTile = 64;
constexpr int kTileDepth = 16;
constexpr int kPatch = 4;  // A thread has kPatch × kPatch sums, and loads kPatch of each operand.
constexpr int kTileThreads = kTile * kTile / (kPatch * kPatch);
// The padding spreads a line over the banks, and keeps the rows aligned.
using Tile = float[kTileDepth][kTile + kPatch];

// Moves one thread's part of an operand to shared memory by way of registers, so that the loads for
// the next step overlap the arithmetic of this one.
template <class Line>
class TileLoader {
 public:
  template <class MakeLine>
  __device__ TileLoader(bool along_depth, int64_t first, int64_t count, const MakeLine& make_line)
      : position_(along_depth ? threadIdx.x / kPatch : threadIdx.x % kTile),
        offset_((along_depth ? threadIdx.x % kPatch : threadIdx.x / kTile) * kPatch),
        inside_(first + position_ < count),
        line_(make_line(inside_ ? first + position_ : first)) {}

  __device__ void Fetch(int k, int depth) {
#pragma unroll
    for (int i = 0; i < kPatch; ++i) {
      values_[i] = inside_ && k + offset_ + i < depth ? line_(k + offset_ + i) : 0;
    }
  }

  __device__ void Put(Tile& tile) const {
#pragma unroll
    for (int i = 0; i < kPatch; ++i) tile[offset_ + i][position_] = values_[i];
  }

 private:
  int position_;
  int offset_;
  bool inside_;
  Line line_;
  float values_[kPatch];
};

template <class Problem>
__global__ void __launch_bounds__(kTileThreads) TiledProduct(ProductShape shape, Problem problem) {
  extern __shared__ uint4 memory[];
  Tile& left_tile = reinterpret_cast<Tile*>(memory)[0];
  Tile& right_tile = reinterpret_cast<Tile*>(memory)[1];
  int64_t batch = blockIdx.x;
  const int64_t first_column = Peel(batch, CeilDiv(shape.columns, kTile)) * kTile;
  const int64_t first_row = Peel(batch, CeilDiv(shape.rows, kTile)) * kTile;
  const auto depth = static_cast<int>(shape.depth);
  const int row = static_cast<int>(threadIdx.x) / (kTile / kPatch) * kPatch;
  const int column = static_cast<int>(threadIdx.x) % (kTile / kPatch) * kPatch;
  const bool has_sums = first_row + row < shape.rows && first_column + column < shape.columns;

  TileLoader<decltype(problem.Left(0, 0))> left(shape.left_along_depth, first_row, shape.rows,
                                                [&](int64_t i) { return problem.Left(batch, i); });
  TileLoader<decltype(problem.Right(0, 0))> right(
      shape.right_along_depth, first_column, shape.columns,
      [&](int64_t i) { return problem.Right(batch, i); });
  float sums[kPatch][kPatch] = {};
  // The first step only fetches.
  for (int next = 0;; next += kTileDepth) {
    left.Fetch(next, depth);
    right.Fetch(next, depth);
    if (next > 0 && has_sums) {
#pragma unroll
      for (int k = 0; k < kTileDepth; ++k) {
        const Floats<float> a = Widen<float>(*reinterpret_cast<uint4*>(&left_tile[k][row]));
        const Floats<float> b = Widen<float>(*reinterpret_cast<uint4*>(&right_tile[k][column]));
#pragma unroll
        for (int i = 0; i < kPatch; ++i) {
#pragma unroll
          for (int j = 0; j < kPatch; ++j) sums[i][j] += a[i] * b[j];
        }
      }
    }
    if (next >= depth) break;
    if (next > 0) __syncthreads();
    left.Put(left_tile);
    right.Put(right_tile);
    __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < kPatch; ++i) {
#pragma unroll
    for (int j = 0; j < kPatch; ++j) {
      if (first_row + row + i < shape.rows && first_column + column + j < shape.columns) {
        problem.Write(batch, first_row + row + i, first_column + column + j, sums[i][j]);
      }
    }
  }
}

// A thread for each sum, for results that would leave a tile almost empty.
template <class Problem>
__global__ void DirectProduct(ProductShape shape, Problem problem) {
  int64_t batch = ThreadId();
  const int64_t column = Peel(batch, shape.columns);
  const int64_t row = Peel(batch, shape.rows);
  if (batch >= shape.batches) return;
  const auto left = problem.Left(batch, row);
  const auto right = problem.Right(batch, column);
  float sum = 0;
  for (int k = 0; k < shape.depth; ++k) sum += left(k) * right(k);
  problem.Write(batch, row, column, sum);
}

template <class Problem>
Status LaunchProduct(const Cuda& cuda, const ProductShape& shape, const Problem& problem) {
  if (shape.depth > kMaxAxis) return AxisTooLong();
  const int64_t sums = shape.batches * shape.rows * shape.columns;
  const int64_t tiles = shape.batches * CeilDiv(shape.rows, kTile) * CeilDiv(shape.columns, kTile);
  if (sums <= tiles * kTileThreads) {
    return LaunchThreads(DirectProduct<Problem>, cuda, sums, shape, problem);
  }
  return LaunchBlocks(TiledProduct<Problem>, cuda, tiles, kTileThreads, 2 * sizeof(Tile), shape,
                      problem);
}

}  // namespace assay::cuda_backend

#endif  // ASSAY_KERNELS_CUDA_PRODUCT_CUH_
