#include "runner/measure/blame.h"

#include <algorithm>
#include <span>

#include "runner/plan/variants.h"

namespace assay {
namespace {

// A kernel that fails by chance must not get another accused, so a trigger must hold this often.
constexpr int kConfirmations = 3;

bool FailsAfter(WorkerSet& workers, std::span<const Attempt> earlier, const Attempt& attempt) {
  workers.Discard(*attempt.test);
  const bool as_before = std::ranges::all_of(
      earlier, [&](const Attempt& other) { return workers.Check(other).failed() == other.failed; });
  const bool fails = as_before && workers.Check(attempt).failed();
  workers.Discard(*attempt.test);
  return fails;
}

// The last call of the shortest start of `earlier` that brings the failure back, or null.
const Attempt* FindTrigger(WorkerSet& workers, std::span<const Attempt> earlier,
                           const Attempt& attempt) {
  if (earlier.empty() || !FailsAfter(workers, earlier, attempt)) return nullptr;
  size_t passes = 0;
  size_t fails = earlier.size();
  while (fails - passes > 1) {
    const size_t middle = (passes + fails) / 2;
    (FailsAfter(workers, earlier.first(middle), attempt) ? fails : passes) = middle;
  }
  for (int i = 0; i < kConfirmations; ++i) {
    if (!FailsAfter(workers, earlier.first(fails), attempt) ||
        FailsAfter(workers, earlier.first(passes), attempt))
      return nullptr;
  }
  return &earlier[fails - 1];
}

}  // namespace

Blame CheckAndBlame(WorkerSet& workers, const Attempt& attempt) {
  const Test& test = *attempt.test;
  // State left by an earlier test could stand in for the previous call's, and hide the fault.
  // Built-in kernels keep none, and are too many to give each a new worker.
  if (ProbesState(test.variant) && !test.implementation->source->built_in) workers.Discard(test);
  std::vector<Attempt> earlier;
  Blame blame = {workers.Check(attempt, &earlier), nullptr, nullptr, ""};
  if (!blame.check.failed() || earlier.empty()) return blame;
  CheckResult fresh = workers.Check(attempt);
  if (fresh.failed()) return {std::move(fresh), nullptr, nullptr, ""};

  proto::Accuracy& first = blame.check.accuracy;
  std::vector<Attempt> own = earlier;
  std::erase_if(own, [&](const Attempt& other) {
    return other.test->implementation->name != test.implementation->name;
  });
  if (const Attempt* trigger = FindTrigger(workers, own, attempt)) {
    first.set_measured_cause(proto::KEEPS_STATE);
    first.set_message("passes alone, and fails after " + trigger->test->id + ": " +
                      first.message());
    blame.after = trigger->test;
    return blame;
  }
  if (const Attempt* trigger =
          own.size() < earlier.size() ? FindTrigger(workers, earlier, attempt) : nullptr) {
    return {std::move(fresh), nullptr, trigger->test, first.message()};
  }
  if (first.measured_cause() == proto::MISMATCH) first.set_measured_cause(proto::INTERMITTENT);
  first.set_message(first.message() +
                    "; this is intermittent: the same test then passed in a fresh worker");
  return blame;
}

}  // namespace assay
