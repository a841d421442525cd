// Entries that excuse a run's failures, on the hardware that had them.
#ifndef ASSAY_RUNNER_POLICY_SKIPLIST_ADD_H_
#define ASSAY_RUNNER_POLICY_SKIPLIST_ADD_H_

#include <map>
#include <set>
#include <span>
#include <string>

#include "runner/policy/skiplist/skip_lists.h"

namespace assay {

inline constexpr int kQuarantineDays = 30;

struct NewEntries {
  std::map<std::string, std::set<std::string>> lines;  // By the name of their file.
  int unlistable = 0;  // Failures that no entry may excuse, such as regressions.
};

// Makes an entry for each failing test that `lists` does not yet excuse. If `expires` is empty, the
// entry for an intermittent failure expires in kQuarantineDays. Throws InputError.
NewEntries EntriesFor(std::span<const proto::Results> runs, const SkipLists& lists,
                      const std::string& reason, const std::string& expires);

}  // namespace assay

#endif  // ASSAY_RUNNER_POLICY_SKIPLIST_ADD_H_
