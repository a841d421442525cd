// The rules about the numbers of a table that are not plain times or counts: rates, sizes of
// errors, and numbers that can be read in two ways.
#ifndef ASSAY_RUNNER_VERDICT_CELL_RULES_H_
#define ASSAY_RUNNER_VERDICT_CELL_RULES_H_

#include "runner/proto/result.pb.h"

namespace assay {

// A rate that fell by more than the threshold is slower.
void JudgeRates(const proto::Results& old, proto::Results& now, double threshold_percent);

// An error that more than doubled is a regression. A number that has changed, and whose meaning or
// unit is unclear, gives a gap that names the flag which settles it.
void JudgeCells(const proto::Results& old, proto::Results& now, double threshold_percent);

// Whether only one of two times states its unit.
inline bool OneLacksUnit(const proto::Result& old, const proto::Result& now) {
  return (old.meaning() == proto::Result::BARE_TIME) != (now.meaning() == proto::Result::BARE_TIME);
}

}  // namespace assay

#endif  // ASSAY_RUNNER_VERDICT_CELL_RULES_H_
