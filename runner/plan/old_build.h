// Turns what --baseline names into the plugins of the old build, so that a run can check and time
// them side by side with the new ones. It may name plugins, a build folder or a result file.
#ifndef ASSAY_RUNNER_PLAN_OLD_BUILD_H_
#define ASSAY_RUNNER_PLAN_OLD_BUILD_H_

#include <string>
#include <vector>

#include "runner/plan/options.h"

namespace assay {

// Whether `path` is a file that is neither a shared library nor a Python plugin.
bool IsResultFile(const std::string& path);

// Options that select the old build's tests as `now` selects the new build's, on all shards. Adds
// to `notes`. Throws InputError.
Options OptionsOfOldBuild(const Options& now, std::vector<std::string>& notes);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_OLD_BUILD_H_
