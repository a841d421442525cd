// The duels of one test, and what they come to.
#ifndef ASSAY_RUNNER_MEASURE_TEST_DUELS_H_
#define ASSAY_RUNNER_MEASURE_TEST_DUELS_H_

#include <deque>
#include <optional>
#include <string>

#include "runner/base/stats/decision.h"
#include "runner/measure/timing/duel.h"
#include "runner/plan/plan.h"
#include "runner/worker/ipc/parent/loaded_files.h"

namespace assay {

// What a test is timed side by side with.
struct Rival {
  enum Kind { kBaseline, kKernel, kNobody };

  bool gated() const { return threshold_percent || !min_speedups.empty(); }

  Kind kind;
  std::string name;
  bool plain = false;          // It is the device's plain kernel, and serves as a control.
  bool asked = false;          // A flag or an entry named it.
  bool needs_figures = false;  // A stored baseline will be held against its times.
  std::optional<double> threshold_percent = {};
  std::vector<Listing::Gate> min_speedups = {};
  std::string absent = {};  // Why it cannot be timed, if that is known beforehand.
  Duel duel = {};
};

struct TestDuels {
  size_t CountGates() const;
  // Tells each duel when it has had enough. Borrows `bounds` and this test.
  void SetNeeds(const Bounds& bounds);
  // The side that failed, or null.
  const Side* Failed() const;
  // Once each duel has an observation or has failed, and the test itself has not.
  void Record(const Bounds& bounds, uint32_t threads, LoadedFiles& files) const;

  const Job* job;
  const Test* test;
  proto::Result* result;
  proto::Result* old_result = nullptr;
  std::optional<Listing::Gate> most_ms = {};
  std::deque<Rival> rivals = {};  // The test's own times are those against the first.
};

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TEST_DUELS_H_
