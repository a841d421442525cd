// matmul, conv and attention as tensor cores compute them, with the traits that the manual advises.
#include <optional>
#include <vector>

#include "assay/plugin.h"
#include "sim/tensor_core.h"

namespace assay::test {
namespace {

using namespace sim;  // NOLINT(google-build-using-namespace): the cores of each GPU.

using Factors = std::vector<TensorCore::Factor>;

constexpr int64_t kMostProducts = 10'000'000;

template <class T>
TensorCore::Factor Load(T value) {
  return TensorCore::Split(value, std::is_same_v<T, f16> ? -14 : -126);
}
// TF32 drops the low bits of an f32.
TensorCore::Factor Load(float value) {
  return TensorCore::Split(std::bit_cast<float>(std::bit_cast<uint32_t>(value) & ~0x1FFFU), -126);
}
TensorCore::Factor Load(f8e4m3 value) {
  const int exponent = value.bits >> 3 & 15;
  const int fraction = value.bits & 7;
  float size =
      std::ldexp(static_cast<float>(exponent > 0 ? 8 + fraction : 2 * fraction), exponent - 10);
  if ((value.bits & 127) == 127) size = NAN;
  return TensorCore::Split(value.bits < 128 ? size : -size, -6);
}

template <class T>
Factors LoadAll(const T* data, int64_t count, int64_t stride = 1) {
  Factors factors(count);
  for (int64_t i = 0; i < count; ++i) factors[i] = Load(data[i * stride]);
  return factors;
}

// After every `terms`, if that is not zero, the core's sum is added to one in f32.
float Dot(const TensorCore& core, std::span<const TensorCore::Factor> a, const Factors& b,
          size_t terms = 0) {
  if (terms == 0) return core.Dot(a, b, 0);
  float sum = 0;
  for (size_t first = 0; first < a.size(); first += terms) {
    const size_t count = std::min(terms, a.size() - first);
    sum += core.Dot(a.subspan(first, count), std::span(b).subspan(first, count), 0);
  }
  return sum;
}

template <class T, class Sum = T>
void AddMatMul(Registry& registry, const char* name, TensorCore core, const Traits& traits) {
  const auto kernel = [=](Cpu& /*cpu*/, const MatMul& /*op*/, In<T> a, In<T> b, Out<Sum> c) {
    const int64_t m = a.dim(-2);
    const int64_t n = b.dim(-1);
    const int64_t k = a.dim(-1);
    if (c.size() * k > kMostProducts) return Unsupported("too slow to emulate");
    const Factors rows = LoadAll(a.data(), a.size());
    for (int64_t batch = 0; batch * m * n < c.size(); ++batch) {
      for (int64_t j = 0; j < n; ++j) {
        const Factors column = LoadAll(b.data() + batch * k * n + j, k, n);
        for (int64_t row = batch * m; row < (batch + 1) * m; ++row) {
          c.data()[row * n + j] =
              Dot(core, std::span(rows).subspan(row * k, k), column, traits.accumulator_terms);
        }
      }
    }
    return Ok();
  };
  registry.Add(name, kernel, traits);
}

// What output position (p, q) sees of `channels` planes.
template <class T>
Factors Patch(const Conv& op, const In<T>& x, const In<T>& w, const T* planes, int64_t p,
              int64_t q) {
  Factors patch;
  for (int64_t tap = 0; tap < w.size() / w.dim(0); ++tap) {
    const int64_t channel = tap / (w.dim(2) * w.dim(3));
    const int64_t down =
        p * op.strides[0] - op.pads[0] + tap / w.dim(3) % w.dim(2) * op.dilations[0];
    const int64_t across = q * op.strides[1] - op.pads[1] + tap % w.dim(3) * op.dilations[1];
    const bool inside = down >= 0 && down < x.dim(2) && across >= 0 && across < x.dim(3);
    patch.push_back(
        Load(inside ? planes[(channel * x.dim(2) + down) * x.dim(3) + across] : T(0.0F)));
  }
  return patch;
}

template <class T>
void AddConv(Registry& registry, const char* name, TensorCore core, const Traits& traits) {
  const auto kernel = [=](Cpu& /*cpu*/, const Conv& op, In<T> x, In<T> w, std::optional<In<T>> bias,
                          Out<T> y) {
    const int64_t terms = w.size() / w.dim(0);
    if (y.size() * terms > kMostProducts) return Unsupported("too slow to emulate");
    const Factors weights = LoadAll(w.data(), w.size());
    const int64_t filters = w.dim(0) / op.groups;
    const int64_t plane = y.dim(2) * y.dim(3);
    // A slab is one group of one image.
    for (int64_t slab = 0; slab < x.dim(0) * op.groups; ++slab) {
      const T* planes = x.data() + slab * w.dim(1) * x.dim(2) * x.dim(3);
      for (int64_t at = 0; at < plane; ++at) {
        const Factors patch = Patch(op, x, w, planes, at / y.dim(3), at % y.dim(3));
        for (int64_t i = 0, k = slab % op.groups * filters; i < filters; ++i, ++k) {
          y.data()[(slab * filters + i) * plane + at] =
              Dot(core, std::span(weights).subspan(k * terms, terms), patch) +
              (bias ? static_cast<float>(bias->data()[k]) : 0);
        }
      }
    }
    return Ok();
  };
  registry.Add(name, kernel, traits);
}

// One query, as flash attention does it: the weights are rounded to T before they meet the values.
template <class T>
void Attend(const TensorCore& core, const std::vector<float>& scores,
            const std::vector<Factors>& values, T* y) {
  float max = -INFINITY;
  for (const float score : scores) max = std::fmax(max, score);
  float sum = 0;
  Factors weights;
  for (const float score : scores) {
    const float weight = std::exp(score - max);
    sum += weight;
    weights.push_back(Load(T(weight)));
  }
  for (const Factors& column : values) *y++ = Dot(core, weights, column) / sum;
}

template <class T>
void AddAttention(Registry& registry, const char* name, TensorCore core, const Traits& traits) {
  const auto kernel = [=](Cpu& /*cpu*/, const Attention& op, In<T> q, In<T> k, In<T> v,
                          std::optional<In<T>> bias, Out<T> y) {
    if (op.heads_inside || (bias && bias->size() != y.rows() * k.dim(2)))
      return Unsupported("only the plainest layout");
    if (q.size() * k.dim(2) > kMostProducts) return Unsupported("too slow to emulate");
    const int64_t queries = q.dim(2);
    const int64_t count = k.dim(2);
    const int64_t depth = q.dim(3);
    for (int64_t head = 0; head < q.dim(0) * q.dim(1); ++head) {
      const int64_t first_key = head / (q.dim(1) / k.dim(1)) * count;
      const Factors keys = LoadAll(k.data() + first_key * depth, count * depth);
      std::vector<Factors> values(v.dim(3));
      for (int64_t e = 0; e < v.dim(3); ++e)
        values[e] = LoadAll(v.data() + first_key * v.dim(3) + e, count, v.dim(3));
      for (int64_t i = 0, row = head * queries; i < queries; ++i, ++row) {
        const Factors query = LoadAll(q.data() + row * depth, depth);
        const int64_t seen = op.causal ? i + 1 + (op.align_end ? count - queries : 0) : count;
        std::vector<float> scores(count, -INFINITY);
        for (int64_t j = 0; j < std::min(seen, count); ++j) {
          scores[j] =
              Dot(core, std::span(keys).subspan(j * depth, depth), query) * op.Scale(depth) +
              (bias ? static_cast<float>(bias->data()[row * count + j]) : 0);
        }
        Attend(core, std::move(scores), values, y.data() + row * y.dim(3));
      }
    }
    return Ok();
  };
  registry.Add(name, kernel, traits);
}

template <class T>
void AddAll(Registry& registry, const char* name, TensorCore core) {
  Traits traits;
  traits.truncated_sums = true;
  if (std::is_same_v<T, float>) traits.input_bits = 11;
  AddMatMul<T>(registry, name, core, traits);
  AddConv<T>(registry, name, core, traits);
  AddAttention<T>(registry, name, core, traits);
}

void AddKernels(Registry& registry) {
  AddAll<f16>(registry, "right.v100", kV100);
  AddAll<bf16>(registry, "right.a100", kA100);
  AddAll<float>(registry, "right.a100", kA100Tf32);
  AddAll<f16>(registry, "right.h100", kH100);
  AddAll<bf16>(registry, "right.h100", kH100);
  AddAll<float>(registry, "right.h100", kH100Tf32);

  // An f32 output hides none of the truncation.
  Traits traits;
  AddMatMul<f16, float>(registry, "undeclared.v100", kV100, traits);
  traits.truncated_sums = true;
  AddMatMul<f16, float>(registry, "right.v100", kV100, traits);
  AddMatMul<bf16, float>(registry, "right.h100", kH100, traits);
  traits.accumulator_bits = 14;
  AddMatMul<f8e4m3, float>(registry, "never_moved.h100", kH100Fp8, traits);
  traits.accumulator_terms = 128;
  AddMatMul<f8e4m3, float>(registry, "right.h100", kH100Fp8, traits);
  AddMatMul<f8e4m3, float>(registry, "right.ada", kAdaFp8, traits);
}

}  // namespace
}  // namespace assay::test

ASSAY_PLUGIN(registry) { assay::test::AddKernels(registry); }
