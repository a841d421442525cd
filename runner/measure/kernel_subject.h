// A kernel on one of its op's cases, as a subject.
#ifndef ASSAY_RUNNER_MEASURE_KERNEL_SUBJECT_H_
#define ASSAY_RUNNER_MEASURE_KERNEL_SUBJECT_H_

#include <memory>

#include "runner/measure/subject.h"

namespace assay {

std::shared_ptr<TestSubject> MakeKernelSubject(const RunContext& run, const Attempt& attempt);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_KERNEL_SUBJECT_H_
