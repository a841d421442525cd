// The first release wrote verdicts without the findings behind them. This works the findings out
// again, from that release's fields and from the fixed wording of its messages.
#ifndef ASSAY_RUNNER_RESULTS_UPGRADE_H_
#define ASSAY_RUNNER_RESULTS_UPGRADE_H_

#include "runner/proto/result.pb.h"

namespace assay {

// Gives findings to each result, the baseline's too, whose verdicts they do not explain. That also
// covers a file whose verdicts somebody has edited. No other field changes.
void RecoverFindings(proto::Results& results);

}  // namespace assay

#endif  // ASSAY_RUNNER_RESULTS_UPGRADE_H_
