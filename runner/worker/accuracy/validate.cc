#include "runner/worker/accuracy/validate.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "runner/base/fault.h"
#include "runner/worker/accuracy/plain.h"
#include "runner/worker/accuracy/recipes.h"

namespace assay {
namespace {

// The reference's outputs as a kernel would store them, with the validated ones times `factor`.
std::vector<Doubles> ReferenceOutputs(const Solution& solution, double factor) {
  std::vector<Doubles> outputs;
  for (const Answer& answer : solution.answers()) {
    const Packing::Operand& operand = answer.operand;
    const std::span<double> values = outputs.emplace_back(operand.elements).span();
    std::ranges::transform(answer.values.span(), values.begin(), [&](double value) {
      if (operand.declared->validated()) value *= factor;
      return operand.dtype->floating() ? value : std::nearbyint(value);
    });
    std::vector<std::byte> packed(operand.bytes);
    RoundInput(*operand.dtype, values, packed.data());
  }
  return outputs;
}

// Whether the validator accepts zeros or a 10% error, where that is not the reference's answer.
bool AcceptsSpoiled(SolvedCase& solved, double looseness) {
  const std::vector<Doubles> right = ReferenceOutputs(solved.solution(), 1);
  const auto same = [](const Doubles& a, const Doubles& b) {
    return std::ranges::equal(a.span(), b.span(), [](double x, double y) {
      return x == y || std::isnan(x) || std::isnan(y);
    });
  };
  const auto accepts = [&](double factor) {
    const std::vector<Doubles> spoiled = ReferenceOutputs(solved.solution(), factor);
    return !std::ranges::equal(spoiled, right, same) &&
           !solved.solution().Validate(solved.inputs(), spoiled, looseness);
  };
  return accepts(0) || accepts(1 - kPerturbation);
}

}  // namespace

proto::OutputAccuracy Validate(SolvedCase& solved, const proto::Traits& traits,
                               std::span<const RunOutput> runs) {
  const Solution& solution = solved.solution();
  proto::OutputAccuracy facts;
  facts.set_run(runs[0].run);
  const auto& answers = solution.answers();
  if (std::ranges::all_of(answers, [](const Answer& any) { return any.operand.elements == 0; }))
    return facts;
  const double looseness = DerivedLimits(solution, answers.front(), traits).loose_step();
  for (const RunOutput& run : runs) {
    const auto as_first = [&](const Answer& answer) {
      const size_t at = answer.operand.offset;
      return std::memcmp(runs[0].data + at, run.data + at, answer.operand.bytes) == 0;
    };
    if (&run != runs.data() && std::ranges::all_of(answers, as_first)) continue;
    std::vector<Doubles> outputs;
    for (const Answer& answer : answers) {
      Decode(*answer.operand.dtype, run.data + answer.operand.offset, 0,
             outputs.emplace_back(answer.operand.elements).span());
    }
    const std::optional<std::string> why = solution.Validate(solved.inputs(), outputs, looseness);
    if (!why) continue;
    if (const auto own = solution.sampled()
                             ? std::nullopt
                             : solution.Validate(solved.inputs(), ReferenceOutputs(solution, 1), 0))
      throw Fault(proto::REFERENCE_ERROR,
                  "gives an answer that the op's validator rejects: " + *own);
    facts.set_invalid(why->empty() ? "no reason given" : *why);
    facts.set_error(HUGE_VAL);
    facts.set_derived_ratio(HUGE_VAL);
    facts.set_run(run.run);
    return facts;
  }
  facts.set_weak(!solution.sampled() && AcceptsSpoiled(solved, looseness));
  return facts;
}

}  // namespace assay
