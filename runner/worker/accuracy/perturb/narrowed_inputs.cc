#include "runner/worker/accuracy/perturb/narrowed_inputs.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace assay {
namespace {

// Quantisation is tried this many times, and more for a small output.
constexpr int kQuantizedTrials = 8;
constexpr int64_t kSmallOutput = 4096;
constexpr double kMostPooled = 4;

using Narrowing = std::function<double(double)>;

// Only those ways that the limits do not already cover on these inputs.
std::vector<Narrowing> NarrowingsTo(int bits, const InputPerturber& perturber, bool benign) {
  std::vector<Narrowing> ways;
  const auto add = [&](Narrowing way, const std::function<bool(double)>& matters) {
    if (perturber.AnyInput(matters)) ways.push_back(std::move(way));
  };
  const auto loses_bits = [=](double x) { return std::isfinite(x) && CutTo(x, bits, true) != x; };
  for (const bool truncate : {false, true}) {
    if (!benign) add([=](double x) { return CutTo(x, bits, truncate); }, loses_bits);
  }
  const DType& half = GetDType("f16");
  if (bits != half.precision) return ways;

  const double least = std::ldexp(1, half.min_exponent);
  const auto subnormal = [=](double x) { return x != 0 && std::abs(x) < least; };
  const auto too_large = [&half](double x) {
    return std::isfinite(x) && std::abs(x) > half.highest;
  };
  const auto cast = [=](double x) {
    if (subnormal(x)) return std::nearbyint(x * 0x1p24) * 0x1p-24;
    return too_large(CutTo(x, bits, false)) ? x * HUGE_VAL : CutTo(x, bits, false);
  };
  add(cast, [&](double x) { return subnormal(x) || too_large(x); });
  add([=](double x) { return subnormal(x) ? 0 : cast(x); }, subnormal);
  add([=, &half](double x) { return too_large(x) ? std::copysign(half.highest, x) : cast(x); },
      too_large);
  return ways;
}

// Raises each of `largest` to the largest size in its block: `block` neighbours along an axis of
// `length` elements, which lie `stride` apart.
void RaiseToBlocks(const Doubles& values, int64_t length, int64_t stride, int64_t block,
                   const Doubles& largest) {
  std::vector<double> most(stride);
  for (int64_t slab = 0; slab < std::ssize(values.span()); slab += length * stride) {
    for (int64_t first = 0; first < length; first += block) {
      const int64_t begin = slab + first * stride;
      const int64_t end = slab + std::min(length, first + block) * stride;
      std::ranges::fill(most, 0);
      for (int64_t i = begin; i < end; ++i)
        most[i % stride] = std::max(most[i % stride], std::abs(FiniteOrZero(values[i])));
      for (int64_t i = begin; i < end; ++i) largest[i] = std::max(largest[i], most[i % stride]);
    }
  }
}

// The distance between neighbouring codes at each element. Blocks may run along any axis, or
// through memory, so each element gets the coarsest of those.
Doubles QuantizationSteps(const Packing::Operand& operand, const Doubles& values, int bits,
                          int64_t block, bool half_scales) {
  Doubles steps(operand.elements);
  if (operand.elements == 0) return steps;
  if (block == 0) block = operand.elements;
  RaiseToBlocks(values, operand.elements, 1, block, steps);
  int64_t stride = operand.elements;
  for (const int64_t length : operand.tensor->dims()) {
    stride /= length;
    RaiseToBlocks(values, length, stride, block, steps);
  }
  const double codes = std::ldexp(1, bits - 1) - 1;
  // A subnormal f16 scale is off by up to 2^-25, and each code multiplies that.
  const double least = half_scales ? codes * 0x1p-24 : 0;
  for (double& step : steps.span()) step = step > 0 ? step / codes + std::min(step, least) : 0;
  return steps;
}

}  // namespace

double CutTo(double value, int bits, bool truncate) {
  int exponent = 0;
  const double whole = std::ldexp(std::frexp(value, &exponent), bits);
  return std::ldexp(truncate ? std::trunc(whole) : std::nearbyint(whole), exponent - bits);
}

void ExcuseNarrowedInputs(const InputPerturber& perturber, const DerivedLimits& limits,
                          size_t output, int bits, std::span<const Miss> misses, Leeway& leeway) {
  std::vector<Miss> open(misses.begin(), misses.end());
  for (const Narrowing& narrow : NarrowingsTo(bits, perturber, limits.benign())) {
    if (open.empty()) return;
    const auto moved = perturber.Run(0, [&](const InputElement& x) { return narrow(x.value); });
    if (moved.empty()) continue;
    std::erase_if(open, [&](const Miss& miss) {
      const double other = moved[output].values[miss.index];
      const double near =
          limits.answer().operand.dtype->floating() ? limits.Around(miss.index, other) : 0.5;
      const bool lost =
          !std::isfinite(other) && !std::isfinite(miss.got) && std::isfinite(miss.expected);
      if (!lost && (other == miss.expected || !(std::abs(miss.got - other) <= near))) return false;
      const double reach = std::abs(other - miss.expected) + near;
      leeway.widened[miss.index] = std::isfinite(reach) ? reach : HUGE_VAL;
      return true;
    });
  }
}

std::vector<Doubles> MeasureQuantization(const InputPerturber& perturber,
                                         const std::vector<Answer>& answers,
                                         const proto::Traits& traits, bool half_scales) {
  std::vector<Doubles> steps(perturber.inputs().size());
  for (size_t k = 0; k < steps.size(); ++k) {
    const Packing::Operand& operand = perturber.packing().operands()[k];
    const auto bits = traits.quantized_inputs().find(operand.declared->name());
    if (bits == traits.quantized_inputs().end()) continue;
    steps[k] = QuantizationSteps(operand, perturber.inputs()[k], bits->second,
                                 traits.quantization_block(), half_scales);
  }
  const int trials = kQuantizedTrials * (answers[0].operand.elements < kSmallOutput ? 2 : 1);
  std::vector<Doubles> errors = MeasureMovement(answers, trials, [&](int trial) {
    return perturber.Run(trial, [&](const InputElement& x) {
      const Doubles& own = steps[x.operand];
      return own.data() == nullptr ? x.value : x.value + own[x.index] * ToSigned(x.own) / 2;
    });
  });
  for (size_t k = 0; k < answers.size(); ++k) PoolByRows(answers[k], kMostPooled, errors[k]);
  return errors;
}

}  // namespace assay
