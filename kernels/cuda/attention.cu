// Attention over dense tensors. A block's queries are of one head. A wholly masked query gives
// zeros.
#include <algorithm>

#include "kernels/cuda/attend.cuh"

namespace assay::cuda_backend {
namespace {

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

// One block's share, as Attend takes it.
template <class T>
struct HeadWork {
  __device__ explicit HeadWork(const Problem<T>& problem) : p(problem), depth(p.depth) {
    const int step = static_cast<int>(blockDim.x) / kWarp * kWarpQueries;
    batch = blockIdx.x;
    first_column = static_cast<int>(Peel(batch, p.column_blocks)) * kColumns;
    first_query = static_cast<int>(Peel(batch, CeilDiv(p.queries, step))) * step;
    head = static_cast<int>(Peel(batch, p.heads));
    key_head = head / p.heads_per_key;
    queries = min(step, p.queries - first_query);
    columns = min(kColumns, p.columns - first_column);
  }

  __device__ const T* Query(int i) const { return p.q.RowAt(batch, head, first_query + i); }
  __device__ const T* Key(int j) const { return p.k.RowAt(batch, key_head, j); }
  __device__ const T* Value(int j) const { return p.v.RowAt(batch, key_head, j) + first_column; }
  __device__ KeyRange Seen(int i) const {
    return {0, ClampIndex(first_query + i + p.lead + 1, p.keys)};
  }

  __device__ float Score(int i, int j, float product) const {
    if (p.bias.data == nullptr) return product * p.scale;
    const T* biases = p.bias.RowAt(batch, head, first_query + i);
    return product * p.scale + static_cast<float>(biases[j * p.bias.strides[3]]);
  }

  __device__ void Write(int i, int column, float top, float total, float sum) const {
    const int query = first_query + i;
    T* y = p.y.RowAt(batch, head, query) + first_column;
    if (column < columns) y[column] = static_cast<T>(total == 0 ? 0 : sum / total);
    if (p.lse != nullptr && first_column + column == 0) {
      p.lse[(batch * p.heads + head) * p.queries + query] = top + logf(total);
    }
  }

  const Problem<T>& p;
  int depth;
  int queries;
  int columns;
  int64_t batch;
  int head;
  int key_head;
  int first_query;
  int first_column;
};

template <class T>
__global__ void __launch_bounds__(kMaxWarps* kWarp, 4) AttentionKernel(Problem<T> p) {
  const HeadWork<T> work(p);
  Attend(work, work.Seen(work.queries - 1));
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
