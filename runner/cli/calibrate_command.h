// `assay calibrate`: how well this machine can tell times apart.
#ifndef ASSAY_RUNNER_CLI_CALIBRATE_COMMAND_H_
#define ASSAY_RUNNER_CLI_CALIBRATE_COMMAND_H_

#include "runner/cli/arguments.h"
#include "runner/cli/flag_set.h"

namespace assay {

void DeclareCalibrate(FlagSet root, Arguments& arguments);

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_CALIBRATE_COMMAND_H_
