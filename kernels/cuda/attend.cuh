// The frame of the attention kernels: an online softmax, so the scores never reach memory.
//
// A block takes up to 16 queries that share their keys, 4 to a warp, and up to 128 columns of the
// result. It walks the keys 32 at a time. A lane first scores one key against its warp's queries,
// and then adds the weighted values to its own columns.
#ifndef ASSAY_KERNELS_CUDA_ATTEND_CUH_
#define ASSAY_KERNELS_CUDA_ATTEND_CUH_

#include "kernels/cuda/common.cuh"

namespace assay::cuda_backend {

constexpr int kWarpQueries = 4;
constexpr int kMaxWarps = 4;
constexpr int kLaneColumns = 4;
constexpr int kColumns = kLaneColumns * kWarp;
constexpr int kDepthStep = 64;

// The dynamic shared memory of a kernel that calls Attend.
struct Tiles {
  float queries[kMaxWarps * kWarpQueries][kDepthStep];
  float keys[kWarp][kDepthStep + 1];  // Each lane reads its own row, from its own bank.
  float values[kWarp][kColumns];
  float weights[kMaxWarps * kWarpQueries][kWarp];
};

struct KeyRange {
  int begin;
  int end;
};

// The number nearest to `index` from 0 to `most`.
__device__ inline int ClampIndex(int64_t index, int most) {
  return index < 0 ? 0 : index < most ? static_cast<int>(index) : most;
}

// The block copies rows × columns elements to a tile. Row i starts at start_of(i).
template <int kWidth, class StartOf>
__device__ void Stage(float (*tile)[kWidth], int rows, int columns, const StartOf& start_of) {
  using T = std::decay_t<decltype(*start_of(0))>;
  const int packs = CeilDiv(columns, kPack<T>);
  for (int i = threadIdx.x; i < rows * packs; i += blockDim.x) {
    const int row = i / packs;
    const int column = i % packs * kPack<T>;
    const Floats<T> pack = Load(start_of(row) + column, columns - column);
#pragma unroll
    for (int j = 0; j < kPack<T>; ++j) tile[row][column + j] = pack[j];
  }
}

// What weights are relative to, when the largest score is `top`.
__device__ inline float BaseOf(float top) { return top == -INFINITY ? 0 : top; }

// One lane's part of one query's softmax so far. Weights are relative to `top`.
struct Running {
  // Takes the score of this lane's key and returns its weight. The whole warp must call it.
  __device__ float Weigh(float score) {
    const float new_top = fmaxf(top, ReduceLanes<MaxNumber>(score));
    const float base = BaseOf(new_top);
    const float shrink = ExpOfGap(top - base);
    const float weight = ExpOfGap(score - base);
    top = new_top;
    total = total * shrink + weight;
#pragma unroll
    for (int c = 0; c < kLaneColumns; ++c) sums[c] *= shrink;
    return weight;
  }

  float top = -INFINITY;
  float total = 0;  // Of the weights of this lane's keys.
  float sums[kLaneColumns] = {};
};

// Attends to the keys in `walked`. The whole block must call it. `work` is its share, and has:
//
//   queries, depth, columns           how many of each there are
//   Query(i), Key(j), Value(j)        where each starts; for a value, this block's columns of it
//   Seen(i)                           the KeyRange that query i sees
//   Score(i, j, product)              the score, given the product of the query and the key
//   Write(i, column, top, total, sum) takes the largest score, the sum of the weights and the
//                                     weighted sum of a column. It gets column 0 even without any.
template <class Work>
__device__ void Attend(const Work& work, KeyRange walked) {
  extern __shared__ uint4 memory[];
  Tiles& tiles = *reinterpret_cast<Tiles*>(memory);
  const int lane = static_cast<int>(threadIdx.x) % kWarp;
  const int mine = static_cast<int>(threadIdx.x) / kWarp * kWarpQueries;
  const int my_queries = work.queries - mine;

  Running running[kWarpQueries];
  KeyRange seen[kWarpQueries];
#pragma unroll
  for (int i = 0; i < kWarpQueries; ++i)
    seen[i] = i < my_queries ? work.Seen(mine + i) : KeyRange{};

  for (int first_key = walked.begin; first_key < walked.end; first_key += kWarp) {
    const int keys = min(kWarp, walked.end - first_key);
    if (first_key > walked.begin) __syncthreads();
    Stage(tiles.values, keys, work.columns, [&](int j) { return work.Value(first_key + j); });

    float scores[kWarpQueries] = {};
    int first = 0;
    do {
      const int depth = min(kDepthStep, work.depth - first);
      if (first > 0) __syncthreads();
      if (first_key == walked.begin || work.depth > kDepthStep) {
        Stage(tiles.queries, work.queries, depth, [&](int i) { return work.Query(i) + first; });
      }
      Stage(tiles.keys, keys, depth, [&](int j) { return work.Key(first_key + j) + first; });
      __syncthreads();
      // Rows past the last query hold garbage, and their scores are not used.
      for (int d = 0; d < (lane < keys && my_queries > 0 ? depth : 0); ++d) {
#pragma unroll
        for (int i = 0; i < kWarpQueries; ++i) {
          scores[i] += tiles.queries[mine + i][d] * tiles.keys[lane][d];
        }
      }
      first += kDepthStep;
    } while (first < work.depth);
    if (my_queries <= 0) continue;

#pragma unroll
    for (int i = 0; i < kWarpQueries; ++i) {
      if (i >= my_queries) break;
      const int key = first_key + lane;
      const bool sees = lane < keys && key >= seen[i].begin && key < seen[i].end;
      tiles.weights[mine + i][lane] =
          running[i].Weigh(sees ? work.Score(mine + i, key, scores[i]) : -INFINITY);
    }
    __syncwarp();

    // Keys that a query does not see are left out, since a weight of zero would pass a NaN on.
#pragma unroll
    for (int i = 0; i < kWarpQueries; ++i) {
      const int end = lane < work.columns ? min(keys, seen[i].end - first_key) : 0;
      for (int key = max(0, seen[i].begin - first_key); key < end; ++key) {
#pragma unroll
        for (int c = 0; c < kLaneColumns; ++c) {
          if (c * kWarp >= work.columns) break;
          running[i].sums[c] += tiles.weights[mine + i][key] * tiles.values[key][c * kWarp + lane];
        }
      }
    }
  }

#pragma unroll
  for (int i = 0; i < kWarpQueries; ++i) {
    if (i >= my_queries) break;
    const float total = ReduceLanes<Sum>(running[i].total);
#pragma unroll
    for (int c = 0; c < kLaneColumns; ++c) {
      if (c * kWarp + lane >= max(work.columns, 1)) break;
      work.Write(mine + i, c * kWarp + lane, running[i].top, total, running[i].sums[c]);
    }
  }
}

}  // namespace assay::cuda_backend

#endif  // ASSAY_KERNELS_CUDA_ATTEND_CUH_
