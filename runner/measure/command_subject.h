// `assay time`: two shell commands as subjects, timed side by side.
#ifndef ASSAY_RUNNER_MEASURE_COMMAND_SUBJECT_H_
#define ASSAY_RUNNER_MEASURE_COMMAND_SUBJECT_H_

#include <string>

#include "runner/base/stats/decision.h"
#include "runner/measure/timing/speed_facts.h"
#include "runner/plan/options.h"
#include "runner/proto/worker.pb.h"

namespace assay {

struct Commands {
  std::string old_command;
  std::string new_command;
  std::string metric;  // Empty for wall time.
  bool higher_is_better = false;
};

struct MeasuredCommands {
  proto::Results results;  // One result, with the old command's as its baseline.
  proto::Fault failure;    // How the new command failed, if it did. It then has no times.
  SpeedFacts speed;
  Bounds bounds{1};
};

// Throws InputError, also when the old command fails, and Interrupted.
MeasuredCommands MeasureCommands(const Commands& commands, const Options& options);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_COMMAND_SUBJECT_H_
