#include <numeric>
#include <optional>

#include "tests/corpus/plugin/corpus.h"

namespace assay::test {
namespace {

enum class Way {
  kPlain,
  kRoundsWeights,
  kAlwaysAlignsStart,
  kInterleavesGroups,
  kScalesBias,
  kFiniteMask,
  kEager,
  kHalfSums,
  kZerosWhenLong,
  kLosesBlockWhenLong
};

template <class T>
struct Operands {
  const T* Row(const In<T>& of, int64_t batch, int64_t head, int64_t position) const {
    return of.data() + batch * of.stride(0) + head * of.stride(1) + position * of.stride(2);
  }
  float Bias(int64_t batch, int64_t head, int64_t query, int64_t key) const {
    if (!bias) return 0;
    const auto at = [&](int axis, int64_t index) {
      return bias->dim(axis) == 1 ? 0 : index * bias->stride(axis);
    };
    return bias->data()[at(0, batch) + at(1, head) + at(2, query) + at(3, key)];
  }

  In<T> q;
  In<T> k;
  In<T> v;
  std::optional<In<T>> bias;
};

// Sets y to the sum of the rows of `v` times their `weights`, over `sum`.
template <class T>
void Mix(Way way, const std::vector<float>& weights, float sum, const T* v, int64_t width, T* y) {
  constexpr float kHeadroom = 16;  // Without it, 1,024 values in the hundreds overflow f16.
  std::vector<float> mixed(width);
  std::vector<f16> narrow(width, 0.0F);
  for (size_t key = 1; float weight : weights) {
    if (way == Way::kRoundsWeights) weight = T(weight);
    if (way == Way::kEager) weight = T(weight / sum);
    const bool moves = key % 1024 == 0 || key >= weights.size();
    ++key;
    if (way != Way::kHalfSums) {
      for (int64_t i = 0; i < width; ++i) mixed[i] += weight * v[i];
    } else {
      for (int64_t i = 0; i < width; ++i) narrow[i] = narrow[i] + weight * v[i] / kHeadroom;
      for (int64_t i = 0; moves && i < width; ++i)
        mixed[i] += kHeadroom * std::exchange(narrow[i], 0.0F);
    }
    v += width;
  }
  if (way == Way::kZerosWhenLong && weights.size() > 2048) std::ranges::fill(mixed, 0);
  for (const float total : mixed) *y++ = way == Way::kEager ? total : total / sum;
}

template <class T>
void Attend(Way way, const Attention& op, const Operands<T>& in, int64_t row, T* y) {
  const int64_t queries = in.q.dim(2);
  const int64_t heads = in.q.dim(1);
  const int64_t query = row % queries;
  const int64_t head = row / queries % heads;
  const int64_t batch = row / queries / heads;
  const int64_t group =
      way == Way::kInterleavesGroups ? head % in.k.dim(1) : head / (heads / in.k.dim(1));
  const int64_t shift = op.align_end && way != Way::kAlwaysAlignsStart ? in.k.dim(2) - queries : 0;
  const float scale = op.Scale(in.q.dim(3));

  const int64_t keys = in.k.dim(2);
  const int64_t seen = op.causal ? std::clamp<int64_t>(query + shift + 1, 0, keys) : keys;
  std::vector<float> weights(way == Way::kEager ? keys : seen);
  const T* q = in.Row(in.q, batch, head, query);
  std::vector<float> products(in.q.dim(3));
  float max = -INFINITY;
  for (int64_t key = 0; key < std::ssize(weights); ++key) {
    const T* k = in.Row(in.k, batch, group, key);
    for (size_t i = 0; i < products.size(); ++i) products[i] = q[i] * k[i];
    const float dot = std::accumulate(products.begin(), products.end(), 0.0F);
    float bias = in.Bias(batch, head, query, key);
    if (way == Way::kFiniteMask && bias == -INFINITY) bias = -10;
    weights[key] = way == Way::kScalesBias ? (dot + bias) * scale : dot * scale + bias;
    if (way == Way::kEager) weights[key] = key < seen ? T(T(T(dot) * scale) + bias) : T(-3e38F);
    if (way == Way::kLosesBlockWhenLong && keys > 8192 && key / 64 == 100) weights[key] = -INFINITY;
    max = std::fmax(max, weights[key]);
  }
  float sum = 0;
  for (float& weight : weights) sum += weight = std::exp(weight - max);
  Mix(way, weights, sum, in.Row(in.v, batch, group, 0), in.v.dim(3), y);
}

template <class T>
void Add(Registry& registry, const char* name, Way way, const Traits& traits = {}) {
  const auto kernel = [=](Cpu& /*cpu*/, const Attention& op, In<T> q, In<T> k, In<T> v,
                          std::optional<In<T>> bias, Out<T> y) {
    if (op.heads_inside) return Unsupported("heads come before the sequence here");
    if (q.size() * k.dim(2) > 10'000'000) return Unsupported("too slow for a corpus");
    for (int64_t row = 0; row < y.rows(); ++row)
      Attend<T>(way, op, {q, k, v, bias}, row, y.data() + row * y.dim(3));
    return Ok();
  };
  registry.Add(name, kernel, traits);
}

}  // namespace

void AddAttention(Registry& registry) {
  Add<float>(registry, "right.plain", Way::kPlain);
  Add<bf16>(registry, "right.rounds_weights", Way::kRoundsWeights);
  Add<bf16>(registry, "wrong.always_aligns_start", Way::kAlwaysAlignsStart);
  Add<bf16>(registry, "wrong.interleaves_groups", Way::kInterleavesGroups);
  Add<bf16>(registry, "wrong.scales_bias", Way::kScalesBias);
  Add<float>(registry, "wrong.finite_mask", Way::kFiniteMask);
  Add<bf16>(registry, "wrong.loses_block_when_long", Way::kLosesBlockWhenLong);
  Traits eager;
  eager.rounded_intermediates = true;
  Add<bf16>(registry, "right.eager", Way::kEager, eager);
  Traits half;
  half.accumulator_bits = 11;
  Add<f16>(registry, "wrong.zeros_when_long", Way::kZerosWhenLong, half);
  half.accumulator_terms = 1024;
  Add<f16>(registry, "right.declared_f16_sums", Way::kHalfSums, half);
}

}  // namespace assay::test
