// Changes to a skip list's text that keep its comments and everything else in it.
#ifndef ASSAY_RUNNER_POLICY_SKIPLIST_EDIT_H_
#define ASSAY_RUNNER_POLICY_SKIPLIST_EDIT_H_

#include <string>
#include <vector>

#include "runner/policy/skiplist/entry.h"

namespace assay {

struct Edit {
  const Entry* entry;
  double scale = 0;  // Zero removes the entry. Anything else replaces the scale that it has.
};

// Returns `text` with the edits made. Their entries must have been parsed from it.
std::string ApplyEdits(std::string text, std::vector<Edit> edits);

// An entry as one line of a skip list, without the newline.
std::string FormatEntry(const char* kind, const proto::SkipListEntry& fields);

}  // namespace assay

#endif  // ASSAY_RUNNER_POLICY_SKIPLIST_EDIT_H_
