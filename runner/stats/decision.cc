#include "runner/stats/decision.h"

#include "runner/stats/median.h"

namespace assay {

Decision Decide(Interval interval, Band band) {
  if (interval.low > band.alarm_above) return Decision::kAlarm;
  return interval.high < band.pass_below ? Decision::kPass : Decision::kUndecided;
}

bool IsImprovement(Interval interval, Band band) { return interval.high < 1 / band.alarm_above; }

Reading Read(const std::vector<double>& observations, Band band, const MedianBounds& bounds) {
  Reading reading = {Median(observations), bounds.Of(observations)};
  if (!reading.interval) return reading;
  reading.decision = Decide(*reading.interval, band);
  // A pass that looks like a change, either way, gets a while to be shown as one.
  const bool indifferent = band.alarm_above < band.pass_below;
  const bool looks_changed =
      reading.median > band.alarm_above || (indifferent && reading.median < 1 / band.alarm_above &&
                                            !IsImprovement(*reading.interval, band));
  reading.settled = reading.decision == Decision::kAlarm ||
                    (reading.decision == Decision::kPass &&
                     (!looks_changed || observations.size() >= 3 * bounds.least()));
  return reading;
}

}  // namespace assay
