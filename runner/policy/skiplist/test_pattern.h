// A glob on test ids as people write it: in any case, and with any spelling of a dtype.
#ifndef ASSAY_RUNNER_POLICY_SKIPLIST_TEST_PATTERN_H_
#define ASSAY_RUNNER_POLICY_SKIPLIST_TEST_PATTERN_H_

#include <array>
#include <set>
#include <string>
#include <string_view>

namespace assay {

class TestPattern {
 public:
  explicit TestPattern(std::string_view glob);

  // The number of characters that are not wildcards.
  int specificity() const { return specificity_; }
  // Both are in lower case. An id may match either, since a kernel may be named `acme.fp16`.
  const std::string& written() const { return written_; }
  const std::string& canonical() const { return canonical_; }

 private:
  std::string written_;
  std::string canonical_;
  int specificity_;
};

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

}  // namespace assay

#endif  // ASSAY_RUNNER_POLICY_SKIPLIST_TEST_PATTERN_H_
