// Makes a worker that crashes print its backtrace, and which buffer it overran, for the parent to
// put in the test's result.
#ifndef ASSAY_RUNNER_WORKER_KERNEL_CRASH_REPORT_H_
#define ASSAY_RUNNER_WORKER_KERNEL_CRASH_REPORT_H_

namespace assay {

// Installs the signal handlers. The process still dies of the signal.
void ReportCrashes();

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_KERNEL_CRASH_REPORT_H_
