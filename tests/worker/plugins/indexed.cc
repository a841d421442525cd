// Kernels for ops with index inputs, updated operands and extensions.
#include <assay/plugin.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <vector>

namespace {

using assay::Cpu;
using assay::In;
using assay::Out;
using assay::Status;

// Like a real kernel, it relies on the offsets covering every row.
void MultiplyGroups(const int32_t* offsets, In<float> a, In<float> b, Out<float> y) {
  if (offsets[b.dim(0)] != a.dim(0)) std::abort();
  const int64_t n = y.dim(1);
  const int64_t k = a.dim(1);
  for (int64_t row = 0, expert = 0; row < a.dim(0); ++row) {
    while (row >= offsets[expert + 1]) ++expert;
    for (int64_t column = 0; column < n; ++column) {
      double sum = 0;
      for (int64_t i = 0; i < k; ++i)
        sum += double{a.data()[row * k + i]} * b.data()[(expert * k + i) * n + column];
      y.data()[row * n + column] = static_cast<float>(sum);
    }
  }
}

Status Trusting(Cpu& /*cpu*/, const assay::GroupedMatMul& op, In<float> a, In<float> b,
                In<int32_t> offsets, Out<float> y) {
  if (op.transpose_b) return assay::Unsupported("b must be [E,K,N]");
  MultiplyGroups(offsets.data(), a, b, y);
  return assay::Ok();
}

// Keeps the offsets of its first call.
class Planned {
 public:
  // NOLINTNEXTLINE(readability-convert-member-functions-to-static): the glue calls a member.
  Status Prepare(assay::Planner& /*planner*/, Cpu& /*cpu*/, const assay::GroupedMatMul& op,
                 In<float> /*a*/, In<float> /*b*/, In<int32_t> /*offsets*/, Out<float> /*y*/) {
    return op.transpose_b ? assay::Unsupported("b must be [E,K,N]") : assay::Ok();
  }
  Status Run(Cpu& /*cpu*/, const assay::GroupedMatMul& /*op*/, In<float> a, In<float> b,
             In<int32_t> offsets, Out<float> y) {
    if (offsets_.empty()) offsets_.assign(offsets.data(), offsets.data() + offsets.size());
    MultiplyGroups(offsets_.data(), a, b, y);
    return assay::Ok();
  }

 private:
  std::vector<int32_t> offsets_;
};

enum class Write { kRight, kClampsPadding, kOverflows };

template <Write kWrite>
Status WriteCache(Cpu& /*cpu*/, const assay::CacheWrite& /*op*/, In<float> k, In<float> v,
                  In<int64_t> slots, In<assay::f8e4m3> k_cache, In<assay::f8e4m3> /*v_cache*/,
                  Out<assay::f8e4m3> new_k_cache, Out<assay::f8e4m3> new_v_cache) {
  if (k_cache.data() != new_k_cache.data())
    return assay::Error("the cache is not updated in place");
  for (const auto& [from, to] : {std::pair(k, new_k_cache), std::pair(v, new_v_cache)}) {
    const int64_t width = from.dim(1) * from.dim(2);
    for (int64_t i = 0; i < from.size(); ++i) {
      const int64_t slot = slots.data()[i / width];
      if (slot < 0 && kWrite != Write::kClampsPadding) continue;
      const bool overflows = kWrite == Write::kOverflows && std::abs(from.data()[i]) > 464;
      to.data()[std::max<int64_t>(slot, 0) * width + i % width] =
          assay::ToE4M3(overflows ? NAN : from.data()[i]);
    }
  }
  return assay::Ok();
}

// Right only where each token is at its own place.
template <class Op>
Status RopeInOrder(Cpu& /*cpu*/, const Op& op, In<float> x, In<float> cos, In<float> sin,
                   Out<float> y) {
  const int64_t pairs = cos.dim(1);
  std::copy_n(x.data(), x.size(), y.data());
  for (int64_t i = 0; i < x.rows() * pairs; ++i) {
    const int64_t angle = i / pairs / x.dim(2) % x.dim(1) * pairs + i % pairs;
    const int64_t a = i / pairs * x.dim(3) + i % pairs * (op.interleaved ? 2 : 1);
    const int64_t b = a + (op.interleaved ? 1 : pairs);
    y.data()[a] = x.data()[a] * cos.data()[angle] - x.data()[b] * sin.data()[angle];
    y.data()[b] = x.data()[a] * sin.data()[angle] + x.data()[b] * cos.data()[angle];
  }
  return assay::Ok();
}

Status IgnoresPositions(Cpu& cpu, const assay::ExtendedRope& op, In<float> x, In<float> cos,
                        In<float> sin, In<int64_t> /*positions*/, Out<float> y) {
  return cos.dim(0) < x.dim(1) ? assay::Unsupported("a short table")
                               : RopeInOrder(cpu, op, x, cos, sin, y);
}

// Its weight is good to 11 bits.
Status RoughRoute(Cpu& /*cpu*/, const assay::MoeRoute& /*op*/, In<float> logits, Out<float> weights,
                  Out<int32_t> experts) {
  for (int64_t row = 0; row < logits.dim(0); ++row) {
    const float* first = logits.data() + row * logits.dim(1);
    const float* best = std::max_element(first, first + logits.dim(1));
    experts.data()[row] = static_cast<int32_t>(best - first);
    weights.data()[row] = assay::f16(1 / (1 + std::exp(-*best)));
  }
  return assay::Ok();
}

}  // namespace

ASSAY_PLUGIN(registry) {
  registry.Add("trusting", Trusting);
  registry.Add<Planned>("planned");
  registry.Add("right", WriteCache<Write::kRight>);
  registry.Add("clamps_padding", WriteCache<Write::kClampsPadding>);
  registry.Add("overflows", WriteCache<Write::kOverflows>);
  registry.Add("released", RopeInOrder<assay::Rope>);
  registry.Add("extended", IgnoresPositions);
  assay::Traits approximate;
  approximate.approximate_math = true;
  registry.Add("declared", RoughRoute, approximate);
  registry.Add("undeclared", RoughRoute);
}
