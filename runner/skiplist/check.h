// Finds the entries that no longer matter. Nothing here reads or writes a file.
#ifndef ASSAY_RUNNER_SKIPLIST_CHECK_H_
#define ASSAY_RUNNER_SKIPLIST_CHECK_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runner/skiplist/edit.h"
#include "runner/skiplist/skip_lists.h"

namespace assay {

// A test that exists, whether or not this machine can run it.
struct KnownTest {
  std::string id;
  std::string device;
  bool usual = true;  // A run without options has it.
};

struct StaleEntry {
  const Entry* entry;
  std::string why;
  std::optional<Edit> fix;  // Absent where the results do not show what is safe.
};

// Checks the entries of folder `layer`, and returns the stale ones in the order of their files.
std::vector<StaleEntry> CheckSkipLists(const SkipLists& lists, int layer,
                                       std::vector<KnownTest> tests,
                                       std::span<const proto::Results> runs);

}  // namespace assay

#endif  // ASSAY_RUNNER_SKIPLIST_CHECK_H_
