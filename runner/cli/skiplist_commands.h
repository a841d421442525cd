// `assay skiplist check` and `add`.
#ifndef ASSAY_RUNNER_CLI_SKIPLIST_COMMANDS_H_
#define ASSAY_RUNNER_CLI_SKIPLIST_COMMANDS_H_

#include "runner/cli/arguments.h"
#include "runner/cli/flag_set.h"

namespace assay {

void DeclareSkipListCommands(const FlagSet& flags, Arguments& arguments);

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_SKIPLIST_COMMANDS_H_
