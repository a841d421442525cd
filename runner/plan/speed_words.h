// The flags of the speed gate again, for a command that repeats a timing verdict.
#ifndef ASSAY_RUNNER_PLAN_SPEED_WORDS_H_
#define ASSAY_RUNNER_PLAN_SPEED_WORDS_H_

#include <string>

#include "runner/plan/options.h"

namespace assay {

// Each after a space.
std::string SpeedWords(const Options& options);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_SPEED_WORDS_H_
