// Finds the plugins of an older build, from what --baseline names.
#ifndef ASSAY_RUNNER_PLAN_OLD_BUILD_H_
#define ASSAY_RUNNER_PLAN_OLD_BUILD_H_

#include <string>
#include <vector>

#include "runner/plan/options.h"

namespace assay {

// Whether `path` is a file, and no plugin.
bool IsResultFile(const std::string& path);

// Options that select the old build's tests as `now` selects the new build's, on all shards. Adds
// to `notes`. Throws InputError.
Options OptionsOfOldBuild(const Options& now, std::vector<std::string>& notes);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_OLD_BUILD_H_
