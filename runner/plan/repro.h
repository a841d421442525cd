// Builds the shell command that a result offers for bringing its verdict back.
#ifndef ASSAY_RUNNER_PLAN_REPRO_H_
#define ASSAY_RUNNER_PLAN_REPRO_H_

#include <string>
#include <vector>

#include "runner/plan/plan.h"

namespace assay {

struct Repro {
  enum Mode {
    kAccuracy,
    kPerformance,      // With the flags of the speed gate.
    kAgainstBaseline,  // A check whose failure only the baseline shows.
    kCommands,         // `assay time`.
  };

  Mode mode;
  std::vector<const Test*> tests = {};  // They run in this order, in one worker.
  std::string flags = {};               // More for the test to exist, each after a space.
  std::string new_command = {};         // For kCommands.
  std::string layer = {};               // Of a checked module, to check in place of the test.
};

// Starts from `options.repro`, and is empty if that is.
std::string ReproCommand(const Options& options, const Repro& repro);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_REPRO_H_
