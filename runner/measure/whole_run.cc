#include "runner/measure/whole_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "runner/measure/record.h"
#include "runner/policy/golden/golden_compare.h"
#include "runner/verdict/accuracy_verdict.h"

namespace assay {
namespace {

bool Ran(const proto::Accuracy& accuracy) { return accuracy.measured_verdict() != proto::SKIP; }

// To pass on empty tensors is to compute nothing.
bool Idle(const proto::Accuracy& accuracy) {
  return Declined(accuracy) || HasEmptyOutputs(accuracy);
}

// Only a kernel that was offered all of its op's cases can be said to decline everything.
std::map<const KernelEntry*, size_t> CountOffered(const Plan& plan) {
  std::map<const KernelEntry*, size_t> offered;
  for (const auto* jobs : {&plan.jobs, &plan.elsewhere}) {
    for (const Job& job : *jobs) {
      if (job.instance->from_user()) continue;
      for (const Test& test : job.tests) ++offered[test.kernel];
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

void FailKernelsThatDeclineAll(const Plan& plan, const Probe& probe, Ledger& ledger) {
  std::map<const KernelEntry*, std::vector<proto::Result*>> declined;
  for (auto& [test, result] : ledger) {
    if (Declined(result.accuracy())) declined[test->kernel].push_back(&result);
  }
  for (const auto& [test, result] : ledger) {
    if (!Idle(result.accuracy())) declined.erase(test->kernel);
  }
  std::map<const KernelEntry*, size_t> offered = CountOffered(plan);
  for (const auto& entry : declined) {
    const auto full = plan.full_counts.find(entry.first);
    if (full == plan.full_counts.end() || offered[entry.first] != full->second) continue;
    const auto computes = [&](const Job& job, const Test& test) {
      return test.kernel == entry.first && !Idle(probe(job, test));
    };
    if (AnyElsewhere(plan, computes)) continue;
    for (proto::Result* result : entry.second) {
      RecordFault(
          proto::DECLINED_ALL,
          fmt::format(
              "declines every standard case ({}), so nothing of it is tested; give it cases with "
              "--shape or --suite, or return assay::Unavailable if it needs another machine",
              result->accuracy().message()),
          *result);
    }
  }
}

void FailIdleUses(const Plan& plan, const Probe& probe, Ledger& ledger) {
  // The empty op stands for any test.
  std::map<std::string, bool> known;
  const auto runs = [&](const std::string& op) {
    if (known.contains(op)) return known[op];
    const auto uses = [&](const Test& test) {
      return op.empty() || test.backend->binding.uses.contains(op);
    };
    return known[op] =
               std::ranges::any_of(ledger,
                                   [&](const auto& entry) {
                                     return uses(*entry.first) && Ran(entry.second.accuracy());
                                   }) ||
               AnyElsewhere(plan, [&](const Job& job, const Test& test) {
                 return uses(test) && Ran(probe(job, test));
               });
  };
  std::vector<proto::Result*> idle;
  for (auto& [test, result] : ledger) {
    if (test->backend == nullptr || !Declined(result.accuracy())) continue;
    const auto& uses = test->backend->binding.uses;
    if (std::ranges::any_of(uses, [&](const auto& use) { return !runs(use.first); }) && runs(""))
      idle.push_back(&result);
  }
  for (proto::Result* result : idle)
    RecordFault(proto::DECLINED_ALL, result->accuracy().message(), *result);
}

bool OnlyOthersRun(const Plan& plan, const Probe& probe, const Ledger& ledger) {
  return std::ranges::none_of(ledger,
                              [&](const auto& entry) { return Ran(entry.second.accuracy()); }) &&
         AnyElsewhere(plan,
                      [&](const Job& job, const Test& test) { return Ran(probe(job, test)); });
}

}  // namespace assay
