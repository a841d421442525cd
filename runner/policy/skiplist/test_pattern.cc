#include "runner/policy/skiplist/test_pattern.h"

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

void TestNames::Add(std::string_view id) {
  const std::vector<std::string> parts = Split(Lower(id), '/');
  for (size_t i = 0; i < std::min(parts.size(), names_.size()); ++i) names_[i].insert(parts[i]);
}

std::string TestNames::Suggest(const TestPattern& pattern) const {
  for (size_t part = 0; part < names_.size(); ++part) {
    if (Has(pattern, part)) continue;
    std::string word = Split(pattern.written(), '/')[part];
    std::erase(word, '*');
    return DidYouMean(word, {names_[part].begin(), names_[part].end()});
  }
  return "";
}

bool TestNames::Has(const TestPattern& pattern, size_t part) const {
  const std::vector<std::string> parts = Split(pattern.written(), '/');
  if (part >= parts.size()) return true;
  // After a star, which also matches `/`, the second part may be a dtype or a case.
  const bool anywhere = part == 1 && parts[0].find('*') != std::string::npos;
  if (anywhere && (FindDType(parts[1]) != nullptr || parts[1].find_first_of("0123456789*") == 0)) {
    return true;
  }
  return std::ranges::any_of(names_[part], [&](const std::string& name) {
    return GlobMatch(parts[part], name) || parts[part].starts_with('*');
  });
}

}  // namespace assay
