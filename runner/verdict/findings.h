// The one place that decides a test's verdict.
//
// Each rule in this folder looks at facts and adds a finding, which names the rule as its source.
// The verdict is the worst finding. Findings are stored in the result file, so a comparison can
// take away those of an old baseline and add those of a new one, and leave the rest alone.
#ifndef ASSAY_RUNNER_VERDICT_FINDINGS_H_
#define ASSAY_RUNNER_VERDICT_FINDINGS_H_

#include <string>

#include "runner/proto/result.pb.h"

namespace assay {

// The one order of verdicts. A larger number is worse.
int Severity(proto::Verdict verdict);

// A finding that fails the run if its verdict ordinarily does.
proto::Finding MakeFinding(proto::Finding::Source source, proto::Verdict verdict,
                           proto::Cause cause, const std::string& message);

// Whether the finding is about a time, and so shows in the result's `timing`.
bool IsAboutTime(const proto::Finding& finding);
bool IsFromBaseline(const proto::Finding& finding);

// Sets every verdict, cause and message of `result` from its findings, and `fails_run` and
// `failed_before`. Nothing else sets them.
void Combine(proto::Result& result);

// Adds the finding, and combines again.
void AddFinding(proto::Finding finding, proto::Result& result);

// Whether the findings give the verdicts that `result` states.
bool FindingsExplain(const proto::Result& result);

// The rule of --fail-inconclusive.
void FailInconclusive(proto::Result& result);

// What is known of a test by itself: its verdict without a baseline, and without unsettled times.
struct OwnVerdict {
  OwnVerdict() = default;  // Of a test that is not in the run.
  explicit OwnVerdict(const proto::Result& result);

  bool skipped() const { return verdict == proto::SKIP; }
  bool bad() const { return fails || verdict == proto::XFAIL; }
  // It gave no right answer, so its counters and error level mean nothing.
  bool wrong() const { return verdict == proto::FAIL || verdict == proto::XFAIL; }

  proto::Verdict verdict = proto::SKIP;
  proto::Cause cause = proto::NONE;
  bool fails = false;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_VERDICT_FINDINGS_H_
