#include "runner/policy/skiplist/evidence.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runner/base/text.h"
#include "runner/policy/golden/golden_compare.h"

namespace assay {
namespace {

struct Tally {
  int ran = 0;
  int right = 0;   // Within the limits.
  int steady = 0;  // Right, with the same bits each time.
  int clean = 0;   // Right, and failing nothing.
  double derived_ratio = 0;
  double ratio = 0;
  bool complete = true;
};

Tally Add(const std::vector<const proto::Result*>& results) {
  Tally tally;
  for (const proto::Result* result : results) {
    const proto::Accuracy& accuracy = result->accuracy();
    if (Declined(accuracy)) continue;
    if (accuracy.measured_verdict() == proto::SKIP) {
      tally.complete = false;
      continue;
    }
    ++tally.ran;
    if (!PassedReference(accuracy)) continue;
    ++tally.right;
    if (accuracy.measured_verdict() == proto::PASS) ++tally.steady;
    if (!result->fails_run()) ++tally.clean;
    for (const proto::OutputAccuracy& output : accuracy.outputs()) {
      tally.derived_ratio = std::max(tally.derived_ratio, output.derived_ratio());
      tally.ratio = std::max({tally.ratio, output.error(), output.rms_ratio(),
                              output.row_rms_ratio(), output.bias_ratio()});
    }
  }
  return tally;
}

std::optional<StaleEntry> WeighTolerance(const Entry& entry, const Tally& tally) {
  if (tally.right < tally.ran) return {};
  if (tally.derived_ratio <= 1) {
    return StaleEntry{
        &entry, fmt::format("is not needed: {} met the derived limits", Count(tally.ran, "test")),
        Edit{&entry}};
  }
  // Room for another compiler or library.
  const double enough = std::ceil(1.5 * tally.derived_ratio);
  if (entry.fields.scale() >= 2 * enough) {
    return StaleEntry{&entry,
                      fmt::format("is looser than needed: errors reach {:.3g} times the derived "
                                  "limits, so `scale: {}` would do",
                                  tally.derived_ratio, enough),
                      Edit{&entry, enough}};
  }
  // Results do not say how atol and rtol share the work, so these are never rewritten.
  if (tally.ratio <= 0.25 && !entry.fields.has_scale()) {
    return StaleEntry{&entry,
                      fmt::format("is looser than needed: errors reach {:.2g} of what it allows; "
                                  "lower `atol` and `rtol`, or use `scale: {}`",
                                  tally.ratio, enough),
                      {}};
  }
  return {};
}

std::optional<StaleEntry> Weigh(const Entry& entry, const Tally& tally) {
  // A gate that is met is doing its job.
  if (entry.gates_speed()) return {};
  if (entry.kind == Entry::kTolerance) return WeighTolerance(entry, tally);
  // A quarantined test is expected to pass most of the time, and its entry expires.
  if (entry.kind == Entry::kXfail && !entry.strict()) return {};
  int passed = tally.right;
  if (entry.kind == Entry::kSkip) passed = tally.clean;
  if (entry.kind == Entry::kFlaky) passed = tally.steady;
  if (passed == tally.ran) {
    return StaleEntry{&entry, fmt::format("now passes in {}", Count(passed, "result")),
                      Edit{&entry}};
  }
  if (passed > 0 && entry.kind == Entry::kXfail) {
    return StaleEntry{
        &entry, fmt::format("now passes in {} of {} results; narrow it", passed, tally.ran), {}};
  }
  return {};
}

}  // namespace

std::optional<StaleEntry> WeighEvidence(const Entry& entry,
                                        const std::vector<const proto::Result*>& results,
                                        bool complete) {
  const Tally tally = Add(results);
  if (tally.ran == 0) return {};
  std::optional<StaleEntry> stale = Weigh(entry, tally);
  if (stale && stale->fix && !(complete && tally.complete)) {
    stale->why += ", but some of its tests did not run; check it against a run that has them all";
    stale->fix.reset();
  }
  return stale;
}

}  // namespace assay
