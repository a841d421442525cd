#include "runner/measure/baseline.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runner/base/error.h"
#include "runner/base/text.h"
#include "runner/measure/record.h"
#include "runner/measure/timing/stored.h"
#include "runner/measure/timing/verdicts.h"
#include "runner/measure/whole_run.h"
#include "runner/plan/old_build.h"
#include "runner/plan/selection.h"
#include "runner/plan/speed_words.h"
#include "runner/policy/golden/golden_compare.h"
#include "runner/results/result_reader.h"
#include "runner/verdict/apply.h"
#include "runner/verdict/standing.h"

namespace assay {
namespace {

std::pair<std::string, std::string> KeyOf(const Test& test) {
  return {test.id, test.kernel->description.device()};
}

// Whether this run would have made the test, had its kernel and case been there.
bool WouldSelect(const proto::Result& old, const RunContext& run, Selection& selection) {
  const Options& options = run.options;
  const auto& environments = run.plan.environments;
  return selection.TakesKind(old.device(), old.dtype()) && selection.Takes(old.id()) &&
         std::ranges::count(environments, old.device(), &proto::Environment::device) > 0 &&
         (options.accuracy || old.has_timing()) && !options.models.any() && !old.has_model() &&
         (options.user_cases.empty() || options.standard_cases) &&
         (options.plugins.empty() || !options.keep.empty() || old.from_user());
}

// A gate that compared nothing must not look like one that found nothing.
void DoubtIfNothingWasCompared(const std::string& label, proto::Results& results) {
  auto& all = *results.mutable_results();
  if (std::any_of(all.begin(), all.end(), [](const proto::Result& result) {
        const proto::Against::Method method = result.timing().against().method();
        return method == proto::Against::PAIRED || method == proto::Against::STORED;
      }))
    return;
  for (proto::Result& result : all) {
    if (!result.has_timing() || result.timing().cause() == proto::NOT_COMPARABLE) continue;
    KeepGraver({proto::INCONCLUSIVE, proto::NOT_COMPARABLE,
                label + " has a time for none of this run's tests"},
               *result.mutable_timing());
  }
}

void NoteIdenticalCode(const std::string& label, proto::Results& results) {
  const auto& all = results.results();
  const auto compared = std::count_if(
      all.begin(), all.end(), [](const auto& result) { return result.timing().has_against(); });
  const auto same = std::count_if(all.begin(), all.end(), [](const auto& result) {
    return result.timing().against().identical_code();
  });
  if (same == 0) return;
  results.add_notes(
      fmt::format("this run and {} loaded identical files, in {} of {} compared{}", label, same,
                  Count(compared, "test"),
                  results.has_shard() ? fmt::format(" by shard {}", results.shard().index()) : ""));
}

}  // namespace

double ThresholdOf(const Listing& listing, const Options& options) {
  return listing.threshold_percent ? listing.threshold_percent->value
                                   : options.speed.threshold_percent;
}

bool SameWork(const Job& a, const Job& b) {
  const auto work = [](const Job& job) {
    std::string text =
        fmt::format("{} {}", job.op->description.version(), fmt::join(job.dtypes, " "));
    for (const auto& operand : job.op->description.operands()) text += operand.SerializeAsString();
    for (const auto& tensor : job.instance->operands())
      text += fmt::format("[{}]", fmt::join(tensor.dims(), " "));
    return text;
  };
  return work(a) == work(b);
}

Baseline::Baseline(const RunContext& run)
    : run_(run),
      label_(Printable(fmt::format("{}", fmt::join(run.options.speed.baselines, ", ")))),
      options_(run.options) {
  for (const auto* jobs : {&run.plan.elsewhere, &run.plan.jobs}) {
    for (const Job& job : *jobs) {
      for (const Test& test : job.tests) planned_[KeyOf(test)] = jobs == &run.plan.jobs;
    }
  }
  try {
    const std::vector<std::string>& named = run.options.speed.baselines;
    if (named.size() == 1 && IsResultFile(named[0])) {
      ReadStored(named[0]);
    } else {
      PlanOldBuild();
    }
  } catch (const InputError& error) {
    throw InputError(fmt::format("--baseline: {}", error.what()));
  }
}

bool Baseline::BelongsHere(const Key& key) const {
  const auto found = planned_.find(key);
  return found == planned_.end() ? run_.options.shard.index == 0 : found->second;
}

void Baseline::ReadStored(const std::string& file) {
  proto::Results& old = stored_.emplace(ReadResults(file));
  proto::Results here;
  here.mutable_environments()->Add(run_.plan.environments.begin(), run_.plan.environments.end());
  if (const std::string why = WhyNotComparable(old, here); !why.empty() && options_.performance) {
    throw InputError(
        fmt::format("{} was timed on another machine: {}. Record it again on this one, or give the "
                    "old build instead",
                    label_, why));
  }
  if (old.incomplete()) notes_.push_back(label_ + " is of a run that was interrupted");
  Selection selection(run_.options);
  auto& all = *old.mutable_results();
  for (const proto::Result& result : all) {
    if (result.timing().median_ns() > 0) stored_times_.emplace(result.id(), result.device());
  }
  all.erase(std::remove_if(all.begin(), all.end(),
                           [&](const proto::Result& result) {
                             const Key key = {result.id(), result.device()};
                             return !BelongsHere(key) || !(planned_.contains(key) ||
                                                           WouldSelect(result, run_, selection));
                           }),
            all.end());
  ForgetBaseline(old);
  old.clear_shard();
  old.set_label(label_);
}

void Baseline::PlanOldBuild() {
  options_ = OptionsOfOldBuild(run_.options, notes_);
  // Goldens describe the new build.
  PolicyOptions& policy = options_.policy;
  policy.golden_folders.clear();
  policy.bitwise = policy.require_goldens = policy.update_goldens = false;
  policy_.emplace(policy);
  try {
    plan_.emplace(options_);
  } catch (const NothingSelected&) {
    return;
  }
  for (Job& job : plan_->jobs) {
    Job& others = plan_->elsewhere.emplace_back(job);
    std::erase_if(others.tests, [&](const Test& test) { return BelongsHere(KeyOf(test)); });
    std::erase_if(job.tests, [&](const Test& test) { return !BelongsHere(KeyOf(test)); });
  }
  std::erase_if(plan_->elsewhere, [](const Job& job) { return job.tests.empty(); });
  std::ranges::stable_sort(plan_->elsewhere, {}, WorkOf);
  std::erase_if(plan_->jobs, [](const Job& job) { return job.tests.empty(); });
  for (const auto* jobs : {&plan_->jobs, &plan_->elsewhere}) {
    for (const Job& job : *jobs) {
      for (const Test& test : job.tests) twins_[KeyOf(test)] = {&job, &test};
    }
  }
}

void Baseline::Check() {
  if (plan_ && policy_ && !plan_->jobs.empty())
    CheckAll({*plan_, options_, *policy_, run_.progress, "Checking the baseline's"}, ledger_);
}

const Baseline::Twin* Baseline::TwinOf(const Test& test) const {
  const auto found = twins_.find(KeyOf(test));
  return found == twins_.end() ? nullptr : &found->second;
}

void Baseline::TryOtherShards(const Ledger& now) {
  bool timed = false;
  for (const auto& [test, result] : now) {
    if (!result.has_timing()) continue;
    if (HasBaselineRatio(result.timing()) || stored_times_.contains(KeyOf(*test))) return;
    timed = true;
  }
  if (!timed) return;
  const Probe probe = MakeProbe(run_);
  const Probe probe_old = plan_ ? MakeProbe({*plan_, options_, *policy_, run_.progress}) : Probe();
  const auto has_old_time = [&](const Job& job, const Test& test) {
    const Twin* twin = TwinOf(test);
    if (twin == nullptr) return stored_times_.contains(KeyOf(test));
    return SameWork(*twin->job, job) && PassedReference(probe_old(*twin->job, *twin->test));
  };
  others_compare_ = AnyElsewhere(run_.plan, [&](const Job& job, const Test& test) {
    return test.timed && has_old_time(job, test) && PassedReference(probe(job, test));
  });
}

void Baseline::Finish(proto::Results& results) {
  proto::Results& old = *results.mutable_baseline();
  if (stored_) {
    old = std::move(*stored_);
    JudgeStoredTimes(old, results, [&](const proto::Result& result) {
      return ThresholdOf(
          run_.policy.Find(result.id(), run_.plan.environments[result.environment()]),
          run_.options);
    });
  } else if (plan_ && policy_) {
    Collect(*plan_, options_, ledger_, old);
    for (proto::Result& result : *old.mutable_results())
      policy_->Judge(plan_->environments[result.environment()], result);
  }
  old.set_schema_version(kResultsVersion);
  old.set_label(label_);
  if (!others_compare_) DoubtIfNothingWasCompared(label_, results);
  results.mutable_notes()->Add(notes_.begin(), notes_.end());
  NoteIdenticalCode(label_, results);
}

void Baseline::Apply(proto::Results& results) const {
  const Options& options = run_.options;
  ApplyBaseline(results, {.fail_on_counters = options.speed.fail_on_counters,
                          .fail_inconclusive = options.policy.fail_inconclusive,
                          .same_references = !stored(),
                          .updating_goldens = options.policy.update_goldens});
  // Without the baseline, these would pass.
  Options checking = options;
  checking.speed.relative_to.clear();
  checking.speed.min_speedup = 0;
  for (proto::Result& result : *results.mutable_results()) {
    if (result.fails_run() && !OwnStanding(results, result).fails && !result.repro().empty() &&
        result.repro().find(" --baseline ") == std::string::npos) {
      *result.mutable_repro() += SpeedWords(checking);
    }
  }
}

}  // namespace assay
