// A whole model, with the kernels of one backend, as a subject.
#ifndef ASSAY_RUNNER_MEASURE_MODEL_MODEL_SUBJECT_H_
#define ASSAY_RUNNER_MEASURE_MODEL_MODEL_SUBJECT_H_

#include <memory>

#include "runner/measure/subject.h"

namespace assay {

std::shared_ptr<TestSubject> MakeModelSubject(const RunContext& run, const Attempt& attempt);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_MODEL_MODEL_SUBJECT_H_
