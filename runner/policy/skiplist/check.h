// Finds the entries that no longer matter. Nothing here reads or writes a file.
#ifndef ASSAY_RUNNER_POLICY_SKIPLIST_CHECK_H_
#define ASSAY_RUNNER_POLICY_SKIPLIST_CHECK_H_

#include <array>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "runner/policy/skiplist/edit.h"
#include "runner/policy/skiplist/skip_lists.h"

namespace assay {

// The ops and kernels that exist, for finding misspelt ones in patterns.
class TestNames {
 public:
  // Takes an id, or its start as far as the kernel.
  void Add(std::string_view id);

  bool HasOp(const TestPattern& pattern) const { return Has(pattern, 0); }
  // False when the pattern's second part is for a kernel that no test has.
  bool HasKernel(const TestPattern& pattern) const { return Has(pattern, 1); }
  // "; did you mean `x`?" for the first of its op and kernel that no test has, or nothing.
  std::string Suggest(const TestPattern& pattern) const;

 private:
  bool Has(const TestPattern& pattern, size_t part) const;

  std::array<std::set<std::string>, 2> names_;
};

// A test that exists, whether or not this machine can run it.
struct KnownTest {
  std::string id;
  std::string device;
  bool usual = true;  // A run without flags that select tests includes it.
};

struct KnownTests {
  std::vector<KnownTest> tests;
  // Without its plugin or backend, an entry matches no test here and yet may be needed.
  bool plugins_loaded = true;
  std::vector<std::string> absent_backends;
  // A model can be tested at any shape and with any kernels, so `tests` cannot list its tests.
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
