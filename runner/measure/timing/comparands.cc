#include "runner/measure/timing/comparands.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "runner/base/text.h"

namespace assay {
namespace {

void AddOldBuild(const Baseline& baseline, double threshold_percent, Measurements& old_tests,
                 TimedTest& timed) {
  const OldTest* found = baseline.FindOldTest(*timed.test);
  if (found == nullptr) return;
  Measurement& old = old_tests.at(found->test);
  if (!WasRight(old.cause())) {
    return timed.measured->result.add_notes(
        fmt::format("not compared with {}, which {} this test", baseline.label(),
                    DidNotRun(old.cause()) ? "skips" : "fails"));
  }
  Pairing& pairing = timed.pairings.emplace_back(
      Pairing{.comparand = {true, baseline.label(), threshold_percent}, .asked = true});
  if (SameWork(*found->job, *timed.job)) {
    timed.old = &old;
    pairing.subject = timed.measured->subject->DoneBy(*old.subject);
  } else {
    pairing.comparand.why_absent = "it defines the op or the case differently";
  }
}

// The pairing with the kernel or backend `name`, which is added if the test has none yet.
Pairing& PairingWith(const std::string& name, TimedTest& timed) {
  for (Pairing& pairing : timed.pairings) {
    if (!pairing.comparand.is_baseline && Lower(pairing.comparand.name) == Lower(name))
      return pairing;
  }
  const TestSubject::Alternative other = timed.measured->subject->DoneBy(name);
  return timed.pairings.emplace_back(
      Pairing{{.name = name, .why_absent = other.why_absent}, other.subject});
}

}  // namespace

void CheckRelativeTo(const Plan& plan, const Options& options) {
  const std::string& name = options.speed.relative_to;
  std::set<std::string> names;
  for (const KernelEntry& kernel : plan.catalogue.kernels()) names.insert(kernel.name);
  if (name.empty() || names.contains(name)) return;
  if (options.models.any()) {
    for (const KernelEntry& kernel : plan.catalogue.kernels()) names.insert(BackendOf(kernel.name));
    if (std::ranges::all_of(Split(name, '+'),
                            [&](const std::string& part) { return names.contains(part); }))
      return;
  }
  const std::string hint = DidYouMean(name, {names.begin(), names.end()});
  throw InputError(fmt::format("--relative-to: no loaded kernel is named `{}`{}", Printable(name),
                               hint.empty() ? "; `assay list --ops` shows them" : hint));
}

void ChooseComparands(const RunContext& run, const Baseline* baseline, Measurements& old_tests,
                      TimedTest& timed) {
  const SpeedOptions& speed = run.options.speed;
  const Test& test = *timed.test;
  const Listing listing = run.policy.Find(test.id, run.plan.environments[test.environment]);
  const double threshold = listing.threshold_percent.value_or(speed.threshold_percent);
  const std::string& own = test.implementation->name;
  const TestSubject::Plain plain = timed.measured->subject->plain();
  timed.time_limit_ns = listing.time_limit_ns;

  if (baseline != nullptr) AddOldBuild(*baseline, threshold, old_tests, timed);
  const bool paired = !timed.pairings.empty();
  if (!speed.relative_to.empty() && speed.relative_to != own) {
    Pairing& pairing = PairingWith(speed.relative_to, timed);
    pairing.asked = true;
    if (speed.min_speedup > 0)
      pairing.comparand.min_speedups.push_back({speed.min_speedup, "--min-speedup", ""});
    if (speed.threshold_given && baseline == nullptr)
      pairing.comparand.threshold_percent = threshold;
  }
  for (const SpeedGate& gate : listing.min_speedups) {
    const std::string& over = !gate.over.empty()
                                  ? gate.over
                                  : (speed.relative_to.empty() ? plain.name : speed.relative_to);
    if (Lower(over) == Lower(own)) continue;
    Pairing& pairing = PairingWith(over, timed);
    pairing.asked = true;
    pairing.comparand.min_speedups.push_back(gate);
  }
  const proto::Check& check = test.implementation->check;
  if (check.min_speedup() > 0) {
    Pairing& pairing = PairingWith(check.rival(), timed);
    pairing.asked = true;
    pairing.comparand.min_speedups.push_back({check.min_speedup(), "min_speedup", ""});
  }
  if (!paired && own != plain.name) {
    Pairing& pairing = PairingWith(plain.name, timed);
    pairing.plain = true;
    if (plain.gated && baseline == nullptr && speed.relative_to.empty()) {
      pairing.asked = true;
      pairing.comparand.threshold_percent = threshold;
    }
  }
  for (Pairing& pairing : timed.pairings)
    pairing.comparand.aspect_percents = listing.aspect_percents;
  if (timed.pairings.empty()) timed.pairings.emplace_back();
}

}  // namespace assay
