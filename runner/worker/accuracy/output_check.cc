#include "runner/worker/accuracy/output_check.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runner/worker/accuracy/perturb/conditioning.h"
#include "runner/worker/accuracy/perturb/narrowed_inputs.h"
#include "runner/worker/accuracy/perturb/parameters.h"
#include "runner/worker/accuracy/perturb/refine.h"
#include "runner/worker/accuracy/perturb/ties.h"
#include "runner/worker/accuracy/strays.h"

namespace assay {
namespace {

// With more wrong elements than this, none is looked at by itself.
constexpr double kMostMisses = 1 << 22;

}  // namespace

const std::vector<Doubles>& SolvedCase::inputs() {
  if (inputs_.empty()) inputs_ = solution_.Unpack(packed_);
  return inputs_;
}

const TracedLimits* SolvedCase::Traced(size_t output, const proto::Traits& traits, bool closer) {
  const std::string key = fmt::format("{} {}", closer, traits.ShortDebugString());
  auto& traces = solution_.memo().traces;
  if (!traces.contains(key)) traces[key] = solution_.Trace(inputs(), traits, closer);
  return traces[key].empty() ? nullptr : &traces[key][output];
}

const Answer& SolvedCase::Refined(size_t output) {
  std::vector<Answer>& refined = solution_.memo().refined;
  if (refined.empty()) {
    refined = RefineErrorTerms(Perturber("refine"), solution_.answers(),
                               MeasureParameters(solution_, inputs()));
  }
  return refined[output];
}

const Doubles& SolvedCase::Conditioning(size_t output) {
  std::vector<Doubles>& movement = solution_.memo().conditioning;
  if (movement.empty())
    movement = MeasureConditioning(Perturber("conditioning"), solution_.answers());
  return movement[output];
}

const Doubles& SolvedCase::Quantization(size_t output, const proto::Traits& traits,
                                        bool half_scales) {
  const auto& bits = traits.quantized_inputs();
  std::vector<Doubles>& errors =
      quantization_[fmt::format("{} {} {}", std::map<std::string, int>(bits.begin(), bits.end()),
                                traits.quantization_block(), half_scales)];
  if (errors.empty())
    errors = MeasureQuantization(Perturber("quantize"), solution_.answers(), traits, half_scales);
  return errors[output];
}

OutputCheck::OutputCheck(SolvedCase& solved, size_t output, proto::Traits traits,
                         const proto::Tolerance& tolerance, const std::byte* data, bool hasty)
    : solved_(solved),
      output_(output),
      traits_(std::move(traits)),
      tolerance_(tolerance),
      data_(data),
      answer_(&solved.solution().answers()[output]) {
  if (!traits_.quantized_inputs().empty() && answer_->operand.elements > 0)
    leeway_.noise = solved_.Quantization(output_, traits_, false).Borrow();
  if (answer_->traced()) leeway_.traced = solved_.Traced(output_, traits_, /*closer=*/false);
  Compare();
  if (!right()) LookCloser(hasty);
  if (!right() && answer_->estimated && !hasty) TryTrace();
  // Moving the inputs says nothing about the roundings that a trace has found.
  if (right() && answer_->operand.dtype->floating() && leeway_.traced == nullptr) HoldToCeiling();
  if (right() && facts_.weak() && HasLooseTraits()) facts_.set_weak(!PassesWithoutTraits());
}

bool OutputCheck::HasLooseTraits() const {
  const DerivedLimits limits = Limits();
  return limits.loose_step() > 0 || traits_.transform() || traits_.truncated_sums() ||
         limits.quantized_elements() > 0;
}

bool OutputCheck::PassesWithoutTraits() const {
  proto::Traits exact;
  exact.set_input_bits(GetDType("f32").precision);
  exact.set_accumulator_bits(GetDType("f32").precision);
  proto::Tolerance tolerance = tolerance_;
  tolerance.set_rtol(std::max(tolerance.rtol(), LimitFormula<double>::kMostLoose));
  const OutputCheck check(solved_, output_, exact, tolerance, data_, /*hasty=*/true);
  return check.right() && !check.facts().weak();
}

std::vector<Miss> OutputCheck::Misses() const {
  std::vector<Miss> misses;
  Comparator(Limits(), tolerance_).Compare(data_, [&](const Miss& miss) {
    misses.push_back(miss);
  });
  return misses;
}

void OutputCheck::LookCloser(bool hasty) {
  // Takes one step, unless the output is settled or the step does not apply.
  const auto step = [&](bool applies, const auto& take) {
    if (right() || !applies) return;
    take();
    Compare();
  };
  const auto has_misses = [&] { return facts_.wrong() > 0 && facts_.wrong() <= kMostMisses; };
  const bool floating = answer_->operand.dtype->floating();
  const bool quantized = !traits_.quantized_inputs().empty();
  const int half_bits = GetDType("f16").precision;
  const bool half_inputs = traits_.input_bits() == half_bits;

  step(answer_->traced() && !hasty,
       [&] { leeway_.traced = solved_.Traced(output_, traits_, /*closer=*/true); });
  step(floating && (half_inputs || traits_.accumulator_bits() == half_bits), [&] {
    leeway_.half_range = true;
    if (quantized && half_inputs)
      leeway_.noise = solved_.Quantization(output_, traits_, true).Borrow();
  });
  step(floating && answer_->estimated, [&] { answer_ = &solved_.Refined(output_); });
  step(floating && answer_->estimated && !solved_.solution().benign(),
       [&] { leeway_.worst_case_sums = true; });
  step(floating && answer_->estimated && !quantized, [&] {
    leeway_.noise = ResidueOfIdentity(solved_.Perturber("identity"), *answer_, output_,
                                      solved_.solution().benign());
    leeway_.noise_is_biased = leeway_.noise.data() != nullptr;
  });
  step(has_misses() && traits_.input_bits() < 24, [&] {
    ExcuseNarrowedInputs(solved_.Perturber("narrow"), Limits(), output_, traits_.input_bits(),
                         Misses(), leeway_);
  });
  step(has_misses() && floating && answer_->estimated && !solved_.solution().benign(), [&] {
    for (const double size : solved_.Perturber("").InputSizes())
      ExcuseRoundedExponents(Limits(), Misses(), size, leeway_);
  });
  // Ties excuse near misses one by one, and leave them in the statistics.
  const bool hopeless =
      facts_.error() <= kJump && std::max(facts_.rms_ratio(), facts_.bias_ratio()) > 1;
  step(has_misses() && answer_->estimated && !hopeless && !(hasty && floating),
       [&] { ExcuseTies(solved_.Perturber("ties"), Limits(), output_, Misses(), leeway_); });
  step(floating && answer_->estimated && MayBeStrays(Limits(), facts_),
       [&] { ExcuseStrays(Limits(), Misses(), leeway_); });
  if (right() || facts_.wrong() > 0 || quantized || Limits().loose_step() == 0) return;
  leeway_.noise = AmplifiedErrors(Limits(), solved_.Conditioning(output_));
  Compare();
}

// A trace sees roundings that no input reaches. It clears a kernel only if its limits are sharp.
void OutputCheck::TryTrace() {
  leeway_.traced = solved_.Traced(output_, traits_, /*closer=*/true);
  if (leeway_.traced == nullptr) return;
  Compare();
  if (right() && !facts_.weak()) return;
  leeway_.traced = nullptr;
  Compare();
}

void OutputCheck::HoldToCeiling() {
  const DerivedLimits limits = Limits();
  if (!facts_.weak() && !(HasLooseTraits() && MayReachCeiling(limits, data_))) return;
  Ceiling ceiling = FindCeiling(limits, leeway_, solved_.Conditioning(output_), tolerance_, data_);
  if (ceiling.limits.data() == nullptr) return;
  leeway_.ceiling = std::move(ceiling.limits);
  Compare();
  facts_.set_ceiling_ratio(ceiling.ratio);
  facts_.set_derived_ratio(std::max(facts_.derived_ratio(), ceiling.derived_ratio));
  if (ceiling.rejects_perturbed) facts_.set_weak(false);
}

}  // namespace assay
