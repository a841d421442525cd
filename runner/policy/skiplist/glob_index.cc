#include "runner/policy/skiplist/glob_index.h"

#include <algorithm>
#include <utility>

namespace assay {

uint32_t GlobIndex::Child(uint32_t node, char character) const {
  uint32_t child = nodes_[node].child;
  while (child != 0 && nodes_[child].character != character) child = nodes_[child].sibling;
  return child;
}

void GlobIndex::Add(std::string_view glob, size_t value) {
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

std::vector<size_t> GlobIndex::Find(std::string_view text) const {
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
