#include "runner/cli/speed_flags.h"

#include "runner/base/error.h"
#include "runner/cli/flags.h"

namespace assay {

void SpeedFlags::Declare(FlagSet set, Options& options) {
  set.Group("What times are held against");
  set.Option("--baseline", &options.speed.baselines, "OLD",
             "An older plugin or build folder, to run side by side; or an older result file");
  set.Option("--threshold", &threshold, "PERCENT",
             "The slowdown that must be caught; by default 5");
  set.Option("--relative-to", &options.speed.relative_to, "KERNEL",
             "Time each test side by side with this kernel");
  set.Option("--min-speedup", &min_speedup, "TIMES", "Require this speedup over that kernel");
  set.Option("--time-budget", &budget, "SECONDS",
             "For all timing; it goes to the tests that are still undecided");
  set.Switch("--fail-inconclusive", options.policy.fail_inconclusive,
             "Fail the run when a verdict is INCONCLUSIVE");
  set.Switch("--fail-on-counters", options.speed.fail_on_counters,
             "Fail the run when a counter is not the baseline's");
}

void SpeedFlags::Apply(Options& options) const {
  SpeedOptions& speed = options.speed;
  speed.threshold_given = threshold.has_value();
  if (threshold) speed.threshold_percent = InRange("--threshold", *threshold, 0.1, 1e4);
  if (min_speedup) speed.min_speedup = InRange("--min-speedup", *min_speedup, 1e-3, 1e6);
  if (budget) speed.budget_seconds = InRange("--time-budget", *budget, 0.01, 1e7);
  if (min_speedup && speed.relative_to.empty()) {
    throw InputError("--min-speedup needs --relative-to, to name the kernel that it is over");
  }
  if (!speed.relative_to.empty() && options.accuracy && !options.performance) {
    throw InputError("--relative-to compares times; add --performance");
  }
}

}  // namespace assay
