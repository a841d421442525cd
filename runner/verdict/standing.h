// A test's verdict by itself, apart from what a baseline has added to it or excused.
#ifndef ASSAY_RUNNER_VERDICT_STANDING_H_
#define ASSAY_RUNNER_VERDICT_STANDING_H_

#include <string>

#include "runner/proto/result.pb.h"

namespace assay {

struct Standing {
  bool skipped() const { return verdict == proto::SKIP; }
  bool bad() const { return fails || verdict == proto::XFAIL; }
  // It gave no right answer, so its counters and error level mean nothing.
  bool wrong() const { return verdict == proto::FAIL || verdict == proto::XFAIL; }

  proto::Verdict verdict = proto::SKIP;
  proto::Cause cause = proto::NONE;
  bool fails = false;
};

// `run` holds the result.
Standing OwnStanding(const proto::Results& run, const proto::Result& result);

// Whether the ratio is against a baseline, and not against another kernel.
bool HasBaselineRatio(const proto::Timing& timing);
bool SlowerThanBaseline(const proto::Timing& timing);

// Makes the results what they would have been without their baseline.
void ForgetBaseline(proto::Results& results);

}  // namespace assay

#endif  // ASSAY_RUNNER_VERDICT_STANDING_H_
