// Says what the wrong elements of an output have in common, as a hint at the fault.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_PATTERN_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_PATTERN_H_

#include <cstddef>
#include <span>
#include <string>

#include "runner/worker/accuracy/compare.h"

namespace assay {

// One run's copy of one output.
struct RunOutput {
  const std::byte* data;
  uint32_t run;
};

// Describes `runs[failed]`. Empty when there is no pattern.
std::string FindPattern(const Answer& answer, const Comparator& comparator,
                        const proto::Traits& traits, std::span<const RunOutput> runs,
                        size_t failed);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_PATTERN_H_
