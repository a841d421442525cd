#include "runner/measure/whole_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "runner/device/device_kind.h"
#include "runner/measure/check_result.h"

namespace assay {
namespace {

bool Ran(const proto::Accuracy& accuracy) { return !DidNotRun(accuracy.measured_cause()); }

// A pass on empty tensors does not count.
bool Computed(const proto::Accuracy& accuracy) {
  return Ran(accuracy) && (WentWrong(accuracy.measured_cause()) || !HasEmptyOutputs(accuracy));
}

bool Meets(const Claim& claim, const Job& job, const proto::Accuracy& accuracy) {
  if (!Computed(accuracy)) return false;
  const bool right = WasRight(accuracy.measured_cause());
  if (claim.needs_time) return right;
  // A weak pass of a listed case is in doubt by itself, but that of a generated one is skipped.
  const bool skipped = right && IsWeak(accuracy) && job.instance->origin() != proto::NAMED;
  return !skipped || claim.gap.kind() == proto::Gap::NOTHING_COMPUTED;
}

// A kernel that has reached what the simulator cannot run is untested, but not for declining.
bool TookCase(const Test& test, const proto::Accuracy& accuracy) {
  return Computed(accuracy) || (accuracy.measured_cause() == proto::UNAVAILABLE &&
                                KindOf(test.implementation->device).is_simulated);
}

// What the tests of a kernel that computed nothing say about it.
struct Idleness {
  void Add(proto::Result& result) {
    const proto::Cause cause = result.accuracy().measured_cause();
    if (cause == proto::DECLINED || cause == proto::TOO_LARGE) {
      refused.push_back(&result);
    } else if (DidNotRun(cause)) {
      excused = true;
    } else {
      empty.push_back(&result);
    }
  }

  std::vector<proto::Result*> refused;  // Declined, or too large.
  std::vector<proto::Result*> empty;    // Passed on empty tensors.
  bool excused = false;                 // A test was unavailable or skip-listed.
};

// Counts each kernel's selected tests on its op's standard cases.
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

void FindIdleKernels(const Plan& plan, const Options& options, const SpotCheck& check,
                     Measurements& measurements) {
  std::map<const Implementation*, Idleness> idle;
  for (auto& [test, measured] : measurements) idle[test->implementation].Add(measured.result);
  bool any_ran = false;
  for (const auto& [test, measured] : measurements) {
    any_ran |= Ran(measured.result.accuracy());
    if (TookCase(*test, measured.result.accuracy())) idle.erase(test->implementation);
  }
  std::map<const Implementation*, size_t> offered = CountOffered(plan);
  for (const auto& entry : idle) {
    const Implementation* kernel = entry.first;
    const Idleness& tests = entry.second;
    if (tests.refused.empty() && (tests.excused || tests.empty.empty())) continue;
    // A built-in kernel is not owed a case that the user chose. And a narrow selection in which
    // nothing at all ran is bad usage, which no kernel is blamed for.
    const auto full = plan.full_counts.find(kernel);
    if ((full == plan.full_counts.end() || offered[kernel] != full->second) &&
        (kernel->source->built_in || options.NamesWholeIds() || options.models.any() ||
         !(any_ran || OnlyOthersRun(plan, check, measurements))))
      continue;
    const auto speaks_for_it = [&](const Job& job, const Test& test) {
      if (test.implementation != kernel) return false;
      const proto::Accuracy accuracy = check(job, test);
      // If a test of another shard did not run, that shard decides.
      return TookCase(test, accuracy) || (tests.refused.empty() && !Ran(accuracy));
    };
    if (AnyElsewhere(plan, speaks_for_it)) continue;
    for (proto::Result* result : tests.refused.empty() ? tests.empty : tests.refused) {
      SetCause(
          proto::DECLINED_ALL,
          fmt::format("computes nothing on any selected case ({}), so nothing of it is "
                      "tested; give it cases with --shape or --suite, leave it out with -x or "
                      "a skip entry, or return assay::Unavailable if it needs another machine",
                      tests.refused.empty() ? "this one is empty" : result->accuracy().message()),
          *result->mutable_accuracy());
    }
  }
}

std::vector<proto::Gap> FindUnmetClaims(const std::vector<Claim>& claims, const SpotCheck& check,
                                        const Measurements& measurements) {
  std::vector<proto::Gap> gaps;
  for (const Claim& claim : claims) {
    const auto is_here = [&](const PlannedTest& each) { return measurements.contains(each.test); };
    if (!claim.tests.empty() && std::ranges::none_of(claim.tests, is_here)) continue;
    if (std::ranges::none_of(claim.tests, [&](const PlannedTest& each) {
          return Meets(claim, *each.job,
                       is_here(each) ? measurements.at(each.test).result.accuracy()
                                     : check(*each.job, *each.test));
        }))
      gaps.push_back(claim.gap);
  }
  return gaps;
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
