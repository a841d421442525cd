#include "runner/base/stats/decision.h"

#include <algorithm>

#include "runner/base/aspects.h"
#include "runner/base/stats/median.h"

namespace assay {
namespace {

constexpr double kTypicalShare = 0.8;

MedianBounds BoundsOfKind(double chance, bool from_few) {
  return from_few ? MedianBounds::FromFew(chance) : MedianBounds(chance);
}

}  // namespace

Bounds::Bounds(size_t gates_in_run)
    : Bounds(kTypicalShare * kFalseAlarmChance /
                 static_cast<double>(std::max<size_t>(gates_in_run, 1)),
             false) {}

Bounds::Bounds(double run_chance, bool from_few)
    : run(BoundsOfKind(run_chance, from_few)),
      test(BoundsOfKind(kFalseAlarmChance, from_few)),
      run_chance_(run_chance),
      from_few_(from_few) {}

Bounds Bounds::ForAspects() const {
  return {run_chance_ * (1 - kTypicalShare) / kTypicalShare / kAspects.size(), from_few_};
}

Bounds Bounds::ForStart(bool slow) const { return slow ? Bounds(run_chance_, true) : *this; }

Decision Decide(Interval interval, Band band) {
  if (interval.low > band.alarm_above) return Decision::kAlarm;
  return interval.high < band.pass_below ? Decision::kPass : Decision::kUndecided;
}

bool IsImprovement(Interval interval, Band band) { return interval.high < 1 / band.alarm_above; }

Reading Read(const std::vector<double>& observations, Band band, const Bounds& bounds) {
  Reading reading = {Median(observations), bounds.run.Of(observations)};
  if (reading.interval) {
    reading.decision = Decide(*reading.interval, band);
    reading.improved = IsImprovement(*reading.interval, band);
  }
  const std::optional<Interval> own = bounds.test.Of(observations);
  if (reading.decision == Decision::kUndecided && own && Decide(*own, band) == Decision::kPass) {
    reading.interval = own;
    reading.decision = Decision::kPass;
  }
  // A pass that looks like a change, either way, gets a while to be shown as one.
  const bool indifferent = band.alarm_above < band.pass_below;
  const bool looks_changed =
      reading.median > band.alarm_above ||
      (indifferent && reading.median < 1 / band.alarm_above && !reading.improved);
  reading.settled = reading.decision == Decision::kAlarm ||
                    (reading.decision == Decision::kPass &&
                     (!looks_changed || observations.size() >= 3 * bounds.run.least()));
  return reading;
}

Reading ReadAgainstLimit(const std::vector<double>& typical_ns,
                         const std::vector<double>& fastest_ns, double most_ns,
                         const Bounds& bounds) {
  Reading reading = {Median(typical_ns), bounds.run.Of(typical_ns)};
  if (!reading.interval) return reading;
  reading.interval->low = bounds.run.Of(fastest_ns).value_or(Interval{}).low;
  reading.decision = Decide(*reading.interval, {most_ns, most_ns});
  reading.settled = reading.decision != Decision::kUndecided;
  return reading;
}

}  // namespace assay
