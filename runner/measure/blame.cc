#include "runner/measure/blame.h"

#include <algorithm>
#include <span>

namespace assay {
namespace {

bool FailsAfter(Lane& lane, std::span<const Attempt> earlier, const Attempt& attempt) {
  lane.Discard(*attempt.test);
  const bool as_before = std::ranges::all_of(
      earlier, [&](const Attempt& other) { return lane.Check(other).failed() == other.failed; });
  const bool fails = as_before && lane.Check(attempt).failed();
  lane.Discard(*attempt.test);
  return fails;
}

// The last call of the shortest start of `earlier` that brings the failure back, or null.
const Attempt* FindTrigger(Lane& lane, std::span<const Attempt> earlier, const Attempt& attempt) {
  if (earlier.empty() || !FailsAfter(lane, earlier, attempt)) return nullptr;
  size_t passes = 0;
  size_t fails = earlier.size();
  while (fails - passes > 1) {
    const size_t middle = (passes + fails) / 2;
    (FailsAfter(lane, earlier.first(middle), attempt) ? fails : passes) = middle;
  }
  // A kernel that fails by chance must not get another accused.
  for (int i = 0; i < 3; ++i) {
    if (!FailsAfter(lane, earlier.first(fails), attempt) ||
        FailsAfter(lane, earlier.first(passes), attempt))
      return nullptr;
  }
  return &earlier[fails - 1];
}

}  // namespace

Blame CheckAndBlame(Lane& lane, const Attempt& attempt) {
  const Test& test = *attempt.test;
  // State left by an earlier test could stand in for the previous case's, and hide the fault.
  // Built-in kernels keep none, and are too many to give each a new worker.
  if (test.variant.has_previous_case() && !test.kernel->source->built_in) lane.Discard(test);
  std::vector<Attempt> earlier;
  Blame blame = {lane.Check(attempt, &earlier), {}, nullptr, ""};
  if (!blame.measurement.failed() || earlier.empty()) return blame;
  Measurement fresh = lane.Check(attempt);
  if (fresh.failed()) return {std::move(fresh), {}, nullptr, ""};

  proto::Accuracy& first = blame.measurement.accuracy;
  std::vector<Attempt> own = earlier;
  std::erase_if(own, [&](const Attempt& other) {
    return other.test->kernel->description.name() != test.kernel->description.name();
  });
  if (const Attempt* trigger = FindTrigger(lane, own, attempt)) {
    first.set_measured_cause(proto::KEEPS_STATE);
    first.set_message("passes alone, and fails after " + trigger->test->id + ": " +
                      first.message());
    blame.after = {trigger->test};
    return blame;
  }
  if (const Attempt* trigger =
          own.size() < earlier.size() ? FindTrigger(lane, earlier, attempt) : nullptr) {
    return {std::move(fresh), {}, trigger->test, first.message()};
  }
  if (first.measured_cause() == proto::MISMATCH) first.set_measured_cause(proto::INTERMITTENT);
  first.set_message(first.message() +
                    "; this is intermittent: the same test then passed in a fresh worker");
  return blame;
}

}  // namespace assay
