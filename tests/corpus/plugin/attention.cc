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
  kFiniteMask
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

  std::vector<float> weights(op.causal ? std::clamp<int64_t>(query + shift + 1, 0, in.k.dim(2))
                                       : in.k.dim(2));
  const T* q = in.Row(in.q, batch, head, query);
  float max = -INFINITY;
  for (int64_t key = 0; key < std::ssize(weights); ++key) {
    const T* k = in.Row(in.k, batch, group, key);
    const float dot = Sum(Order::kForward, in.q.dim(3), [&](int64_t i) { return q[i] * k[i]; });
    float bias = in.Bias(batch, head, query, key);
    if (way == Way::kFiniteMask && bias == -INFINITY) bias = -10;
    weights[key] = way == Way::kScalesBias ? (dot + bias) * scale : dot * scale + bias;
    max = std::fmax(max, weights[key]);
  }
  float sum = 0;
  for (float& weight : weights) sum += weight = std::exp(weight - max);
  std::vector<float> mixed(in.v.dim(3));
  for (int64_t key = 0; key < std::ssize(weights); ++key) {
    const float weight =
        way == Way::kRoundsWeights ? static_cast<float>(T(weights[key])) : weights[key];
    const T* v = in.Row(in.v, batch, group, key);
    for (size_t i = 0; i < mixed.size(); ++i) mixed[i] += weight * v[i];
  }
  for (size_t i = 0; i < mixed.size(); ++i) y[i] = mixed[i] / sum;
}

template <class T>
void Add(Registry& registry, const char* name, Way way) {
  registry.Add(name, [=](Cpu& /*cpu*/, const Attention& op, In<T> q, In<T> k, In<T> v,
                         std::optional<In<T>> bias, Out<T> y) {
    if (op.heads_inside) return Unsupported("heads come before the sequence here");
    if (q.size() * k.dim(2) > 10'000'000) return Unsupported("too slow for a corpus");
    for (int64_t row = 0; row < y.rows(); ++row)
      Attend<T>(way, op, {q, k, v, bias}, row, y.data() + row * y.dim(3));
    return Ok();
  });
}

}  // namespace

void AddAttention(Registry& registry) {
  Add<float>(registry, "right.plain", Way::kPlain);
  Add<bf16>(registry, "right.rounds_weights", Way::kRoundsWeights);
  Add<bf16>(registry, "wrong.always_aligns_start", Way::kAlwaysAlignsStart);
  Add<bf16>(registry, "wrong.interleaves_groups", Way::kInterleavesGroups);
  Add<bf16>(registry, "wrong.scales_bias", Way::kScalesBias);
  Add<float>(registry, "wrong.finite_mask", Way::kFiniteMask);
}

}  // namespace assay::test
