// Workers are reused, so a failure may be the doing of an earlier test. This finds out whose it is.
//
// A test that fails in a used worker runs again in a fresh one. If it passes there, the earlier
// calls are replayed: first this kernel's own, which shows state that it keeps, and then all, which
// shows another kernel's damage. A failure that nothing brings back still stands.
#ifndef ASSAY_RUNNER_MEASURE_BLAME_H_
#define ASSAY_RUNNER_MEASURE_BLAME_H_

#include <optional>
#include <string>
#include <vector>

#include "runner/measure/worker_set.h"

namespace assay {

struct Blame {
  CheckResult check;
  // A test of the same kernel that must run first, in one worker, for this one to fail.
  const Test* after = nullptr;
  // A test of another kernel that made this one fail. The check is then a fresh worker's.
  const Test* culprit = nullptr;
  std::string damage;  // How this one failed after the culprit.
};

Blame CheckAndBlame(WorkerSet& workers, const Attempt& attempt);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_BLAME_H_
