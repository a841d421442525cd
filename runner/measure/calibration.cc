#include "runner/measure/calibration.h"

#include <algorithm>
#include <deque>

#include "runner/base/machine.h"
#include "runner/device/hardware.h"
#include "runner/measure/contenders.h"
#include "runner/measure/timing/gate.h"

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
          HardwareMatches(test.kernel->description.traits().hardware(), environment)) {
        all.push_back({&job, &test, listing.tolerance});
      }
    }
  }
  std::ranges::stable_sort(all, {}, [](const Attempt& attempt) { return WorkOf(*attempt.job); });
  std::vector<Attempt> chosen;
  const size_t count = std::min(all.size(), kMostTests);
  chosen.reserve(count);
  for (size_t i = 0; i < count; ++i) chosen.push_back(all[i * all.size() / count]);
  return chosen;
}

}  // namespace

std::vector<SelfDuel> Calibrate(const Plan& plan, const Options& options, const Policy& policy,
                                Progress& progress) {
  const std::vector<Attempt> attempts = ChooseTests(plan, policy);
  Contenders contenders(options);
  std::deque<Duel> duels;
  std::vector<Duel*> all;
  for (const Attempt& attempt : attempts) {
    Duel& duel = *all.emplace_back(&duels.emplace_back());
    duel.mine.contender = duel.other.contender = contenders.Make(attempt, nullptr);
    duel.need = [](const Duel& self) {
      if (!self.other.able() || self.ratios.size() == MedianBounds::kMostObservations)
        return Need::kNothing;
      return self.ratios.empty() ? Need::kFirst : Need::kMore;
    };
  }
  Venue venue = {options, contenders.exchange(),
                 options.threads > 0 ? options.threads : UsableCores()};
  progress.Begin("Calibrating on", duels.size(), 0);
  const double given = options.speed.budget_seconds;
  RunDuels(all, venue, given > 0 ? given : kDefaultSeconds,
           [&](const Duel& /*duel*/) { progress.Advance(1, false); });
  progress.End();

  std::vector<SelfDuel> results;
  for (size_t i = 0; i < duels.size(); ++i) {
    const Duel& duel = duels[i];
    const std::optional<proto::Accuracy>& failure =
        duel.mine.failure ? duel.mine.failure : duel.other.failure;
    results.push_back({attempts[i].test->id, failure ? failure->message() : "",
                       duel.mine.process_ns, duel.ratios});
  }
  return results;
}

}  // namespace assay
