// The one glob dialect of -k, -x and skip lists.
#ifndef ASSAY_RUNNER_BASE_GLOB_H_
#define ASSAY_RUNNER_BASE_GLOB_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

// Whether `pattern` matches all of `text`. `*` matches any run of characters, `/` included, and `?`
// matches any one. Every other character stands for itself.
bool GlobMatch(std::string_view pattern, std::string_view text);

inline bool HasWildcard(std::string_view pattern) {
  return pattern.find_first_of("*?") != std::string_view::npos;
}

// A glob on test ids as people write it. Case is ignored and a dtype may have any of its spellings,
// so `GELU/*/fp16/*` matches `gelu/acme/f16/8`.
class TestPattern {
 public:
  explicit TestPattern(std::string_view glob);

  bool Matches(std::string_view id) const;
  // Matches for -k and -x, where a part of the pattern that has a wildcard must also be in the id
  // exactly as it was typed. So `-x '*RMS*'` drops the kernel `acme.RMS` and not all of `rms_norm`,
  // and `-x '*fp16*'` drops the kernel `acme.fp16` and not every f16 test.
  bool Selects(std::string_view id) const;
  // Whether some id that starts with `prefix`, which is "op/kernel/dtype/", could match.
  bool MayMatchCaseOf(std::string_view prefix) const;

  // The number of characters that are not wildcards.
  int specificity() const { return specificity_; }
  // The pattern in lower case, with dtypes as they were written and as ids spell them. An id may
  // match either, since a word such as `fp16` can also be part of a kernel's name.
  const std::string& written() const { return written_; }
  const std::string& canonical() const { return canonical_; }

 private:
  std::string written_;
  std::string canonical_;
  std::string wildcard_parts_;  // As typed, with `*` in place of each part that has no wildcard.
  int specificity_;
};

// Finds which of many patterns match an id, in a time that does not grow with the number of those
// that do not. A skip list may have an entry for each of thousands of tests.
class PatternIndex {
 public:
  void Add(const TestPattern& pattern, size_t value);

  // The values of the patterns that match, in ascending order and each once.
  std::vector<size_t> Find(std::string_view id) const;

 private:
  // The patterns form a trie, in which a wildcard is a character like any other. Children and
  // values are linked lists of indices. Index 0 is the root, and also ends a list.
  struct Node {
    char character = 0;
    uint32_t child = 0;
    uint32_t sibling = 0;
    uint32_t last_value = 0;
  };
  struct Value {
    size_t value = 0;
    uint32_t earlier = 0;
  };

  void Insert(std::string_view glob, size_t value);
  uint32_t Child(uint32_t node, char character) const;

  std::vector<Node> nodes_ = {Node()};
  std::vector<Value> values_ = {Value()};
};

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_GLOB_H_
