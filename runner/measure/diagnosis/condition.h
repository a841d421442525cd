// Says in words for which values of one size a kernel fails.
#ifndef ASSAY_RUNNER_MEASURE_DIAGNOSIS_CONDITION_H_
#define ASSAY_RUNNER_MEASURE_DIAGNOSIS_CONDITION_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace assay {

// Whether the kernel fails at this value, or nothing if it cannot be tried there.
using FailsAt = std::function<std::optional<bool>(int64_t)>;

struct Condition {
  // Such as "S > 128" and "S is no multiple of 64". There are none if the size makes no difference.
  std::vector<std::string> clauses;
  std::string examples = {};  // In their place, if no rule fits.
};

// Tries values around `failing`, and finds the simplest rule that fits them all.
Condition FindCondition(const std::string& name, int64_t failing, const FailsAt& fails_at);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_DIAGNOSIS_CONDITION_H_
