// Student's t distribution.
#ifndef ASSAY_RUNNER_BASE_STATS_STUDENT_H_
#define ASSAY_RUNNER_BASE_STATS_STUDENT_H_

namespace assay {

// The value that t exceeds with the given chance.
double StudentQuantile(double degrees_of_freedom, double chance);

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_STATS_STUDENT_H_
