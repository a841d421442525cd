// Runs that hold one Python function against another. Either `assay.check` has started this
// process, or --problem and --solution name KernelBench's files. Both come as a plugin, whose op
// and kernel python/assay/_check makes.
#ifndef ASSAY_RUNNER_CLI_CHECKED_FUNCTION_H_
#define ASSAY_RUNNER_CLI_CHECKED_FUNCTION_H_

#include "runner/cli/flags.h"

namespace assay {

// Makes that plugin the only one whose kernels are selected, and does nothing in any other run.
// `options` must have the plugins of --plugin. Throws InputError.
void AddCheckedFunction(const Flags& flags, Options& options);

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_CHECKED_FUNCTION_H_
