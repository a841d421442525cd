// `assay init DIR`, which copies the starter project.
#ifndef ASSAY_RUNNER_CLI_INIT_COMMAND_H_
#define ASSAY_RUNNER_CLI_INIT_COMMAND_H_

#include "runner/cli/arguments.h"
#include "runner/cli/flag_set.h"

namespace assay {

void DeclareInit(const FlagSet& flags, Arguments& arguments);

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_INIT_COMMAND_H_
