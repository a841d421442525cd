// A small picture of where an output's errors are.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_ERROR_MAP_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_ERROR_MAP_H_

#include <cstddef>

#include "runner/worker/accuracy/compare.h"

namespace assay {

proto::ErrorMap MapErrors(const Answer& answer, const Comparator& comparator,
                          const std::byte* data);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_ERROR_MAP_H_
