// Several runs of the same tests, as one run whose results each know their past.
#ifndef ASSAY_RUNNER_RESULTS_HISTORY_H_
#define ASSAY_RUNNER_RESULTS_HISTORY_H_

#include <vector>

#include "runner/proto/result.pb.h"

namespace assay {

// Returns the runs that no later one repeats, in their given order. A run is repeated if a later
// one has any of its tests on the same hardware, and then it only adds to their `history`. Time is
// told by `started`, or by the given order if some run lacks that. Each run has a label. Throws
// InputError for one run that is given twice.
std::vector<proto::Results> FoldHistory(std::vector<proto::Results> runs);

}  // namespace assay

#endif  // ASSAY_RUNNER_RESULTS_HISTORY_H_
