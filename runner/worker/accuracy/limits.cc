#include "runner/worker/accuracy/limits.h"

#include <algorithm>

namespace assay {
namespace {

// How much larger than the terms of a direct sum those of Winograd or an FFT are taken to be.
constexpr double kTransformGain = 8;

// The RMS of an output is steady enough to cap the loose traits from this many elements.
constexpr double kSteadySignalElements = 1024;

double Roundoff(int bits) { return std::ldexp(1, -bits); }

// The type that intermediates may be stored in: the coarsest 16-bit type in use, or else f32.
const DType& StagingType(const Packing& packing) {
  const DType* coarsest = &GetDType("f32");
  for (const Packing::Operand& operand : packing.operands()) {
    const DType* dtype = operand.dtype;
    const bool eligible = operand.tensor->present() && dtype->floating() && dtype->abi.bits == 16;
    if (eligible && dtype->precision < coarsest->precision) coarsest = dtype;
  }
  return *coarsest;
}

bool NarrowsInputs(const Packing& packing, int bits) {
  return std::ranges::any_of(packing.operands(), [&](const Packing::Operand& operand) {
    return !operand.declared->output() && operand.tensor->present() &&
           operand.dtype->precision > bits;
  });
}

}  // namespace

DerivedLimits::DerivedLimits(const Solution& solution, const Answer& answer,
                             const proto::Traits& traits)
    : answer_(answer), benign_(solution.benign() && answer.operand.dtype->floating()) {
  const DType& output = *answer.operand.dtype;
  const DType& staging = StagingType(solution.packing());
  if (output.floating()) {
    formula_.least_normal = std::ldexp(1, output.min_exponent);
    formula_.relative_spacing = 2 * Roundoff(output.precision);
    formula_.least_spacing = std::ldexp(formula_.relative_spacing, output.min_exponent);
  }
  // This covers an f32 step that underflows or overflows near the end of its range, even after
  // later steps have scaled its error.
  formula_.floor = 0x1p-116;
  formula_.stage = Roundoff(staging.precision);
  formula_.staged_floor = std::ldexp(8 * formula_.stage, staging.min_exponent);
  // A row's staged values can all round one way, but rows do so independently.
  const int64_t rows = answer.width > 0 ? answer.operand.elements / answer.width : 0;
  formula_.staged_bias = 1 / std::sqrt(static_cast<double>(std::max<int64_t>(rows, 1)));

  const double unit = Roundoff(traits.accumulator_bits());
  const auto terms = static_cast<double>(std::max<int64_t>(answer.terms, 1));
  const bool direct = (answer.flags & kAssayDirectSum) != 0 && !traits.transform();
  formula_.sum = terms * unit * (traits.truncated_sums() ? 2 : 1);
  // The typical errors are four standard deviations of a sum that is added up in order.
  formula_.typical_sum = unit * (direct && !traits.truncated_sums() ? 1.7 : std::sqrt(terms));
  formula_.typical_drift = direct ? unit * std::sqrt(terms) : 0;
  if (traits.truncated_sums())
    (direct ? formula_.typical_drift : formula_.typical_sum) += unit * terms / 2;

  // As the sum outgrows the accumulator, small terms are lost, and those errors do not cancel.
  (direct ? formula_.typical_drift : formula_.typical_sum) += terms * unit * terms * unit;

  const DType& half = GetDType("f16");
  if (traits.accumulator_bits() == half.precision ||
      (traits.rounded_intermediates() && &staging == &half)) {
    overflows_from_ = half.highest;
  }

  // `loose` is the relative error that the traits add to each step. Narrowed inputs may be
  // truncated, which errs by up to twice the roundoff.
  double loose = 0;
  if (NarrowsInputs(solution.packing(), traits.input_bits()))
    loose += 2 * Roundoff(traits.input_bits());
  if (traits.rounded_intermediates()) loose += 2 * formula_.stage;
  if (traits.approximate_math()) loose += Roundoff(11);
  if (traits.accumulator_bits() < 24) loose += unit;
  formula_.step += 2 * loose;
  formula_.loose_step = loose;
  formula_.loose_sum = loose * (direct ? std::min(1.0, 2 / std::sqrt(terms)) : 1);

  if (loose > 0 || traits.transform()) Survey(traits.transform());
  if (traits.transform()) {
    formula_.loose_sum += formula_.step + formula_.typical_sum;
    formula_.step *= kTransformGain;
  } else if ((answer.flags & kAssayIntegerSum) != 0) {
    const int bits = std::min(traits.accumulator_bits(),
                              traits.rounded_intermediates() ? staging.precision : 53);
    formula_.exact_up_to = std::ldexp(1, bits);
  }
}

void DerivedLimits::Survey(bool transform) {
  double squares = 0;
  double count = 0;
  answer_.ForEachElement([&](int64_t i) {
    spreads_nan_ = spreads_nan_ || (transform && std::isnan(answer_.values[i]));
    if (!std::isfinite(answer_.values[i])) return;
    if (transform) formula_.spread = std::max(formula_.spread, answer_.magnitude[i]);
    squares += answer_.values[i] * answer_.values[i];
    ++count;
  });
  if (count >= kSteadySignalElements) formula_.signal = std::sqrt(squares / count);
}

LimitFormula<float> DerivedLimits::InFloats() const {
  // Subnormal numbers are slow on some CPUs, and are nothing beside the floor.
  const auto narrow = [](double value) {
    return std::abs(value) < 0x1p-126 ? 0 : static_cast<float>(value);
  };
  const LimitFormula<double>& f = formula_;
  return {.relative_spacing = narrow(f.relative_spacing),
          .least_spacing = narrow(f.least_spacing),
          .least_normal = narrow(f.least_normal),
          .sum = narrow(f.sum),
          .step = narrow(f.step),
          .stage = narrow(f.stage),
          .floor = narrow(f.floor),
          .staged_floor = narrow(f.staged_floor),
          .staged_bias = narrow(f.staged_bias),
          .exact_up_to = narrow(f.exact_up_to),
          .spread = narrow(f.spread),
          .typical_sum = narrow(f.typical_sum),
          .typical_drift = narrow(f.typical_drift),
          .loose_step = narrow(f.loose_step),
          .loose_sum = narrow(f.loose_sum),
          .signal = narrow(f.signal)};
}

bool DerivedLimits::Excuses(int64_t index, double got) const {
  const double expected = answer_.values[index];
  const DType& dtype = *answer_.operand.dtype;
  const auto same = [&](double value) {
    return got == value || (std::isnan(got) && std::isnan(value));
  };
  if (same(expected) || answer_.ignored.contains(index)) return true;
  if (std::isnan(got) && spreads_nan_) return true;
  const double limit = std::isfinite(expected) ? At(index).limit : 0;
  for (auto [other, end] = answer_.alternatives.equal_range(index); other != end; ++other) {
    const double size = std::abs(other->second);
    const double near =
        std::isfinite(size)
            ? limit + formula_.Spacing(size) + (LimitFormula<double>::kStep + formula_.stage) * size
            : 0;
    if (same(other->second) || std::abs(got - other->second) <= near) return true;
  }
  if (!std::isfinite(expected) || !dtype.floating()) return false;

  // A transformed tile mixes its neighbours' terms, and scales them up.
  const double magnitude = std::max(answer_.magnitude[index], kTransformGain * formula_.spread);
  if (!std::isfinite(got) && magnitude > overflows_from_) return true;
  if (got == 0) return std::abs(expected) < Flushable(index) + limit;
  // Overflowed or saturated.
  if (std::abs(expected) + limit < dtype.highest) return false;
  if (std::isnan(got)) return dtype.abi.code == kAssayFloat8E4M3;
  return std::signbit(got) == std::signbit(expected) && std::abs(got) >= dtype.highest;
}

}  // namespace assay
