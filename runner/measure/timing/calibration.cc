#include "runner/measure/timing/calibration.h"

#include <algorithm>
#include <deque>

#include "runner/device/hardware.h"
#include "runner/measure/timing/sampling.h"

namespace assay {
namespace {

constexpr size_t kMostTests = 10;
constexpr double kDefaultSeconds = 30;

// From the least work to the most, evenly.
std::vector<Attempt> ChooseTests(const Plan& plan, const Policy& policy) {
  std::vector<Attempt> all;
  for (const Job& job : plan.jobs) {
    for (const Test& test : job.tests) {
      const proto::Environment& environment = plan.environments[test.environment];
      const Listing listing = policy.Find(test.id, environment);
      if (!listing.skip_reason &&
          HardwareMatches(test.implementation->traits.hardware(), environment)) {
        all.push_back({&job, &test, listing.tolerance});
      }
    }
  }
  std::ranges::stable_sort(all, {}, [](const Attempt& attempt) { return attempt.job->work; });
  std::vector<Attempt> chosen;
  const size_t count = std::min(all.size(), kMostTests);
  chosen.reserve(count);
  for (size_t i = 0; i < count; ++i) chosen.push_back(all[i * all.size() / count]);
  return chosen;
}

}  // namespace

std::vector<SelfComparison> Calibrate(const Plan& plan, const Options& options,
                                      const Policy& policy, Progress& progress) {
  const std::vector<Attempt> attempts = ChooseTests(plan, policy);
  std::deque<TimeComparison> comparisons;
  std::vector<TimeComparison*> all;
  for (const Attempt& attempt : attempts) {
    TimeComparison& comparison = *all.emplace_back(&comparisons.emplace_back());
    comparison.mine.subject = comparison.other.subject =
        MakeSubject({plan, options, policy, progress}, attempt);
    comparison.need = [](const TimeComparison& self) {
      if (!self.other.able() || self.ratios.size() == MedianBounds::kMostObservations)
        return Need::kNothing;
      return self.ratios.empty() ? Need::kFirst : Need::kMore;
    };
  }
  TimingContext context(options);
  progress.Begin("Calibrating on", comparisons.size(), 0);
  const double given = options.speed.budget_seconds;
  SampleAll(all, context, {given > 0 ? given : kDefaultSeconds}, progress,
            [&](const TimeComparison& /*comparison*/) { progress.Advance(1, false); });
  progress.End();

  std::vector<SelfComparison> results;
  for (size_t i = 0; i < comparisons.size(); ++i) {
    const TimeComparison& comparison = comparisons[i];
    const std::optional<CheckResult>& failure =
        comparison.mine.failure ? comparison.mine.failure : comparison.other.failure;
    results.push_back({attempts[i].test->id, failure ? failure->accuracy.message() : "",
                       comparison.mine.process_ns, comparison.ratios});
  }
  return results;
}

}  // namespace assay
