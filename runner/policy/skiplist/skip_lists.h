// All skip-list entries of a run, and which of them apply to a test.
#ifndef ASSAY_RUNNER_POLICY_SKIPLIST_SKIP_LISTS_H_
#define ASSAY_RUNNER_POLICY_SKIPLIST_SKIP_LISTS_H_

#include <array>
#include <filesystem>
#include <string>
#include <vector>

#include "runner/policy/skiplist/entry.h"

namespace assay {

// The entry of each kind that applies, or null.
using Applied = std::array<const Entry*, Entry::kKinds>;

// Whether `a` is preferred to `b` when both are of one kind and match a test. The first difference
// decides: the higher folder, the more specific pattern, a hardware condition, the later place.
bool Outranks(const Entry& a, const Entry& b);

class SkipLists {
 public:
  // Reads every file in and below the folders, except hidden ones, backups and Markdown. Later
  // folders lie on top. One that does not exist is empty. Throws InputError.
  SkipLists(const std::vector<std::filesystem::path>& folders, std::string today);

  // The best unexpired entry of each kind for a test. A skip does not hide the other kinds.
  Applied Find(const std::string& id, const proto::Environment& environment) const;
  // The best entry of one kind for each Entry::Subject, since a test may be held to several.
  std::vector<const Entry*> FindEach(Entry::Kind kind, const std::string& id,
                                     const proto::Environment& environment) const;

  // Every entry that matches the test and its hardware and has not expired, in order.
  std::vector<const Entry*> Applying(const std::string& id,
                                     const proto::Environment& environment) const;
  // Every entry whose pattern matches, in order, whatever its hardware and expiry.
  std::vector<const Entry*> Matching(const std::string& id) const;

  const std::vector<Entry>& entries() const { return entries_; }
  const std::string& today() const { return today_; }

 private:
  std::vector<Entry> entries_;
  PatternIndex index_;  // Its values are indices into entries_.
  std::string today_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_POLICY_SKIPLIST_SKIP_LISTS_H_
