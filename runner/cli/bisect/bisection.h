// Finds the commit that made a test slower or wrong. git chooses the commits to try, and each is
// held against the good one by a run of assay with --baseline.
#ifndef ASSAY_RUNNER_CLI_BISECT_BISECTION_H_
#define ASSAY_RUNNER_CLI_BISECT_BISECTION_H_

#include <string>
#include <vector>

#include "runner/cli/bisect/checkouts.h"

namespace assay {

// `good` and `bad` are hashes, and `flags` are those of a run. Prints each step and the outcome.
// Returns whether one commit was found, and confirmed against its parent. Throws InputError and
// Interrupted.
bool FindCulprit(const Checkouts& checkouts, const std::string& good, const std::string& bad,
                 const std::vector<std::string>& flags);

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_BISECT_BISECTION_H_
