// Kernels whose faults hide: behind declined cases, in kept state, or in the size of a batch.
#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "assay/plugin.h"

namespace assay::test {
namespace {

// `lanes` partial sums, so that their number changes the bits.
void Normalise(const RmsNorm& op, const In<float>& x, const float* gain, const Out<float>& y,
               int64_t lanes = 1) {
  const int64_t width = x.dim(-1);
  std::vector<float> sums(lanes);
  for (int64_t at = 0; at < x.size(); at += width) {
    std::fill(sums.begin(), sums.end(), 0);
    for (int64_t i = 0; i < width; ++i) sums[i % lanes] += x.data()[at + i] * x.data()[at + i];
    float sum = 0;
    for (const float part : sums) sum += part;
    const float scale = 1 / std::sqrt(sum / static_cast<float>(width) + op.epsilon);
    for (int64_t i = 0; i < width; ++i) y.data()[at + i] = x.data()[at + i] * scale * gain[i];
  }
}

template <class Body>
void AddNorm(Registry& registry, const char* name, Body body, const Traits& traits = {}) {
  const auto kernel = [body](Cpu& /*cpu*/, const RmsNorm& op, In<float> x, In<float> gain,
                             Out<float> y) mutable {
    if (x.size() > 5'000'000) return Unsupported("too slow for a test");
    body(op, x, gain.data(), y);
    return Ok();
  };
  registry.Add(name, kernel, traits);
}

void AddNorms(Registry& registry) {
  Traits invariant;
  invariant.batch_invariant = true;
  AddNorm(
      registry, "steady", [](auto& op, auto x, auto gain, auto y) { Normalise(op, x, gain, y); },
      invariant);
  AddNorm(registry, "lanes_by_rows", [](auto& op, auto x, auto gain, auto y) {
    Normalise(op, x, gain, y, x.rows() < 100 ? 8 : 4);
  });
  AddNorm(registry, "always_wrong", [](auto& op, auto x, auto gain, auto y) {
    Normalise(op, x, gain, y);
    if (y.size() > 0) y.data()[0] += 1e3F;
  });
  AddNorm(registry, "first_gain",
          [gains = std::map<int64_t, std::vector<float>>()](auto& op, auto x, auto gain,
                                                            auto y) mutable {
            const int64_t width = x.dim(-1);
            Normalise(op, x, gains.try_emplace(width, gain, gain + width).first->second.data(), y);
          });
  AddNorm(registry, "first_epsilon",
          [epsilons = std::map<Shape, float>()](auto& op, auto x, auto gain, auto y) mutable {
            Normalise({epsilons.try_emplace(x.shape(), op.epsilon).first->second}, x, gain, y);
          });
  AddNorm(registry, "epsilon_by_gain",
          [epsilons = std::map<std::vector<float>, float>()](auto& op, auto x, auto gain,
                                                             auto y) mutable {
            const std::vector<float> key(gain, gain + x.dim(-1));
            Normalise({epsilons.try_emplace(key, op.epsilon).first->second}, x, gain, y);
          });
  AddNorm(registry, "first_width",
          [widths = std::map<int64_t, int64_t>()](auto& op, auto x, auto gain, auto y) mutable {
            Normalise(op, x, gain, y);
            if (widths.try_emplace(x.size(), x.dim(-1)).first->second != x.dim(-1))
              std::fill_n(y.data(), y.size(), 0.0F);
          });
  AddNorm(registry, "samples",
          [key = std::vector<float>(), answer = std::vector<float>()](auto& op, auto x, auto gain,
                                                                      auto y) mutable {
            if (x.size() == 0) return;
            const std::vector<float> now = {static_cast<float>(x.size()), op.epsilon, gain[0],
                                            x.data()[0], x.data()[x.size() - 1]};
            if (now != key) Normalise(op, x, gain, y);
            if (now != key) answer.assign(y.data(), y.data() + y.size());
            key = now;
            std::copy(answer.begin(), answer.end(), y.data());
          });
}

// Takes only x·Wᵀ in whole tiles. The fault is a tile of K that is lost when their count is 3.
template <bool kWrong>
Status Linear(Cpu& /*cpu*/, const Gemm& op, In<float> a, In<float> b, Out<float> y) {
  constexpr int64_t kTile = 32;
  if (op.transpose_a || !op.transpose_b || op.alpha != 1) return Unsupported("only a linear layer");
  const int64_t depth = a.dim(1);
  if (a.dim(0) % kTile + b.dim(0) % kTile + depth % kTile != 0 || y.size() * depth > 4'000'000)
    return Unsupported("only small whole tiles");
  const int64_t used = kWrong && depth == 3 * kTile ? 2 * kTile : depth;
  for (int64_t i = 0; i < y.size(); ++i) {
    const float* left = a.data() + i / b.dim(0) * depth;
    const float* right = b.data() + i % b.dim(0) * depth;
    float sum = 0;
    for (int64_t k = 0; k < used; ++k) sum += left[k] * right[k];
    y.data()[i] = sum;
  }
  return Ok();
}

enum class Flaw { kNone, kTail, kDecodesBackwards };

template <Flaw kFlaw>
Status Attend(Cpu& /*cpu*/, const Attention& op, In<float> q, In<float> k, In<float> v,
              Out<float> y) {
  const int64_t queries = q.dim(2);
  const int64_t keys = k.dim(2);
  if (op.heads_inside) return Unsupported("heads come first");
  if (q.size() * keys > 5'000'000) return Unsupported("too slow for a test");
  std::vector<float> weights;
  for (int64_t row = 0; row < y.rows(); ++row) {
    const int64_t head = row / queries / (q.dim(1) / k.dim(1));
    const int64_t last = row % queries + (op.align_end ? keys - queries : 0);
    weights.assign(op.causal ? std::clamp<int64_t>(last + 1, 0, keys) : keys, 0);
    float max = -INFINITY;
    for (size_t j = 0; j < weights.size(); ++j) {
      const float* key = k.data() + (head * keys + j) * k.dim(3);
      for (int64_t d = 0; d < q.dim(3); ++d) weights[j] += q.data()[row * q.dim(3) + d] * key[d];
      max = std::max(max, weights[j] *= op.Scale(q.dim(3)));
    }
    for (float& weight : weights) weight = std::exp(weight - max);
    float sum = 0;
    for (size_t j = 0; j < weights.size(); ++j)
      sum += weights[kFlaw == Flaw::kDecodesBackwards && queries == 1 ? weights.size() - 1 - j : j];
    const bool spoilt = kFlaw == Flaw::kTail && op.causal && keys > 128 && keys % 64 != 0;
    for (int64_t e = 0; e < v.dim(3); ++e) {
      float mixed = 0;
      for (size_t j = 0; j < weights.size(); ++j)
        mixed += weights[j] * v.data()[(head * keys + j) * v.dim(3) + e];
      y.data()[row * v.dim(3) + e] =
          mixed / sum + (spoilt && row % queries == queries - 1 ? 100.0F : 0.0F);
    }
  }
  return Ok();
}

}  // namespace
}  // namespace assay::test

ASSAY_PLUGIN(registry) {
  using assay::test::Flaw;
  assay::test::AddNorms(registry);
  registry.Add("linear", assay::test::Linear<false>);
  registry.Add("linear_wrong", assay::test::Linear<true>);
  registry.Add("plain", assay::test::Attend<Flaw::kNone>);
  registry.Add("tail", assay::test::Attend<Flaw::kTail>);
  registry.Add("backwards", assay::test::Attend<Flaw::kDecodesBackwards>);
}
