// --update-goldens, in a run and from result files. These throw InputError.
#ifndef ASSAY_RUNNER_CLI_GOLDEN_COMMANDS_H_
#define ASSAY_RUNNER_CLI_GOLDEN_COMMANDS_H_

#include <string>

#include "runner/cli/arguments.h"
#include "runner/plan/plan.h"

namespace assay {

// Finds out before a run whether its goldens could be written.
void CheckGoldensWritable(const Options& options, const Plan& plan);
// Returns what changed, as lines.
std::string RecordGoldens(const Options& options, const proto::Results& results);

// Prints what it did, and returns the exit status.
int UpdateGoldensCommand(const Arguments& arguments);

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_GOLDEN_COMMANDS_H_
