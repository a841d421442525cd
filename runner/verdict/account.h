// The rules about a run as a whole: green means checked.
//
// A test's findings say what the run saw. Its gaps say what it owed and has no evidence for. They
// are stored in the result file, so every front, `merge` and `report` end with the same status.
#ifndef ASSAY_RUNNER_VERDICT_ACCOUNT_H_
#define ASSAY_RUNNER_VERDICT_ACCOUNT_H_

#include <set>
#include <string>
#include <utility>

#include "runner/plan/options.h"
#include "runner/proto/result.pb.h"

namespace assay {

// What is known about the comparison of times with a baseline.
struct TimeGate {
  bool asked = false;
  bool any_timed = false;       // The new side, in any shard, has a test that is meant to be timed.
  bool others_compare = false;  // Another shard compares a time.
  // The ids and devices of the old tests that have a time, or that would have been timed.
  std::set<std::pair<std::string, std::string>> old_timed;
};

// Adds what the baseline leaves unchecked: tests and times that the run has lost, a gate that
// compared nothing, and a baseline that is only part of a run.
void AccountForBaseline(const TimeGate& gate, proto::Results& results);
// Whether the gap goes when the baseline does.
bool IsFromBaseline(const proto::Gap& gap);

// For results that were read from files and selected: the -k patterns that found nothing.
void AccountForSelection(const Options& options, proto::Results& results);
// Says so if the results are one shard's, or have fewer tests than their run had.
void AccountForPart(proto::Results& results);

// Applies --strict and --fail-inconclusive. What has failed under them stays failed.
void ApplyStrictness(const PolicyOptions& options, proto::Results& results);

// Whether a gap of this kind ends the run with status 2, whatever the flags.
bool SpoilsRun(const proto::Gap& gap);
// Why the run says nothing about what it was asked, or an empty string.
std::string WhyUnusable(const proto::Results& results);
// 0 for a clean run. 1 if a test or a gap fails it, or it was interrupted. 2 if it is unusable.
int ExitStatus(const proto::Results& results);

}  // namespace assay

#endif  // ASSAY_RUNNER_VERDICT_ACCOUNT_H_
