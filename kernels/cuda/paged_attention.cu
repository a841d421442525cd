// Attention over a paged cache.
//
// A block's queries are those of one sequence that share a key head, token after token, so a decode
// step reads each key once for the whole group. Where that makes too few blocks to fill a GPU, the
// keys are cut into parts too, and a second kernel merges the parts in order.
#include <algorithm>

#include "kernels/cuda/attend.cuh"

namespace assay::cuda_backend {
namespace {

// Warps without a query still help to load the keys, which is most of a decode step.
constexpr int kBlockQueries = kMaxWarps * kWarpQueries;
// Several for each multiprocessor of a large GPU. It is fixed, so that all GPUs sum in one order.
constexpr int64_t kEnoughBlocks = 1024;
// A shorter part would not repay writing and merging its sums.
constexpr int64_t kLeastPartKeys = 256;

template <class Stored>
struct Cache {
  const Stored* data;
  int64_t page_stride;
  int64_t slot_stride;
  int64_t head_stride;
};

// An optional scale, with one element or one for each key head.
struct HeadScales {
  __device__ float Of(int key_head) const { return data == nullptr ? 1 : data[key_head * stride]; }

  const float* data;
  int stride;
};

// What each part of the keys leaves for each row of y: the weighted sums, then the largest score
// and the sum of the weights.
struct Parts {
  __device__ float* At(int part, int64_t row) const {
    return data + (row * count + part) * (columns + int64_t{2});
  }

  float* data;  // Null if there is only one part.
  int count;
  int columns;
};

// The last step, which adds the sink and divides. A row is one head of one token.
template <class T>
struct Results {
  __device__ void Write(int64_t row, int column, float top, float total, float sum) const {
    int64_t token = row;
    const auto head = static_cast<int>(Peel(token, heads));
    const float sink = sinks == nullptr ? -INFINITY : sinks[head];
    const float base = BaseOf(fmaxf(top, sink));
    const float shrink = ExpOfGap(top - base);
    total = total * shrink + ExpOfGap(sink - base);
    if (column < columns) {
      const float mean = total == 0 ? 0 : sum * shrink / total;
      y[row * columns + column] = static_cast<T>(mean * v_scale.Of(head / group));
    }
    if (lse != nullptr && column == 0) lse[row] = (base + logf(total)) * lse_unit;
  }

  T* y;
  float* lse;
  const float* sinks;
  HeadScales v_scale;
  int heads;
  int group;  // The heads that share a key head.
  int columns;
  float lse_unit;
};

// Where each sequence's queries and keys are.
struct Sequences {
  // The host cannot see the offsets. So a sequence gets the tiles from this one up to that of the
  // next, which are enough for its queries and at most one too many.
  __device__ int64_t FirstTile(int64_t sequence, int group) const {
    return int64_t{q_offsets[sequence]} * group / kBlockQueries + sequence;
  }

  __device__ int64_t OwnerOf(int64_t tile, int group) const {
    int64_t low = 0;
    for (int64_t high = count; high - low > 1;) {
      const int64_t middle = (low + high) / 2;
      if (FirstTile(middle, group) <= tile) {
        low = middle;
      } else {
        high = middle;
      }
    }
    return low;
  }

  const int32_t* page_table;
  const int32_t* kv_lengths;
  const int32_t* q_offsets;
  int64_t count;
  int64_t table_width;
  int page;
};

template <class T, class Stored>
struct Problem {
  const T* q;
  Cache<Stored> k, v;
  HeadScales k_scale;
  Sequences sequences;
  Parts parts;
  Results<T> out;
  int key_heads;
  int depth;
  int column_blocks;
  int64_t left;   // A query sees this many keys before its own position,
  int64_t right;  // and this many after it.
  float scale;
  float softcap;
};

// One block's share, as Attend takes it. It may have no queries.
template <class T, class Stored>
struct PagedWork {
  __device__ explicit PagedWork(const Problem<T, Stored>& problem) : p(problem), depth(p.depth) {
    const Sequences& all = p.sequences;
    int64_t tile = blockIdx.x;
    first_column = static_cast<int>(Peel(tile, p.column_blocks)) * kColumns;
    key_head = static_cast<int>(Peel(tile, p.key_heads));
    part = static_cast<int>(Peel(tile, p.parts.count));
    const int64_t sequence = all.OwnerOf(tile, p.out.group);
    const int64_t end_token = all.q_offsets[sequence + 1];
    int64_t token = int64_t{all.q_offsets[sequence]} * p.out.group +
                    (tile - all.FirstTile(sequence, p.out.group)) * kBlockQueries;
    queries = ClampIndex(end_token * p.out.group - token, kBlockQueries);
    first_head = static_cast<int>(Peel(token, p.out.group));
    first_token = static_cast<int>(token);
    columns = min(kColumns, p.out.columns - first_column);
    pages = all.page_table + sequence * all.table_width;
    keys = all.kv_lengths[sequence];
    first_position = static_cast<int>(token - end_token + keys);
    scale = p.scale * p.k_scale.Of(key_head);
  }

  __device__ int64_t RowOf(int i) const {
    const int head = key_head * p.out.group + (first_head + i) % p.out.group;
    return int64_t{first_token + (first_head + i) / p.out.group} * p.out.heads + head;
  }
  __device__ const Stored* Find(const Cache<Stored>& cache, int j) const {
    return cache.data + pages[j / p.sequences.page] * cache.page_stride +
           j % p.sequences.page * cache.slot_stride + key_head * cache.head_stride;
  }

  __device__ const T* Query(int i) const { return p.q + RowOf(i) * depth; }
  __device__ const Stored* Key(int j) const { return Find(p.k, j); }
  __device__ const Stored* Value(int j) const { return Find(p.v, j) + first_column; }
  __device__ KeyRange Seen(int i) const {
    const int64_t position = first_position + (first_head + i) / p.out.group;
    return {ClampIndex(position - p.left, keys), ClampIndex(position + p.right + 1, keys)};
  }
  __device__ float Score(int /*i*/, int /*j*/, float product) const {
    return SoftCap(product * scale, p.softcap);
  }

  // This block's part of the keys that any of its queries sees, in whole steps of Attend.
  __device__ KeyRange Walked() const {
    const int begin = Seen(0).begin;
    const int end = Seen(queries - 1).end;
    const int64_t length = CeilDiv(end - begin, p.parts.count * kWarp) * kWarp;
    return {ClampIndex(begin + part * length, end), ClampIndex(begin + (part + 1) * length, end)};
  }

  __device__ void Write(int i, int column, float top, float total, float sum) const {
    if (p.parts.data == nullptr) {
      p.out.Write(RowOf(i), first_column + column, top, total, sum);
      return;
    }
    float* sums = p.parts.At(part, RowOf(i));
    if (column < columns) sums[first_column + column] = sum;
    if (first_column + column > 0) return;
    sums[p.parts.columns] = top;
    sums[p.parts.columns + 1] = total;
  }

  const Problem<T, Stored>& p;
  int depth;
  int queries;
  int columns;
  const int32_t* pages;
  int keys;
  int key_head;
  int part;
  int first_column;
  // Of the first query. Its head counts within the group.
  int first_token;
  int first_head;
  int first_position;
  float scale;
};

template <class T, class Stored>
__global__ void __launch_bounds__(kMaxWarps* kWarp, 4) PagedKernel(Problem<T, Stored> p) {
  const PagedWork<T, Stored> work(p);
  if (work.queries > 0) Attend(work, work.Walked());
}

// A thread takes one element of y.
template <class T>
__global__ void MergeKernel(int64_t rows, Parts parts, Results<T> out) {
  int64_t row = ThreadId();
  const auto column = static_cast<int>(Peel(row, max(parts.columns, 1)));
  if (row >= rows) return;
  float top = -INFINITY;
  for (int i = 0; i < parts.count; ++i) top = fmaxf(top, parts.At(i, row)[parts.columns]);
  float total = 0;
  float sum = 0;
  for (int i = 0; i < parts.count; ++i) {
    const float* sums = parts.At(i, row);
    const float shrink = ExpOfGap(sums[parts.columns] - BaseOf(top));
    total += shrink * sums[parts.columns + 1];
    sum += shrink * sums[column];
  }
  out.Write(row, column, top, total, sum);
}

template <class Stored>
Cache<Stored> CacheOf(In<Stored> cache, bool heads_outside) {
  return {cache.data(), cache.stride(0), cache.stride(heads_outside ? 2 : 1),
          cache.stride(heads_outside ? 1 : 2)};
}

HeadScales ScalesOf(const std::optional<In<float>>& scale) {
  return {DataOrNull(scale), scale && scale->size() > 1 ? 1 : 0};
}

template <class T, class Stored>
class Paged {
 public:
  using Optional = std::optional<In<float>>;

  Status Prepare(Planner& planner, Cuda& /*cuda*/, const PagedAttention& op, In<T> q,
                 In<Stored> k_cache, In<Stored> /*v_cache*/, In<int32_t> page_table,
                 In<int32_t> /*kv_lengths*/, In<int32_t> /*q_offsets*/, Optional /*k_scale*/,
                 Optional /*v_scale*/, Optional /*sinks*/, Out<T> y,
                 std::optional<Out<float>> /*lse*/) {
    if (y.rows() == 0) return Ok();
    const int64_t page = k_cache.dim(op.heads_outside ? 2 : 1);
    const int64_t key_heads = k_cache.dim(op.heads_outside ? 1 : 2);
    int64_t keys = page_table.dim(1) * page;
    if (std::max({q.dim(0), q.dim(1), q.dim(2), y.dim(2), keys}) > kMaxAxis) return AxisTooLong();
    // No window is wider than this.
    constexpr int64_t kAny = 2 * kMaxAxis;
    p_.left = op.window_left < 0 ? kAny : op.window_left;
    p_.right = op.causal ? 0 : op.window_right < 0 ? kAny : op.window_right;
    p_.key_heads = static_cast<int>(key_heads);
    p_.depth = static_cast<int>(q.dim(2));
    p_.scale = op.Scale(p_.depth);
    p_.softcap = op.softcap;
    p_.sequences.count = page_table.dim(0);
    p_.sequences.table_width = page_table.dim(1);
    p_.sequences.page = static_cast<int>(page);
    p_.out.heads = static_cast<int>(q.dim(1));
    p_.out.group = p_.out.heads / p_.key_heads;
    p_.out.columns = static_cast<int>(y.dim(2));
    p_.out.lse_unit = op.base2_lse ? kLog2E : 1;
    p_.column_blocks = std::max(1, CeilDiv(p_.out.columns, kColumns));

    const int64_t tiles = q.dim(0) * p_.out.group / kBlockQueries + p_.sequences.count;
    blocks_ = tiles * key_heads * p_.column_blocks;
    keys = std::min(keys, p_.left + p_.right + 1);
    const int64_t parts = std::min(CeilDiv(keys, kLeastPartKeys), CeilDiv(kEnoughBlocks, blocks_));
    p_.parts = {nullptr, std::max(1, static_cast<int>(parts)), p_.out.columns};
    if (parts > 1) p_.parts.data = planner.Scratch<float>(y.rows() * parts * (y.dim(2) + 2));
    blocks_ *= p_.parts.count;
    return Ok();
  }

  Status Run(Cuda& cuda, const PagedAttention& op, In<T> q, In<Stored> k_cache, In<Stored> v_cache,
             In<int32_t> page_table, In<int32_t> kv_lengths, In<int32_t> q_offsets,
             Optional k_scale, Optional v_scale, Optional sinks, Out<T> y,
             std::optional<Out<float>> lse) {
    p_.q = q.data();
    p_.k = CacheOf(k_cache, op.heads_outside);
    p_.v = op.latent > 0 ? p_.k : CacheOf(v_cache, op.heads_outside);
    p_.k_scale = ScalesOf(k_scale);
    p_.sequences.page_table = page_table.data();
    p_.sequences.kv_lengths = kv_lengths.data();
    p_.sequences.q_offsets = q_offsets.data();
    p_.out.y = y.data();
    p_.out.lse = DataOrNull(lse);
    p_.out.sinks = DataOrNull(sinks);
    p_.out.v_scale = ScalesOf(v_scale);
    const Status status =
        LaunchBlocks(PagedKernel<T, Stored>, cuda, blocks_, kMaxWarps * kWarp, sizeof(Tiles), p_);
    if (!status.ok() || p_.parts.data == nullptr) return status;
    return LaunchThreads(MergeKernel<T>, cuda, y.rows() * std::max(p_.out.columns, 1), y.rows(),
                         p_.parts, p_.out);
  }

 private:
  Problem<T, Stored> p_ = {};
  int64_t blocks_ = 0;
};

template <class T>
using PagedInOneType = Paged<T, T>;

}  // namespace

void AddPagedAttention(Registry& registry) {
  AddForEachType<PagedInOneType>(registry);
  registry.Add<Paged<__nv_bfloat16, f8e4m3>>("cuda", BackendTraits());
}

}  // namespace assay::cuda_backend
