// The paired verdict for two shell commands.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_COMMAND_DUEL_H_
#define ASSAY_RUNNER_MEASURE_TIMING_COMMAND_DUEL_H_

#include <string>

#include "runner/plan/options.h"

namespace assay {

struct Commands {
  std::string old_command;
  std::string new_command;
  std::string metric;  // Empty for wall time.
  bool higher_is_better = false;
};

// One result, with the old command's as the baseline. Throws InputError, also when the old command
// fails, and Interrupted.
proto::Results DuelCommands(const Commands& commands, const Options& options);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_COMMAND_DUEL_H_
