// One test while it is timed: the comparisons that it takes part in, when they have had enough, and
// what they leave in its result.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_TIMED_TEST_H_
#define ASSAY_RUNNER_MEASURE_TIMING_TIMED_TEST_H_

#include <deque>
#include <memory>
#include <optional>

#include "runner/measure/measure.h"
#include "runner/measure/timing/sampling.h"

namespace assay {

// A comparand, with the comparison that times the test beside it.
struct Pairing {
  Comparand comparand;                        // Without a name if the test is timed alone.
  std::shared_ptr<TestSubject> subject = {};  // Null if the comparand is absent.
  bool plain = false;  // It is the device's plain kernel, and so serves as a control.
  bool asked = false;  // A flag or an entry named it.
  TimeComparison comparison = {};
};

struct TimedTest {
  // How many verdicts its times decide.
  size_t CountGates() const;

  // Gives each comparison its subjects, and tells it when it has had enough. `for_stored` says that
  // the times will be held against a stored baseline. Borrows `bounds` and this test.
  void SetUp(const Bounds& bounds, bool for_stored, double stretch_seconds);

  // Once every comparison has finished, writes what they found into the measurements.
  void Record(const Bounds& bounds, TimingContext& context) const;

  // Whether sampling stopped on a failure or on a gate that was missed. It is for showing progress.
  bool LooksBad(const Bounds& bounds) const;

  const Job* job;
  const Test* test;
  Measurement* measured;
  Measurement* old = nullptr;  // The old build's, if that is timed too.
  std::optional<SpeedGate> time_limit_ns = {};
  std::deque<Pairing> pairings = {};  // The test's own times are those from the first.
};

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_TIMED_TEST_H_
