#include "runner/measure/diagnosis/diagnosis.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "runner/base/case_name.h"
#include "runner/base/error.h"
#include "runner/base/problem.h"
#include "runner/base/text.h"
#include "runner/measure/diagnosis/condition.h"
#include "runner/measure/diagnosis/trials.h"
#include "runner/plan/repro.h"

namespace assay {
namespace {

using Outcome = Trials::Outcome;

constexpr std::chrono::seconds kTimePerFailure(4);
constexpr std::chrono::seconds kTimeInAll(8);
constexpr int kShrinkRounds = 3;

// One thing less in an experiment, with the words for what is gone.
struct Removal {
  std::string what;
  Experiment rest;
};

std::vector<Removal> RemovalsFrom(const proto::Op& op, const Experiment& experiment) {
  std::vector<Removal> removals;
  const auto add = [&](const std::string& what) -> Experiment& {
    return removals.emplace_back(Removal{what, experiment}).rest;
  };
  const proto::CaseSpec& spec = experiment.spec;
  if (const std::string suffix = VariantSuffix(experiment.variant); !suffix.empty())
    add("`" + suffix.substr(1) + "`").variant.Clear();
  if (!spec.recipe().empty()) {
    proto::CaseSpec& plain =
        add(fmt::format("`{}` values{}{}", spec.recipe(),
                        spec.recipe_operand().empty() ? "" : " in ", spec.recipe_operand()))
            .spec;
    plain.clear_recipe();
    plain.clear_recipe_operand();
  }
  for (int i = 0; i < spec.attributes_size(); ++i)
    add("`" + AttributeText(spec.attributes(i)) + "`")
        .spec.mutable_attributes()
        ->DeleteSubrange(i, 1);
  for (int i = 0; i < spec.inputs_size(); ++i) {
    const proto::Tensor& input = spec.inputs(i);
    proto::CaseSpec& usual =
        add(fmt::format("`{}={}`", input.name(), DimsText(DimsOf(input)))).spec;
    usual.mutable_inputs()->DeleteSubrange(i, 1);
    if (op.operands(IndexOf(op.operands(), input.name())).optional())
      usual.add_optional_operands(input.name());
  }
  for (int i = 0; i < spec.optional_operands_size(); ++i) {
    if (spec.optional_operands(i) == spec.recipe_operand()) continue;
    add("`" + spec.optional_operands(i) + "`")
        .spec.mutable_optional_operands()
        ->DeleteSubrange(i, 1);
  }
  return removals;
}

class Diagnoser {
 public:
  Diagnoser(const proto::Op& op, Experiment failing, Trials& trials)
      : op_(op), best_(std::move(failing)), trials_(trials) {}

  const Experiment& best() const { return best_; }

  void Shrink() {
    for (int round = 0; round < kShrinkRounds; ++round) {
      const std::string before = CaseName(op_, best_.spec);
      while (std::ranges::any_of(RemovalsFrom(op_, best_),
                                 [&](const Removal& removal) { return Take(removal.rest); })) {
      }
      for (int i = 0; i < best_.spec.dims_size(); ++i) {
        // A kernel or an op may need two sizes to be equal.
        if (std::ranges::count(best_.spec.dims(), best_.spec.dims(i)) > 1) ShrinkSize(i, true);
        ShrinkSize(i, false);
      }
      if (CaseName(op_, best_.spec) == before) return;
    }
  }

  std::string Describe(const proto::Case& smallest) {
    std::vector<std::string> clauses;
    std::string examples;
    for (int i = 0; i < best_.spec.dims_size(); ++i) {
      const auto fails_at = [&](int64_t value) -> std::optional<bool> {
        const Outcome outcome = trials_.Run(WithSize(i, value, false)).outcome;
        return outcome == Outcome::kUnknown ? std::nullopt
                                            : std::optional(outcome != Outcome::kPasses);
      };
      const Condition found = FindCondition(smallest.size_names(i), best_.spec.dims(i), fails_at);
      clauses.insert(clauses.end(), found.clauses.begin(), found.clauses.end());
      if (!found.examples.empty()) examples = found.examples;
    }
    // A size that follows no rule often only changes which values are drawn.
    if (clauses.empty() && !examples.empty()) clauses.push_back(examples);
    std::vector<std::string> needs;
    for (const Removal& removal : RemovalsFrom(op_, best_)) {
      if (trials_.Run(removal.rest).outcome == Outcome::kPasses) needs.push_back(removal.what);
    }
    if (trials_.out_of_time()) return "";
    return (clauses.empty() ? "fails at every size tried"
                            : fmt::format("fails when {}", fmt::join(clauses, " and "))) +
           (needs.empty() ? "" : fmt::format("; needs {}", fmt::join(needs, " and ")));
  }

 private:
  bool Take(const Experiment& experiment) {
    const bool fails = trials_.Run(experiment).outcome == Outcome::kFails;
    if (fails) best_ = experiment;
    return fails;
  }

  Experiment WithSize(int position, int64_t value, bool equals_too) const {
    Experiment other = {Resized(best_.spec, position, value), best_.variant};
    if (equals_too)
      std::ranges::replace(*other.spec.mutable_dims(), best_.spec.dims(position), value);
    return other;
  }

  // Climbs to the first common size that fails, and then bisects below it. A fault may need the
  // rest that its size leaves in a tile, so that is among the common sizes.
  void ShrinkSize(int position, bool equals_too) {
    const int64_t start = best_.spec.dims(position);
    std::set<int64_t> rungs;
    for (int64_t power = 1; power < start; power *= 2)
      rungs.insert({power, power + 1, power + start % power, start % (2 * power)});
    int64_t passes = 0;
    for (const int64_t rung : rungs) {
      if (rung >= start || (rung > 0 && Take(WithSize(position, rung, equals_too)))) break;
      passes = rung;
    }
    while (best_.spec.dims(position) - passes > 1) {
      const int64_t middle = (passes + best_.spec.dims(position)) / 2;
      if (!Take(WithSize(position, middle, equals_too))) passes = middle;
    }
  }

  const proto::Op& op_;
  Experiment best_;
  Trials& trials_;
};

// Other causes come by chance, take too long to bring back, or say all in their message.
bool CanDiagnose(const Job& job, const Test& test, proto::Cause cause) {
  const auto from_file = [](const proto::Tensor& tensor) { return !tensor.file().empty(); };
  return std::holds_alternative<KernelCase>(job.content) && !test.variant.has_previous_case() &&
         !test.variant.has_batch() && std::ranges::none_of(job.instance->operands(), from_file) &&
         (cause == proto::MISMATCH || cause == proto::CRASH || cause == proto::OUT_OF_BOUNDS ||
          cause == proto::INPUT_MODIFIED || cause == proto::KERNEL_ERROR ||
          cause == proto::DEVICE_ERROR || cause == proto::RACE);
}

struct Failure {
  // The clearest start is a plain test that is far off and small.
  auto Rank() const {
    return std::tuple(!VariantSuffix(test->variant).empty(), IsFaint(result->accuracy()),
                      result->elements());
  }

  const Job* job;
  const Test* test;
  const proto::Result* result;
};

std::vector<Failure> ChooseFailures(const RunContext& run, const Measurements& measurements) {
  std::map<std::tuple<std::string, std::string, std::string, proto::Cause>, Failure> chosen;
  for (const Job& job : run.plan.jobs) {
    for (const Test& test : job.tests) {
      const auto found = measurements.find(&test);
      if (found == measurements.end()) continue;
      const proto::Result& result = found->second.result;
      const proto::Cause cause = found->second.cause();
      if (test.implementation->Is(kAssayFixedSizes) || !CanDiagnose(job, test, cause) ||
          run.policy.Find(test.id, run.plan.environments[test.environment]).Expects(cause))
        continue;
      const Failure failure = {&job, &test, &result};
      Failure& held =
          chosen.try_emplace({result.op(), result.kernel(), result.device(), cause}, failure)
              .first->second;
      if (failure.Rank() < held.Rank()) held = failure;
    }
  }
  std::vector<Failure> failures;
  failures.reserve(chosen.size());
  for (const auto& [key, failure] : chosen) failures.push_back(failure);
  return failures;
}

std::optional<proto::Diagnosis> Diagnose(const Failure& failure, const Options& options,
                                         Trials& trials) {
  const proto::Op& op = std::get<KernelCase>(failure.job->content).op->description;
  Diagnoser diagnoser(op, {ParseCase(op, failure.job->instance->name()), failure.test->variant},
                      trials);
  if (trials.Run(diagnoser.best(), /*fresh_worker=*/true).outcome < Outcome::kFailsFaintly)
    return std::nullopt;
  diagnoser.Shrink();
  // A kernel that keeps state, or fails by chance, may have led the search astray.
  const Trials::Trial smallest = trials.Run(diagnoser.best(), /*fresh_worker=*/true);
  if (smallest.outcome < Outcome::kFailsFaintly) return std::nullopt;
  const Test& test = smallest.job->tests[0];
  proto::Diagnosis diagnosis;
  diagnosis.set_id(failure.test->id);
  diagnosis.set_device(failure.result->device());
  diagnosis.set_smallest(test.id.substr(test.implementation->IdPrefix().size()));
  diagnosis.set_message(smallest.message);
  diagnosis.set_condition(diagnoser.Describe(*smallest.job->instance));
  if (diagnosis.smallest() == smallest.job->instance->name()) {
    Options plain = options;
    // --shape and --explore do not go together.
    plain.repro = ReplaceAll(plain.repro, fmt::format(" --explore {}", options.explore), "");
    diagnosis.set_repro(ReproCommand(
        plain, {Repro::kAccuracy, {&test}, " --shape " + ShellQuote(diagnosis.smallest())}));
  }
  return diagnosis;
}

}  // namespace

void DiagnoseFailures(const RunContext& run, MeasuredRun& measured) {
  if (run.options.no_diagnosis) return;
  const std::vector<Failure> failures = ChooseFailures(run, measured.tests);
  if (failures.empty()) return;
  Trials trials(run);
  const Trials::Clock::time_point end = Trials::Clock::now() + kTimeInAll;
  for (const Failure& failure : failures) {
    if (Trials::Clock::now() > end) {
      measured.description.add_notes(
          "there was no time to shrink every failure; -k with one kernel does that for it");
      return;
    }
    trials.Start(*failure.job, *failure.test, failure.result->accuracy(),
                 Trials::Clock::now() + kTimePerFailure);
    try {
      if (auto diagnosis = Diagnose(failure, run.options, trials))
        *measured.description.add_diagnoses() = std::move(*diagnosis);
    } catch (const InputError& error) {
      // The op's own code failed on a case that is no test of this run.
      measured.description.add_notes(
          fmt::format("{} could not be shrunk: {}", failure.test->id, error.what()));
    }
  }
}

}  // namespace assay
