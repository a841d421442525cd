// The commands that change goldens and skip lists. They throw InputError.
#ifndef ASSAY_RUNNER_CLI_UPKEEP_H_
#define ASSAY_RUNNER_CLI_UPKEEP_H_

#include <string>

#include "runner/cli/arguments.h"
#include "runner/plan/plan.h"

namespace assay {

// Finds out before a run whether its goldens could be written.
void CheckGoldensWritable(const Options& options, const Plan& plan);
// Returns what changed, as lines.
std::string RecordGoldens(const Options& options, const proto::Results& results);

// These print what they did, and return the exit status.
int UpdateGoldensCommand(const Arguments& arguments);
int SkipListCheckCommand(const Arguments& arguments);
int SkipListAddCommand(const Arguments& arguments);

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_UPKEEP_H_
