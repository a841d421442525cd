#include "runner/worker/accuracy/limits.h"

#include <algorithm>

namespace assay {
namespace {

// How much larger than the terms of a direct sum those of Winograd or an FFT are taken to be.
constexpr double kTransformGain = 8;
// The same where the terms' errors do not average out: harsh data, or at most kFewTransformTerms.
constexpr double kHarshTransformGain = 16;
constexpr int64_t kFewTransformTerms = 144;
// Winograd's F(4x4, 3x3) scales an outlier by up to 100 before any weight makes it smaller.
constexpr double kTransformRange = 128;

// The RMS of an output is steady enough to cap the loose traits from this many elements.
constexpr double kSteadySignalElements = 1024;

double Roundoff(int bits) { return std::ldexp(1, -bits); }

// Measured noise may reach this many times its RMS in one element. It counts with this weight in
// the statistics, which allow twice their deviation.
constexpr double kNoisePeak = 7;
constexpr double kNoiseWeight = 0.75;

double RmsOf(const Answer& answer, double& count) {
  double squares = 0;
  answer.ForEachElement([&](int64_t i) {
    if (!std::isfinite(answer.values[i])) return;
    squares += answer.values[i] * answer.values[i];
    ++count;
  });
  return std::sqrt(squares / std::max(count, 1.0));
}

// The formulas are for f32. Those for f64 keep a margin of 32, as the reference is no more exact.
constexpr double kDoubleOverSingle = 0x1p-24;

bool IsAllDouble(const Packing& packing) {
  return std::ranges::none_of(packing.operands(),
                              [](const Packing::Operand& operand) {
                                return operand.tensor->present() && operand.dtype->floating() &&
                                       operand.dtype->abi.bits < 64;
                              }) &&
         std::ranges::any_of(packing.operands(), [](const Packing::Operand& operand) {
           return !operand.declared->output() && operand.dtype->floating();
         });
}

bool NarrowsInputs(const Packing& packing, int bits) {
  if (bits >= GetDType("f32").precision) return false;  // The default, for f64 too.
  return std::ranges::any_of(packing.operands(), [&](const Packing::Operand& operand) {
    return !operand.declared->output() && operand.tensor->present() &&
           operand.dtype->precision > bits;
  });
}

}  // namespace

const DType& StagingType(const Packing& packing) {
  const DType* coarsest = &GetDType("f32");
  for (const Packing::Operand& operand : packing.operands()) {
    const DType* dtype = operand.dtype;
    const bool eligible = operand.tensor->present() && dtype->floating() && dtype->abi.bits == 16;
    if (eligible && dtype->precision < coarsest->precision) coarsest = dtype;
  }
  return *coarsest;
}

DerivedLimits::DerivedLimits(const Solution& solution, const Answer& answer,
                             const proto::Traits& traits, const Leeway* leeway)
    : answer_(answer),
      leeway_(leeway),
      benign_((solution.benign() || answer.traced()) && answer.operand.dtype->floating()),
      by_element_(leeway != nullptr && leeway->by_element()),
      rows_share_errors_(leeway != nullptr &&
                         (leeway->rows_share_errors || leeway->traced != nullptr)),
      noise_weight_(kNoiseWeight) {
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
  // A row's staged values can all round one way, but rows do so independently, unless all of them
  // are scaled by the same few numbers.
  constexpr int64_t kFewFactors = 4;
  int64_t rows = answer.width > 0 ? answer.operand.elements / answer.width : 0;
  for (const Packing::Operand& operand : solution.packing().operands()) {
    if (!operand.declared->output() && operand.elements > 0 && operand.elements <= kFewFactors)
      rows = std::min(rows, operand.elements);
  }
  formula_.staged_bias = 1 / std::sqrt(static_cast<double>(std::max<int64_t>(rows, 1)));

  SetSums(traits);
  SetQuantization(solution.packing(), traits);
  const auto terms = static_cast<double>(std::max<int64_t>(answer.terms, 1));
  const bool direct = (answer.flags & kAssayDirectSum) != 0 && !traits.transform();
  const DType& half = GetDType("f16");
  if (traits.accumulator_bits() == half.precision ||
      (traits.rounded_intermediates() && &staging == &half)) {
    overflows_from_ = half.highest;
  }
  if (leeway != nullptr && leeway->half_range) {
    // A subnormal f16 errs by up to 2^-25. Later steps may scale that up, and a sum repeats it.
    const bool sums = traits.accumulator_bits() == half.precision && (direct || answer.estimated);
    formula_.floor = 0x1p-22 + (sums ? 0x1p-24 * std::sqrt(terms) : 0);
  }

  // `loose` is the relative error that the traits add to each step. Narrowed inputs may be
  // truncated, which errs by up to twice the roundoff.
  double loose = 0;
  if (NarrowsInputs(solution.packing(), traits.input_bits()))
    loose += 2 * Roundoff(traits.input_bits());
  if (traits.rounded_intermediates()) loose += 2 * formula_.stage;
  if (traits.approximate_math()) loose += Roundoff(11);
  if (traits.accumulator_bits() < 24) loose += Roundoff(traits.accumulator_bits());
  formula_.step += 2 * loose;
  formula_.loose_step = loose;
  formula_.loose_sum = loose * (direct ? std::min(1.0, 2 / std::sqrt(terms)) : 1);

  if (loose == 0 && IsAllDouble(solution.packing())) {
    narrowing_ = kDoubleOverSingle;
    formula_.sum *= narrowing_;
    formula_.step *= narrowing_;
  }
  if (loose > 0 || traits.transform()) Survey(traits.transform());
  if (traits.transform()) {
    formula_.loose_sum += formula_.step + formula_.typical_sum;
    formula_.step *=
        benign() && answer.terms > kFewTransformTerms ? kTransformGain : kHarshTransformGain;
  } else if ((answer.flags & kAssayIntegerSum) != 0 && quantized_elements_ == 0) {
    const int bits = std::min(traits.accumulator_bits(),
                              traits.rounded_intermediates() ? staging.precision : 53);
    formula_.exact_up_to = std::ldexp(1, bits);
  }
}

void DerivedLimits::SetSums(const proto::Traits& traits) {
  const double unit = Roundoff(traits.accumulator_bits());
  const auto all = static_cast<double>(std::max<int64_t>(answer_.terms, 1));
  const bool in_parts = traits.accumulator_terms() > 0 && traits.accumulator_bits() < 24;
  const double terms = in_parts ? std::min<double>(all, traits.accumulator_terms()) : all;
  const bool direct = (answer_.flags & kAssayDirectSum) != 0 && !traits.transform();
  const bool truncated = traits.truncated_sums();
  // As the sum outgrows the accumulator, small terms are lost, and those errors do not cancel.
  const double lost = terms * unit * terms * unit;

  formula_.sum = terms * unit * (truncated ? 2 : 1);
  if (answer_.estimated && !truncated && (leeway_ == nullptr || !leeway_->worst_case_sums)) {
    // Terms that repeat, as functions of 16-bit values do, repeat their errors too.
    formula_.sum = std::min(formula_.sum, unit * (3 * std::sqrt(terms) + terms / 32) + lost);
  }
  // The typical errors are four standard deviations of a sum that is added up in order. Those of
  // a direct sum's parts are independent.
  const double share = direct ? std::sqrt(terms / all) : 1;
  formula_.typical_sum = unit * share * (direct && !truncated ? 1.7 : std::sqrt(terms));
  formula_.typical_drift = direct ? unit * share * std::sqrt(terms) : 0;
  (direct ? formula_.typical_drift : formula_.typical_sum) +=
      lost + (truncated ? unit * terms / 2 : 0);
  if (terms == all) return;
  const double parts = std::ceil(all / terms);
  formula_.sum += parts * Roundoff(24);
  formula_.typical_sum += std::sqrt(parts) * Roundoff(24);
}

void DerivedLimits::SetQuantization(const Packing& packing, const proto::Traits& traits) {
  for (const Packing::Operand& operand : packing.operands()) {
    const auto bits = traits.quantized_inputs().find(operand.declared->name());
    if (bits == traits.quantized_inputs().end() || operand.elements == 0) continue;
    const auto elements = static_cast<double>(operand.elements);
    if (quantized_elements_ == 0 || elements < quantized_elements_) quantized_elements_ = elements;
    quantized_step_ += Roundoff(bits->second);
  }
  if (quantized_elements_ == 0) return;
  if ((answer_.flags & kAssayDirectSum) == 0) {
    rows_share_errors_ = true;
    // With few rows, the whole output's RMS is as unsteady.
    noise_weight_ *= 1 + 3 * formula_.staged_bias;
  }
  // A NaN may spoil the scale of its block.
  answer_.ForEachElement([&](int64_t i) { spreads_nan_ |= std::isnan(answer_.values[i]); });
}

void DerivedLimits::Survey(bool transform) {
  double count = 0;
  rms_ = RmsOf(answer_, count);
  if (count >= kSteadySignalElements) formula_.signal = *rms_;
  if (!transform) return;
  answer_.ForEachElement([&](int64_t i) {
    spreads_nan_ |= std::isnan(answer_.values[i]);
    if (std::isfinite(answer_.values[i]))
      formula_.spread = std::max(formula_.spread, answer_.magnitude[i]);
  });
}

Allowance<double> DerivedLimits::WithLeeway(int64_t index, Allowance<double> allowed) const {
  if (const TracedLimits* traced = leeway_->traced) {
    const double rounding = answer_.operand.dtype->floating() ? 0 : allowed.limit;
    allowed.limit = std::max(allowed.limit, FiniteOrZero(traced->limit[index]) + rounding);
    allowed.deviation = std::max(allowed.deviation, traced->deviation[index]);
    allowed.bias += traced->bias[index];
  }
  if (leeway_->noise.data() != nullptr) {
    const double noise = leeway_->noise[index];
    const double shared = quantized_step_ * std::abs(answer_.values[index]);
    allowed.limit += kNoisePeak * noise + shared;
    allowed.deviation = std::hypot(allowed.deviation, noise_weight_ * noise, shared / 2);
    if (leeway_->noise_is_biased) allowed.bias += noise;
    // Many elements share the errors of a small input, so those do not average away.
    if (quantized_elements_ > 0)
      allowed.bias += shared / 2 + kNoisePeak * noise / std::sqrt(quantized_elements_);
  }
  if (leeway_->ceiling.data() != nullptr)
    allowed.limit = std::min(allowed.limit, leeway_->ceiling[index]);
  const auto widened = leeway_->widened.find(index);
  if (widened == leeway_->widened.end() || std::isinf(widened->second)) return allowed;
  if (widened->second > kJump * allowed.limit) allowed.deviation = allowed.bias = widened->second;
  allowed.limit = std::max(allowed.limit, widened->second);
  return allowed;
}

bool DerivedLimits::Jumps(int64_t index) const {
  if (!by_element_) return false;
  const auto widened = leeway_->widened.find(index);
  return widened != leeway_->widened.end() &&
         !(widened->second <= kJump * formula_.Limit(SizesAt(index)));
}

std::optional<Allowance<double>> DerivedLimits::IfFlushed(int64_t index, double got) const {
  if (got != 0 || !answer_.operand.dtype->floating()) return std::nullopt;
  Allowance<double> allowed = At(index);
  allowed.limit += Flushable(index);
  if (!(std::abs(answer_.values[index]) < allowed.limit)) return std::nullopt;
  const double harmless = HarmlessFlush(index);
  allowed.deviation = std::hypot(allowed.deviation, harmless);
  allowed.bias += harmless;
  return allowed;
}

double DerivedLimits::HarmlessFlush(int64_t index) const {
  if (double count = 0; !rms_) rms_ = RmsOf(answer_, count);
  return std::min(Flushable(index), LimitFormula<double>::kMostLoose * *rms_);
}

double DerivedLimits::Unavoidable(int64_t index) const {
  const Sizes<double> of = SizesAt(index);
  const double parts = of.magnitude + of.sensitivity;
  const auto terms = static_cast<double>(std::max<int64_t>(answer_.terms, 1));
  // Loose steps count where an op has no sums, whose formula may cancel in ways that no input
  // shows.
  return formula_.Spacing(of.size) / 2 + formula_.Floor(of) + HarmlessFlush(index) +
         (LimitFormula<double>::kStep + formula_.loose_step / terms) * parts +
         formula_.stage * std::min(of.staged, kNoisePeak / 2 * of.typical_staged) +
         formula_.step * formula_.spread / std::sqrt(terms);
}

double DerivedLimits::Around(int64_t index, double other) const {
  const double size = std::abs(other);
  if (!std::isfinite(size)) return 0;
  const double limit = std::isfinite(answer_.values[index]) ? At(index).limit : 0;
  // An estimate stages nothing for an f32 output, whatever the inputs are.
  const bool stages = !answer_.estimated || answer_.operand.dtype->precision < 24;
  return limit + formula_.Spacing(size) + (formula_.step + (stages ? formula_.stage : 0)) * size;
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

DerivedLimits::Excuse DerivedLimits::Excuses(int64_t index, double got) const {
  const double expected = answer_.values[index];
  const DType& dtype = *answer_.operand.dtype;
  const auto same = [&](double value) {
    return got == value || (std::isnan(got) && std::isnan(value));
  };
  const bool may_ignore = std::isfinite(got) || (answer_.flags & kAssayIgnoredAreFinite) == 0;
  if (same(expected) || (may_ignore && answer_.ignored.contains(index))) return Excuse::kConvention;
  for (auto [other, end] = answer_.alternatives.equal_range(index); other != end; ++other) {
    const double near = dtype.floating() ? Around(index, other->second) : 0.5;
    if (same(other->second) || std::abs(got - other->second) <= near) return Excuse::kConvention;
  }
  if (by_element_) {
    const auto widened = leeway_->widened.find(index);
    if (widened != leeway_->widened.end() && std::isinf(widened->second))
      return Excuse::kArithmetic;
    if (leeway_->traced != nullptr && std::isinf(leeway_->traced->limit[index]))
      return Excuse::kArithmetic;
  }
  // No integer stands for a NaN, so quantising may lose one.
  if ((std::isnan(got) && spreads_nan_) || (std::isnan(expected) && quantized_elements_ > 0))
    return Excuse::kArithmetic;
  if (!std::isfinite(expected) || !dtype.floating()) return Excuse::kNone;

  const bool at_the_end =
      std::isnan(got) ? dtype.abi.code == kAssayFloat8E4M3 : std::abs(got) >= dtype.highest;
  const double towards = std::isnan(got) ? std::abs(expected) : std::copysign(1, got) * expected;
  const bool allowed = std::isfinite(got) || (answer_.flags & kAssaySaturates) == 0;
  if (at_the_end && allowed && towards + At(index).limit >= dtype.highest)
    return Excuse::kConvention;
  // A transformed tile mixes its neighbours' terms, and scales them up.
  const double range = benign() ? kTransformGain : kTransformRange;
  const double magnitude =
      std::max({std::abs(expected), answer_.magnitude[index], range * formula_.spread});
  return !std::isfinite(got) && magnitude > overflows_from_ ? Excuse::kArithmetic : Excuse::kNone;
}

}  // namespace assay
