#include "runner/plan/baseline.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runner/base/text.h"
#include "runner/device/machine_key.h"
#include "runner/plan/old_build.h"
#include "runner/plan/selection.h"

namespace assay {
namespace {

std::pair<std::string, std::string> IdAndDevice(const Test& test) {
  return {test.id, test.implementation->device};
}

bool HasCase(const Plan& plan, const proto::Result& old) {
  const auto same = [&](const Job& job) {
    return job.op == old.op() && job.instance->name() == old.case_name();
  };
  return std::ranges::any_of(plan.jobs, same) || std::ranges::any_of(plan.elsewhere, same);
}

// Whether this run would have made the test, had its kernel and case been there.
bool WouldSelect(const proto::Result& old, const Plan& plan, const Options& options,
                 bool old_was_timed, Selection& selection) {
  const auto& environments = plan.environments;
  return selection.TakesKind(old.device(), old.dtype()) && selection.Takes(old.id()) &&
         std::ranges::count(environments, old.device(), &proto::Environment::device) > 0 &&
         (options.accuracy || old.has_timing() || !old_was_timed) && !options.models.any() &&
         !old.has_model() &&
         (options.user_cases.empty() || options.standard_cases || HasCase(plan, old)) &&
         (options.plugins.empty() || !options.keep.empty() || old.from_user());
}

// Equal for two jobs whose kernels take the same arguments. A model comes from one file on both
// sides, so its text is empty.
std::string DescribeWork(const Job& job) {
  const auto* content = std::get_if<KernelCase>(&job.content);
  if (content == nullptr) return "";
  const proto::Op& op = content->op->description;
  std::string text = fmt::format("{} {}", op.version(), fmt::join(content->dtypes, " "));
  for (const auto& operand : op.operands()) text += operand.SerializeAsString();
  for (const auto& tensor : job.instance->operands())
    text += fmt::format("[{}]", fmt::join(tensor.dims(), " "));
  return text;
}

}  // namespace

std::string WhyNotComparable(const proto::Results& old, const proto::Results& now) {
  for (const proto::Environment& here : now.environments()) {
    const MachineKey machine(here, MachineKey::kSpeed);
    std::optional<MachineKey> other;
    for (const proto::Environment& there : old.environments()) {
      if (there.device() == here.device() && other != machine)
        other.emplace(there, MachineKey::kSpeed);
    }
    if (other && other != machine) {
      return Printable(fmt::format("the old times are from {}, and the new from {}", other->text(),
                                   machine.text()));
    }
  }
  return "";
}

bool SameWork(const Job& a, const Job& b) { return DescribeWork(a) == DescribeWork(b); }

Baseline::Baseline(const Plan& plan, const Options& options, std::optional<proto::Results> stored)
    : label_(Printable(fmt::format("{}", fmt::join(options.speed.baselines, ", ")))),
      first_shard_(options.shard.index == 0),
      stored_(std::move(stored)) {
  for (const auto* jobs : {&plan.elsewhere, &plan.jobs}) {
    for (const Job& job : *jobs) {
      for (const Test& test : job.tests) planned_[IdAndDevice(test)] = jobs == &plan.jobs;
    }
  }
  if (stored_) {
    SelectStored(plan, options);
  } else {
    PlanOldBuild(options);
    if (build_ != nullptr) shared_files_ = FindSharedFiles(plan.catalogue, build_->plan.catalogue);
  }
}

const OldTest* Baseline::FindOldTest(const Test& test) const {
  const auto found = old_tests_.find(IdAndDevice(test));
  return found == old_tests_.end() ? nullptr : &found->second;
}

bool Baseline::HasStoredTime(const Test& test) const {
  return stored_times_.contains(IdAndDevice(test));
}

bool Baseline::BelongsHere(const Key& key) const {
  const auto found = planned_.find(key);
  return found == planned_.end() ? first_shard_ : found->second;
}

void Baseline::SelectStored(const Plan& plan, const Options& options) {
  proto::Results& old = *stored_;
  proto::Results here;
  here.mutable_environments()->Add(plan.environments.begin(), plan.environments.end());
  if (const std::string why = WhyNotComparable(old, here); !why.empty() && options.performance) {
    throw InputError(
        fmt::format("{} was timed on another machine: {}. Record it again on this one, or give the "
                    "old build instead",
                    label_, why));
  }
  Selection selection(options);
  auto& all = *old.mutable_results();
  for (const proto::Result& result : all) {
    if (result.timing().median_ns() > 0) stored_times_.emplace(result.id(), result.device());
  }
  all.erase(std::remove_if(all.begin(), all.end(),
                           [&](const proto::Result& result) {
                             const Key key = {result.id(), result.device()};
                             return !BelongsHere(key) ||
                                    !(planned_.contains(key) ||
                                      WouldSelect(result, plan, options, !stored_times_.empty(),
                                                  selection));
                           }),
            all.end());
}

void Baseline::PlanOldBuild(const Options& options) {
  Options old = OptionsOfOldBuild(options, notes_);
  // Goldens describe the new build.
  old.policy.golden_folders.clear();
  old.policy.bitwise = old.policy.require_goldens = old.policy.update_goldens = false;
  try {
    build_ = std::make_unique<OldBuild>(std::move(old));
  } catch (const NothingSelected&) {
    return;
  }
  Plan& plan = build_->plan;
  for (Job& job : plan.jobs) {
    Job& others = plan.elsewhere.emplace_back(job);
    std::erase_if(others.tests, [&](const Test& test) { return BelongsHere(IdAndDevice(test)); });
    std::erase_if(job.tests, [&](const Test& test) { return !BelongsHere(IdAndDevice(test)); });
  }
  std::erase_if(plan.elsewhere, [](const Job& job) { return job.tests.empty(); });
  std::ranges::stable_sort(plan.elsewhere, {}, &Job::work);
  std::erase_if(plan.jobs, [](const Job& job) { return job.tests.empty(); });
  for (const auto* jobs : {&plan.jobs, &plan.elsewhere}) {
    for (const Job& job : *jobs) {
      for (const Test& test : job.tests) old_tests_[IdAndDevice(test)] = {&job, &test};
    }
  }
}

}  // namespace assay
