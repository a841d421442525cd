// Lays the flags over the project file: plugins, suites, the case set, goldens and skip lists.
#ifndef ASSAY_RUNNER_CLI_PROJECT_FLAGS_H_
#define ASSAY_RUNNER_CLI_PROJECT_FLAGS_H_

#include "runner/cli/flags.h"

namespace assay {

// Each list of folders in the policy then has the built-in one first and the user's last. They may
// be one folder, and the user's need not exist. Throws InputError.
void ApplyProject(const Flags& flags, Options& options);

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_PROJECT_FLAGS_H_
