// Finds entries that other entries make needless. A list may have thousands of entries for the same
// tests, so each distinct pattern is matched once, and an entry is held only against those that
// could take its place.
#ifndef ASSAY_RUNNER_POLICY_SKIPLIST_SHADOWS_H_
#define ASSAY_RUNNER_POLICY_SKIPLIST_SHADOWS_H_

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "runner/policy/skiplist/skip_lists.h"

namespace assay {

class Shadows {
 public:
  // Borrows `lists`.
  Shadows(const SkipLists& lists, const std::vector<std::string>& ids);

  // The indices of the ids that the entry's pattern matches.
  const std::vector<size_t>& TestsOf(const Entry& entry) const;
  // An entry that makes `entry` needless on any hardware, if each of its tests has one.
  const Entry* Find(const Entry& entry) const;
  // The entry is about to be changed or removed, so it shadows no other.
  void Withdraw(const Entry& entry);

 private:
  // An entry's kind, the kernel that its speedup is over, and its hardware condition.
  using Scope = std::tuple<Entry::Kind, std::string, std::string>;
  struct Facts {
    size_t pattern;
    size_t effect;  // Equal for entries that do the same.
    bool withdrawn;
  };
  struct Pattern {
    std::map<Scope, std::vector<const Entry*>> entries;  // The best first.
    std::vector<size_t> tests;
    std::set<const std::vector<size_t>*> groups;
  };

  const Facts& FactsOf(const Entry& entry) const;
  // `group` holds the patterns that match some test.
  const Entry* FindFor(const Entry& entry, const std::vector<size_t>& group) const;
  // The best entry of that scope that lasts as long as `entry`.
  const Entry* BestBeside(const Entry& entry, const Pattern& pattern, const Scope& scope) const;
  // Whether an entry with another effect could take over from `entry`, on any hardware.
  bool IsContested(const Entry& entry, const Pattern& pattern) const;

  const SkipLists& lists_;
  std::vector<Facts> facts_;  // For each entry.
  std::vector<Pattern> patterns_;
  std::set<std::vector<size_t>> groups_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_POLICY_SKIPLIST_SHADOWS_H_
