// Turns what --baseline names into the plugins of the old build, so that a run can check and time
// them side by side with the new ones. It may name plugins, a build folder or a result file.
#ifndef ASSAY_RUNNER_PLAN_OLD_BUILD_H_
#define ASSAY_RUNNER_PLAN_OLD_BUILD_H_

#include <set>
#include <string>
#include <vector>

#include "runner/plan/catalogue.h"
#include "runner/plan/options.h"

namespace assay {

// Whether `path` is a file that is neither a shared library nor a Python plugin.
bool IsResultFile(const std::string& path);

// Options that select the old build's tests as `now` selects the new build's, on all shards. Adds
// to `notes`. Throws InputError.
Options OptionsOfOldBuild(const Options& now, std::vector<std::string>& notes);

// Finds the files of the project that both builds load from one place: a plugin that is named on
// both sides, or a library or module of which the old plugin has no copy beside it.
std::set<std::string> FindSharedFiles(const Catalogue& now, const Catalogue& old);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_OLD_BUILD_H_
