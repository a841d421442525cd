#include "runner/skiplist/test_pattern.h"

#include <algorithm>

#include "runner/base/dtype.h"
#include "runner/base/text.h"

namespace assay {
namespace {

// Respells the dtypes among the words that could be the third part of an id.
std::string CanonicalDTypes(std::string_view glob) {
  std::string canonical;
  int slashes = 0;
  bool after_star = false;
  while (!glob.empty()) {
    const std::string_view word = glob.substr(0, std::max<size_t>(glob.find_first_of("/*+"), 1));
    const bool separator = glob.find_first_of("/*+") == 0;
    const bool in_place = slashes == 2 || (after_star && slashes < 2);
    const DType* dtype = in_place && !separator ? FindDType(word) : nullptr;
    // `*fp16` must not become `*f16`, which matches bf16 too.
    if (dtype != nullptr && word != dtype->name && canonical.ends_with('*')) canonical += '/';
    canonical += dtype == nullptr ? word : dtype->name;
    if (word == "/") ++slashes;
    if (word == "*") after_star = true;
    glob.remove_prefix(word.size());
  }
  return canonical;
}

}  // namespace

TestPattern::TestPattern(std::string_view glob)
    : written_(Lower(Trim(glob))),
      canonical_(CanonicalDTypes(written_)),
      specificity_(static_cast<int>(
          std::ranges::count_if(canonical_, [](char c) { return c != '*' && c != '?'; }))) {}

bool TestPattern::Matches(std::string_view id) const {
  return GlobMatch(canonical_, id) || (written_ != canonical_ && GlobMatch(written_, id));
}

}  // namespace assay
