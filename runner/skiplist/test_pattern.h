// A glob on test ids as people write it: in any case, and with any spelling of a dtype.
#ifndef ASSAY_RUNNER_SKIPLIST_TEST_PATTERN_H_
#define ASSAY_RUNNER_SKIPLIST_TEST_PATTERN_H_

#include <string>
#include <string_view>

namespace assay {

class TestPattern {
 public:
  explicit TestPattern(std::string_view glob);

  // `id` is in lower case.
  bool Matches(std::string_view id) const;
  // The number of characters that are not wildcards.
  int specificity() const { return specificity_; }

 private:
  // Both are tried, since a kernel may be named `acme.fp16`.
  std::string written_;
  std::string canonical_;
  int specificity_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_SKIPLIST_TEST_PATTERN_H_
