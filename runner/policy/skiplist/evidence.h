// What results say about whether an entry is still needed.
#ifndef ASSAY_RUNNER_POLICY_SKIPLIST_EVIDENCE_H_
#define ASSAY_RUNNER_POLICY_SKIPLIST_EVIDENCE_H_

#include <optional>
#include <vector>

#include "runner/policy/skiplist/check.h"

namespace assay {

// `results` are those that the entry applies to. `complete` says that no test of it is missing.
std::optional<StaleEntry> WeighEvidence(const Entry& entry,
                                        const std::vector<const proto::Result*>& results,
                                        bool complete);

}  // namespace assay

#endif  // ASSAY_RUNNER_POLICY_SKIPLIST_EVIDENCE_H_
