#include "runner/measure/whole_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "runner/measure/check_result.h"

namespace assay {
namespace {

bool Ran(const proto::Accuracy& accuracy) { return !DidNotRun(accuracy.measured_cause()); }

// A pass on empty tensors does not count, because the kernel computed nothing.
bool Idle(const proto::Accuracy& accuracy) {
  return accuracy.measured_cause() == proto::DECLINED || HasEmptyOutputs(accuracy);
}

// Only a kernel that was offered all of its op's cases can be said to decline everything.
std::map<const Implementation*, size_t> CountOffered(const Plan& plan) {
  std::map<const Implementation*, size_t> offered;
  for (const auto* jobs : {&plan.jobs, &plan.elsewhere}) {
    for (const Job& job : *jobs) {
      if (job.instance->from_user()) continue;
      for (const Test& test : job.tests) ++offered[test.implementation];
    }
  }
  return offered;
}

}  // namespace

bool AnyElsewhere(const Plan& plan, const std::function<bool(const Job&, const Test&)>& holds) {
  return std::ranges::any_of(plan.elsewhere, [&](const Job& job) {
    return std::ranges::any_of(job.tests, [&](const Test& test) { return holds(job, test); });
  });
}

void FindKernelsThatDeclineAll(const Plan& plan, const SpotCheck& check,
                               Measurements& measurements) {
  std::map<const Implementation*, std::vector<proto::Result*>> declined;
  for (auto& [test, measured] : measurements) {
    if (measured.cause() == proto::DECLINED)
      declined[test->implementation].push_back(&measured.result);
  }
  for (const auto& [test, measured] : measurements) {
    if (!Idle(measured.result.accuracy())) declined.erase(test->implementation);
  }
  std::map<const Implementation*, size_t> offered = CountOffered(plan);
  for (const auto& entry : declined) {
    const auto full = plan.full_counts.find(entry.first);
    if (full == plan.full_counts.end() || offered[entry.first] != full->second) continue;
    const auto computes = [&](const Job& job, const Test& test) {
      return test.implementation == entry.first && !Idle(check(job, test));
    };
    if (AnyElsewhere(plan, computes)) continue;
    for (proto::Result* result : entry.second) {
      SetCause(
          proto::DECLINED_ALL,
          fmt::format(
              "declines every standard case ({}), so nothing of it is tested; give it cases with "
              "--shape or --suite, or return assay::Unavailable if it needs another machine",
              result->accuracy().message()),
          *result->mutable_accuracy());
    }
  }
}

void FindIdleUses(const Plan& plan, const SpotCheck& check, Measurements& measurements) {
  // The empty op stands for any test.
  std::map<std::string, bool> known;
  const auto runs = [&](const std::string& op) {
    if (known.contains(op)) return known[op];
    const auto uses = [&](const Test& test) {
      return op.empty() || ModelBackendOf(test).binding.uses.contains(op);
    };
    return known[op] = std::ranges::any_of(measurements,
                                           [&](const auto& entry) {
                                             return uses(*entry.first) &&
                                                    Ran(entry.second.result.accuracy());
                                           }) ||
                       AnyElsewhere(plan, [&](const Job& job, const Test& test) {
                         return uses(test) && Ran(check(job, test));
                       });
  };
  std::vector<proto::Result*> idle;
  for (auto& [test, measured] : measurements) {
    if (measured.cause() != proto::DECLINED) continue;
    const auto& uses = ModelBackendOf(*test).binding.uses;
    if (std::ranges::any_of(uses, [&](const auto& use) { return !runs(use.first); }) && runs(""))
      idle.push_back(&measured.result);
  }
  for (proto::Result* result : idle)
    SetCause(proto::DECLINED_ALL, result->accuracy().message(), *result->mutable_accuracy());
}

bool OnlyOthersRun(const Plan& plan, const SpotCheck& check, const Measurements& measurements) {
  return std::ranges::none_of(
             measurements,
             [&](const auto& entry) { return Ran(entry.second.result.accuracy()); }) &&
         AnyElsewhere(plan,
                      [&](const Job& job, const Test& test) { return Ran(check(job, test)); });
}

}  // namespace assay
