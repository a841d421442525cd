// `assay skiplist check` and `add`. They print what they did, return the exit status, and throw
// InputError.
#ifndef ASSAY_RUNNER_CLI_SKIPLIST_COMMANDS_H_
#define ASSAY_RUNNER_CLI_SKIPLIST_COMMANDS_H_

#include "runner/cli/arguments.h"

namespace assay {

int SkipListCheckCommand(const Arguments& arguments);
int SkipListAddCommand(const Arguments& arguments);

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_SKIPLIST_COMMANDS_H_
