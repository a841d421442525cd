// Makes sure that an old plugin runs with its own build's libraries.
//
// A build folder that was copied or moved still names its libraries by their first paths, where the
// new ones now lie. Both sides would then run the new code, and no slowdown could show.
#ifndef ASSAY_RUNNER_PLAN_OWN_LIBRARIES_H_
#define ASSAY_RUNNER_PLAN_OWN_LIBRARIES_H_

#include <string>
#include <vector>

#include "runner/plan/options.h"

namespace assay {

// Changes how the plugins of `old` are started, and notes the libraries that both sides still
// share. Throws InputError.
void GiveOwnLibraries(const Options& now, Options& old, std::vector<std::string>& notes);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_OWN_LIBRARIES_H_
