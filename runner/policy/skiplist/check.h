// Finds the entries that no longer matter. Nothing here reads or writes a file.
#ifndef ASSAY_RUNNER_POLICY_SKIPLIST_CHECK_H_
#define ASSAY_RUNNER_POLICY_SKIPLIST_CHECK_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runner/policy/skiplist/edit.h"
#include "runner/policy/skiplist/skip_lists.h"

namespace assay {

// A test that exists, whether or not this machine can run it.
struct KnownTest {
  std::string id;
  std::string device;
  bool usual = true;  // A run without options has it.
};

struct KnownTests {
  std::vector<KnownTest> tests;
  // An entry for a kernel that was not loaded only seems to match no test.
  bool plugins_loaded = true;
  std::vector<std::string> absent_backends;
  // Any shape and binding makes a test of these, so `tests` cannot list them.
  std::vector<std::string> models;
};

struct StaleEntry {
  const Entry* entry;
  std::string why;
  std::optional<Edit> fix;  // Absent where the results do not show what is safe.
};

// Checks the entries of folder `layer`, and returns the stale ones in the order of their files.
std::vector<StaleEntry> CheckSkipLists(const SkipLists& lists, int layer, KnownTests known,
                                       std::span<const proto::Results> runs);

}  // namespace assay

#endif  // ASSAY_RUNNER_POLICY_SKIPLIST_CHECK_H_
