#include <numbers>

#include "kernels/fused/backend.h"

namespace assay::fused {
namespace {

// x · sigmoid(gate).
Lanes Gated(Lanes x, Lanes gate) { return x / (1 + Exp(-gate)); }

Lanes TanhGelu(Lanes x) {
  constexpr float kTwoRoots = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return Gated(x, kTwoRoots * x * (1 + 0.044715F * x * x));
}

// The normal distribution's tail by Zelen and Severo's approximation, which is good to 7.5e-8.
Lanes ErfGelu(Lanes x) {
  constexpr float kDensity = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  const Lanes t = 1 / (1 + 0.2316419F * Max(x, -x));
  const Lanes high = 1.781477937F + t * (-1.821255978F + t * 1.330274429F);
  const Lanes series = t * (0.319381530F + t * (-0.356563782F + t * high));
  const Lanes tail = kDensity * Exp(-0.5F * x * x) * series;
  return x * (x < 0 ? tail : 1 - tail);
}

// Sets y to `formula` of the inputs. Threads take whole blocks, so only the last has a tail.
template <class T, class Formula, class... Inputs>
void Map(const Cpu& cpu, Out<T> y, Formula formula, const Inputs*... inputs) {
  constexpr int64_t kBlock = 1024;
  const int64_t size = y.size();
  Share(cpu, (size + kBlock - 1) / kBlock, size, [&](int64_t begin, int64_t end) {
    const int64_t first = begin * kBlock;
    T* out = y.data() + first;
    ForEachPart(std::min(size, end * kBlock) - first,
                [=](auto part) { part.Store(formula(part.Load(inputs + first)...), out); });
  });
}

template <class T>
Status GeluKernel(Cpu& cpu, const Gelu& op, In<T> x, Out<T> y) {
  const auto with_tanh = [](Lanes lanes) { return TanhGelu(lanes); };
  const auto with_erf = [](Lanes lanes) { return ErfGelu(lanes); };
  if (op.tanh_form) {
    Map(cpu, y, with_tanh, x.data());
  } else {
    Map(cpu, y, with_erf, x.data());
  }
  return Ok();
}

template <class T>
Status SwiGluKernel(Cpu& cpu, const SwiGlu& /*op*/, In<T> gate, In<T> up, Out<T> y) {
  const auto formula = [](Lanes gates, Lanes ups) { return Gated(gates, gates) * ups; };
  Map(cpu, y, formula, gate.data(), up.data());
  return Ok();
}

}  // namespace

void AddActivations(Registry& registry) {
  Traits in_place = BatchInvariant();
  in_place.in_place = "y=gate";
  ForEachDType([&]<class T>(T) {
    registry.Add("fused", GeluKernel<T>, BatchInvariant());
    registry.Add("fused", SwiGluKernel<T>, BatchInvariant());
    registry.Add("fused.in_place", SwiGluKernel<T>, in_place);
  });
}

}  // namespace assay::fused
