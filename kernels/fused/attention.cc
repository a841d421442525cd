// Attention with an online softmax: keys pass by in tiles, and no score outlives its tile.
//
// Each lane holds one query, so the softmax needs no sums across lanes. The heads that share keys
// fill lanes together, which keeps some of them busy even when each head has one query.
#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "kernels/fused/backend.h"

namespace assay::fused {
namespace {

constexpr int kQueries = 2 * kLanes;
constexpr int64_t kKeys = 64;
constexpr int kUnroll = 4;

// One number for each query of a block.
struct Column {
  float Get(int query) const { return halves[query / kLanes][query % kLanes]; }
  void Set(int query, float value) { halves[query / kLanes][query % kLanes] = value; }
  Lanes halves[2];
};

// out[i] += Σ_t matrix[i · across + t · along] · in[t], for `count` rounded up to kUnroll.
void AddProducts(const float* matrix, int64_t across, int64_t along, const Column* in,
                 int64_t terms, Column* out, int64_t count) {
  for (int64_t first = 0; first < count; first += kUnroll) {
    Lanes sums[kUnroll][2] = {};
    for (int64_t t = 0; t < terms; ++t) {
#pragma GCC unroll 4
      for (int i = 0; i < kUnroll; ++i) {
        const float factor = matrix[(first + i) * across + t * along];
        sums[i][0] += factor * in[t].halves[0];
        sums[i][1] += factor * in[t].halves[1];
      }
    }
#pragma GCC unroll 4
    for (int i = 0; i < kUnroll; ++i) {
      out[first + i].halves[0] += sums[i][0];
      out[first + i].halves[1] += sums[i][1];
    }
  }
}

// One thread's floats for one block of queries.
struct Block {
  Block(int64_t key_depth, int64_t value_depth)
      : depth(key_depth),
        width((value_depth + kUnroll - 1) / kUnroll * kUnroll),
        queries(depth),
        outputs(width),
        keys(kKeys * depth),
        values(kKeys * width) {}

  void Reset() {
    std::fill(outputs.begin(), outputs.end(), Column{});
    max = {{Splat(-kInfinity), Splat(-kInfinity)}};
    sum = {};
  }

  // Takes in the first `count` scores and values.
  void Absorb(int64_t count) {
    for (int half = 0; half < 2; ++half) {
      Lanes highest = max.halves[half];
      for (int64_t j = 0; j < count; ++j) highest = Max(highest, scores[j].halves[half]);
      const Lanes shift = highest == -kInfinity ? Lanes{} : highest;  // All masked so far.
      const Lanes shrink = Exp(max.halves[half] - shift);
      Lanes added = {};
      for (int64_t j = 0; j < count; ++j) {
        added += scores[j].halves[half] = Exp(scores[j].halves[half] - shift);
      }
      max.halves[half] = highest;
      sum.halves[half] = sum.halves[half] * shrink + added;
      for (Column& output : outputs) output.halves[half] *= shrink;
    }
    AddProducts(values.data(), 1, width, scores.data(), count, outputs.data(), width);
  }

  int64_t depth;
  int64_t width;
  std::vector<Column> queries;
  std::vector<Column> outputs;
  std::vector<float> keys;
  std::vector<float> values;
  std::array<Column, kKeys> scores = {};
  Column max = {};
  Column sum = {};
};

template <class T>
struct Call {
  int head_axis() const { return op.heads_inside ? 2 : 1; }
  int64_t group() const { return q.dim(head_axis()) / k.dim(head_axis()); }
  int64_t queries() const { return q.dim(3 - head_axis()); }
  int64_t keys() const { return k.dim(3 - head_axis()); }

  template <class View>
  auto* At(const View& view, int64_t batch, int64_t head, int64_t position) const {
    return view.data() + batch * view.stride(0) + head * view.stride(head_axis()) +
           position * view.stride(3 - head_axis());
  }
  int64_t VisibleKeys(int64_t position) const {
    if (!op.causal) return keys();
    return std::clamp<int64_t>(position + 1 + (op.align_end ? keys() - queries() : 0), 0, keys());
  }
  int64_t BiasStride(int axis) const { return bias->dim(axis) == 1 ? 0 : bias->stride(axis); }

  void Widen(const In<T>& from, int64_t batch, int64_t head, int64_t first, int64_t count,
             float* to, int64_t stride) const {
    const T* row = At(from, batch, head, first);
    const int64_t step = from.stride(3 - head_axis());
    for (int64_t j = 0; j < count; ++j, row += step, to += stride) {
      ForEachPart(from.dim(3), [=](auto part) { part.Store(part.Load(row), to); });
    }
  }

  // Adds the bias to one query's scores for the keys from `key` on, and masks them.
  void Mask(Block& block, int lane, int64_t batch, int64_t head, int64_t position, int64_t key,
            int64_t count) const {
    if (bias) {
      const int64_t step = BiasStride(3);
      const T* added = bias->data() + batch * BiasStride(0) + head * BiasStride(1) +
                       position * BiasStride(2) + key * step;
      for (int64_t j = 0; j < count; ++j) {
        block.scores[j].Set(lane, block.scores[j].Get(lane) + added[j * step]);
      }
    }
    for (int64_t j = std::max<int64_t>(VisibleKeys(position) - key, 0); j < count; ++j) {
      block.scores[j].Set(lane, -kInfinity);
    }
  }

  // Serves the queries of key head `g` from `first` on, counted by position and then by head.
  void Attend(Block& block, int64_t batch, int64_t g, int64_t first) const {
    const int64_t heads = group();
    const auto lanes = static_cast<int>(std::min<int64_t>(kQueries, queries() * heads - first));
    std::array<int64_t, kQueries> head = {};
    std::array<int64_t, kQueries> position = {};
    const float scale = op.Scale(block.depth);
    for (int lane = 0; lane < lanes; ++lane) {
      head[lane] = g * heads + (first + lane) % heads;
      position[lane] = (first + lane) / heads;
      const T* query = At(q, batch, head[lane], position[lane]);
      for (int64_t d = 0; d < block.depth; ++d) block.queries[d].Set(lane, query[d] * scale);
    }
    block.Reset();
    const int64_t visible = VisibleKeys(position[lanes - 1]);
    for (int64_t key = 0; key < visible; key += kKeys) {
      const int64_t count = std::min(kKeys, visible - key);
      Widen(k, batch, g, key, count, block.keys.data(), block.depth);
      Widen(v, batch, g, key, count, block.values.data(), block.width);
      std::fill_n(block.scores.begin(), count, Column{});
      AddProducts(block.keys.data(), block.depth, 1, block.queries.data(), block.depth,
                  block.scores.data(), count);
      for (int lane = 0; lane < lanes; ++lane) {
        Mask(block, lane, batch, head[lane], position[lane], key, count);
      }
      block.Absorb(count);
    }
    for (int lane = 0; lane < lanes; ++lane) Finish(block, lane, batch, head[lane], position[lane]);
  }

  void Finish(const Block& block, int lane, int64_t batch, int64_t head, int64_t position) const {
    const float sum = block.sum.Get(lane);
    const float scale = sum == 0 ? 0 : 1 / sum;
    T* out = At(y, batch, head, position);
    const int64_t width = y.dim(3);
    for (int64_t e = 0; e < width; ++e) out[e] = block.outputs[e].Get(lane) * scale;
    if (!lse) return;
    lse->data()[batch * lse->stride(0) + head * lse->stride(1) + position] =
        block.max.Get(lane) + std::log(sum);
  }

  const Attention& op;
  In<T> q;
  In<T> k;
  In<T> v;
  std::optional<In<T>> bias;
  Out<T> y;
  std::optional<Out<float>> lse;
};

template <class T>
Status AttentionKernel(Cpu& cpu, const Attention& op, In<T> q, In<T> k, In<T> v,
                       std::optional<In<T>> bias, Out<T> y, std::optional<Out<float>> lse) {
  const Call<T> call{op, q, k, v, bias, y, lse};
  const int64_t key_heads = k.dim(call.head_axis());
  const int64_t blocks = (call.queries() * call.group() + kQueries - 1) / kQueries;
  Share(cpu, q.dim(0) * key_heads * blocks, q.rows() * call.keys() * 4,
        [&](int64_t begin, int64_t end) {
          Block block(q.dim(3), v.dim(3));
          for (int64_t i = begin; i < end; ++i) {
            const int64_t head = i / blocks;
            call.Attend(block, head / key_heads, head % key_heads, i % blocks * kQueries);
          }
        });
  return Ok();
}

}  // namespace

void AddAttention(Registry& registry) {
  ForEachDType([&]<class T>(T) { registry.Add("fused", AttentionKernel<T>, StridedRows()); });
}

}  // namespace assay::fused
