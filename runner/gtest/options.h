// A run's options from the flags given to the GoogleTest front.
#ifndef ASSAY_RUNNER_GTEST_OPTIONS_H_
#define ASSAY_RUNNER_GTEST_OPTIONS_H_

#include <string>
#include <vector>

#include "runner/plan/options.h"

namespace assay {

// Throws InputError.
Options OptionsFromFlags(const std::vector<std::string>& flags, bool own_kernels = false);

}  // namespace assay

#endif  // ASSAY_RUNNER_GTEST_OPTIONS_H_
