// `assay time`: the paired verdict for any two commands.
#ifndef ASSAY_RUNNER_CLI_TIME_COMMAND_H_
#define ASSAY_RUNNER_CLI_TIME_COMMAND_H_

#include "runner/cli/arguments.h"
#include "runner/cli/flag_set.h"

namespace assay {

void DeclareTime(FlagSet root, Arguments& arguments);

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_TIME_COMMAND_H_
