#include "runner/base/glob.h"

#include <fnmatch.h>

#include <algorithm>
#include <utility>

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

std::string WildcardParts(std::string_view glob) {
  std::string kept;
  for (const std::string& part : Split(glob, '/')) {
    if (!kept.empty()) kept += '/';
    kept += HasWildcard(part) ? part : "*";
  }
  return kept;
}

}  // namespace

bool GlobMatch(std::string_view pattern, std::string_view text) {
  // Other tools' names have brackets, as in `test_add[8]`, so those are no wildcards here.
  const std::string escaped = ReplaceAll(pattern, "[", "[[]");
  return fnmatch(escaped.c_str(), std::string(text).c_str(), FNM_NOESCAPE) == 0;
}

TestPattern::TestPattern(std::string_view glob)
    : written_(Lower(Trim(glob))),
      canonical_(CanonicalDTypes(written_)),
      wildcard_parts_(WildcardParts(glob)),
      specificity_(static_cast<int>(
          std::ranges::count_if(canonical_, [](char c) { return c != '*' && c != '?'; }))) {}

bool TestPattern::Matches(std::string_view id) const {
  const std::string lower = Lower(id);
  return GlobMatch(written_, lower) || (canonical_ != written_ && GlobMatch(canonical_, lower));
}

bool TestPattern::Selects(std::string_view id) const {
  return Matches(id) && GlobMatch(wildcard_parts_, id);
}

bool TestPattern::MayMatchCaseOf(std::string_view prefix) const {
  const std::string lower = Lower(prefix);
  for (const std::string_view glob : {std::string_view(written_), std::string_view(canonical_)}) {
    // A case's name has no slash, so the prefix must use up every slash of the pattern.
    for (size_t length = glob.rfind('/') + 1; length <= glob.size(); ++length) {
      if (GlobMatch(glob.substr(0, length), lower)) return true;
    }
  }
  return false;
}

void PatternIndex::Add(const TestPattern& pattern, size_t value) {
  Insert(pattern.written(), value);
  if (pattern.canonical() != pattern.written()) Insert(pattern.canonical(), value);
}

uint32_t PatternIndex::Child(uint32_t node, char character) const {
  uint32_t child = nodes_[node].child;
  while (child != 0 && nodes_[child].character != character) child = nodes_[child].sibling;
  return child;
}

void PatternIndex::Insert(std::string_view glob, size_t value) {
  uint32_t node = 0;
  for (const char character : glob) {
    if (character == '*' && nodes_[node].character == '*') continue;
    if (Child(node, character) == 0) {
      const uint32_t sibling = std::exchange(nodes_[node].child, nodes_.size());
      nodes_.push_back({character, 0, sibling, 0});
    }
    node = Child(node, character);
  }
  const uint32_t earlier = std::exchange(nodes_[node].last_value, values_.size());
  values_.push_back({value, earlier});
}

std::vector<size_t> PatternIndex::Find(std::string_view id) const {
  const std::string text = Lower(id);
  std::vector<uint32_t> reached;
  std::vector<uint32_t> before;
  // A star may match nothing.
  const auto reach = [&](uint32_t node) {
    reached.push_back(node);
    if (const uint32_t star = Child(node, '*')) reached.push_back(star);
  };
  reach(0);
  for (size_t i = 0; i < text.size() && !reached.empty(); ++i) {
    std::swap(reached, before);
    reached.clear();
    for (const uint32_t node : before) {
      if (nodes_[node].character == '*') reached.push_back(node);
      for (uint32_t child = nodes_[node].child; child != 0; child = nodes_[child].sibling) {
        if (nodes_[child].character == text[i] || nodes_[child].character == '?') reach(child);
      }
    }
    std::ranges::sort(reached);
    reached.erase(std::unique(reached.begin(), reached.end()), reached.end());
  }
  std::vector<size_t> found;
  for (const uint32_t node : reached) {
    for (uint32_t at = nodes_[node].last_value; at != 0; at = values_[at].earlier)
      found.push_back(values_[at].value);
  }
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

}  // namespace assay
