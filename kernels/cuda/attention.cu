// Attention with an online softmax, so the scores never reach memory.
//
// A block takes up to 16 queries of one head, 4 to a warp, and up to 128 columns of the result. It
// walks the keys 32 at a time. A lane first scores one key against its warp's queries, and then
// adds the weighted values to its own columns. A wholly masked query gives zeros.
#include <algorithm>

#include "kernels/cuda/common.cuh"

namespace assay::cuda_backend {
namespace {

constexpr int kWarpQueries = 4;
constexpr int kMaxWarps = 4;
constexpr int kLaneColumns = 4;
constexpr int kColumns = kLaneColumns * kWarp;
constexpr int kDepthStep = 64;

struct Tiles {
  float queries[kMaxWarps * kWarpQueries][kDepthStep];
  float keys[kWarp][kDepthStep + 1];  // Each lane reads its own row, from its own bank.
  float values[kWarp][kColumns];
  float weights[kMaxWarps * kWarpQueries][kWarp];
};

// A tensor of rank 4 as [batch, head, row, column].
template <class T>
struct Heads {
  __device__ T* RowAt(int64_t batch, int64_t head, int64_t row) const {
    return data + batch * strides[0] + head * strides[1] + row * strides[2];
  }

  T* data;
  int64_t strides[4];
};

template <class T>
struct Problem {
  Heads<const T> q, k, v, bias;
  Heads<T> y;
  float* lse;
  int heads;
  int heads_per_key;
  int queries;
  int keys;
  int depth;
  int columns;
  int64_t column_blocks;
  int64_t lead;  // Query i sees the keys up to i + lead.
  float scale;
};

// The block copies rows × columns elements, whose rows are `stride` apart, to a tile.
template <class T, int kWidth>
__device__ void Stage(float (*tile)[kWidth], const T* from, int64_t stride, int rows, int columns) {
  const int packs = CeilDiv(columns, kPack<T>);
  for (int i = threadIdx.x; i < rows * packs; i += blockDim.x) {
    const int row = i / packs;
    const int column = i % packs * kPack<T>;
    const Floats<T> pack = Load(from + row * stride + column, columns - column);
#pragma unroll
    for (int j = 0; j < kPack<T>; ++j) tile[row][column + j] = pack[j];
  }
}

// One lane's part of one query's softmax so far. Weights are relative to `top`.
struct Running {
  // Takes the score of this lane's key and returns its weight. The whole warp must call it.
  __device__ float Weigh(float score) {
    const float new_top = fmaxf(top, ReduceLanes<MaxNumber>(score));
    const float base = new_top == -INFINITY ? 0 : new_top;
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

template <class T>
__global__ void __launch_bounds__(kMaxWarps* kWarp, 4) AttentionKernel(Problem<T> p) {
  Tiles& tiles = *DynamicShared<Tiles>();
  const int lane = static_cast<int>(threadIdx.x) % kWarp;
  const int mine = static_cast<int>(threadIdx.x) / kWarp * kWarpQueries;
  const int step = static_cast<int>(blockDim.x) / kWarp * kWarpQueries;
  int64_t batch = blockIdx.x;
  const int first_column = static_cast<int>(Peel(batch, p.column_blocks)) * kColumns;
  const int first_query = static_cast<int>(Peel(batch, CeilDiv(p.queries, step))) * step;
  const auto head = static_cast<int>(Peel(batch, p.heads));
  const int key_head = head / p.heads_per_key;
  const int queries = min(step, p.queries - first_query);
  const int my_queries = queries - mine;
  const int columns = min(kColumns, p.columns - first_column);
  // How many keys one of this block's queries sees.
  const auto seen_by = [&](int query) {
    const int64_t end = first_query + query + p.lead + 1;
    return end < 0 ? 0 : end < p.keys ? static_cast<int>(end) : p.keys;
  };

  Running running[kWarpQueries];
  for (int first_key = 0; first_key < seen_by(queries - 1); first_key += kWarp) {
    const int keys = min(kWarp, seen_by(queries - 1) - first_key);
    if (first_key > 0) __syncthreads();
    Stage(tiles.values, p.v.RowAt(batch, key_head, first_key) + first_column, p.v.strides[2], keys,
          columns);

    float scores[kWarpQueries] = {};
    int first = 0;
    do {
      const int depth = min(kDepthStep, p.depth - first);
      if (first > 0) __syncthreads();
      if (first_key == 0 || p.depth > kDepthStep) {
        Stage(tiles.queries, p.q.RowAt(batch, head, first_query) + first, p.q.strides[2], queries,
              depth);
      }
      Stage(tiles.keys, p.k.RowAt(batch, key_head, first_key) + first, p.k.strides[2], keys, depth);
      __syncthreads();
      // Rows past the last query hold garbage, and their scores are not used.
      for (int d = 0; d < depth && lane < keys; ++d) {
#pragma unroll
        for (int i = 0; i < kWarpQueries; ++i) {
          scores[i] += tiles.queries[mine + i][d] * tiles.keys[lane][d];
        }
      }
      first += kDepthStep;
    } while (first < p.depth);

#pragma unroll
    for (int i = 0; i < kWarpQueries; ++i) {
      if (i >= my_queries) break;
      const int key = first_key + lane;
      float score = key < seen_by(mine + i) ? scores[i] * p.scale : -INFINITY;
      if (p.bias.data != nullptr && key < seen_by(mine + i)) {
        const T* biases = p.bias.RowAt(batch, head, first_query + mine + i);
        score += static_cast<float>(biases[key * p.bias.strides[3]]);
      }
      tiles.weights[mine + i][lane] = running[i].Weigh(score);
    }
    __syncwarp();

    // Keys that a query does not see are left out, since a weight of zero would pass a NaN on.
#pragma unroll
    for (int i = 0; i < kWarpQueries; ++i) {
      const int seen = i < my_queries && lane < columns ? seen_by(mine + i) - first_key : 0;
      for (int key = 0; key < min(keys, seen); ++key) {
#pragma unroll
        for (int c = 0; c < kLaneColumns; ++c) {
          if (c * kWarp >= columns) break;
          running[i].sums[c] += tiles.weights[mine + i][key] * tiles.values[key][c * kWarp + lane];
        }
      }
    }
  }

#pragma unroll
  for (int i = 0; i < kWarpQueries; ++i) {
    if (i >= my_queries) break;
    const int query = first_query + mine + i;
    const float total = ReduceLanes<Sum>(running[i].total);
    T* y = p.y.RowAt(batch, head, query) + first_column;
#pragma unroll
    for (int c = 0; c < kLaneColumns; ++c) {
      if (c * kWarp + lane >= columns) break;
      y[c * kWarp + lane] = static_cast<T>(total == 0 ? 0 : running[i].sums[c] / total);
    }
    if (p.lse != nullptr && lane == 0 && first_column == 0) {
      p.lse[(batch * p.heads + head) * p.queries + query] = running[i].top + logf(total);
    }
  }
}

// An axis of size 1 gets the stride 0, which broadcasts it.
template <class View>
auto HeadsOf(const View& view, bool heads_inside) {
  Heads<std::remove_pointer_t<decltype(view.data())>> heads = {view.data(), {}};
  for (int i = 0; i < 4; ++i) heads.strides[i] = view.dim(i) == 1 ? 0 : view.stride(i);
  if (heads_inside) std::swap(heads.strides[1], heads.strides[2]);
  return heads;
}

template <class T>
Status Run(Cuda& cuda, const Attention& op, In<T> q, In<T> k, In<T> v, std::optional<In<T>> bias,
           Out<T> y, std::optional<Out<float>> lse) {
  if (y.rows() == 0) return Ok();
  if (std::max({q.dim(1), q.dim(2), q.dim(3), v.dim(1), v.dim(2), v.dim(3)}) > kMaxAxis) {
    return AxisTooLong();
  }
  const int head_axis = op.heads_inside ? 2 : 1;
  Problem<T> p = {};
  p.q = HeadsOf(q, op.heads_inside);
  p.k = HeadsOf(k, op.heads_inside);
  p.v = HeadsOf(v, op.heads_inside);
  if (bias) p.bias = HeadsOf(*bias, false);
  p.y = HeadsOf(y, op.heads_inside);
  p.lse = DataOrNull(lse);
  p.heads = static_cast<int>(q.dim(head_axis));
  p.heads_per_key = static_cast<int>(p.heads / k.dim(head_axis));
  p.queries = static_cast<int>(q.dim(3 - head_axis));
  p.keys = static_cast<int>(k.dim(3 - head_axis));
  p.depth = static_cast<int>(q.dim(3));
  p.columns = static_cast<int>(v.dim(3));
  p.column_blocks = std::max(1, CeilDiv(p.columns, kColumns));
  p.lead = !op.causal ? p.keys : op.align_end ? p.keys - p.queries : 0;
  p.scale = op.Scale(p.depth);

  const int warps = std::min(kMaxWarps, CeilDiv(p.queries, kWarpQueries));
  const int64_t blocks =
      q.dim(0) * p.heads * CeilDiv(p.queries, warps * kWarpQueries) * p.column_blocks;
  return LaunchBlocks(AttentionKernel<T>, cuda, blocks, warps * kWarp, sizeof(Tiles), p);
}

}  // namespace

void AddAttention(Registry& registry) {
  AddForEachType(registry, [](auto type) { return Run<decltype(type)>; });
}

}  // namespace assay::cuda_backend
