// Finds the globs that match a text, in a time that does not grow with the number of other globs.
#ifndef ASSAY_RUNNER_POLICY_SKIPLIST_GLOB_INDEX_H_
#define ASSAY_RUNNER_POLICY_SKIPLIST_GLOB_INDEX_H_

#include <cstdint>
#include <string_view>
#include <vector>

namespace assay {

// A trie in which `*` and `?` are characters like any other. They mean what they do in GlobMatch.
class GlobIndex {
 public:
  void Add(std::string_view glob, size_t value);

  // The values of the globs that match, in ascending order and each once.
  std::vector<size_t> Find(std::string_view text) const;

 private:
  // Index 0 is the root, and also stands for none.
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

  uint32_t Child(uint32_t node, char character) const;

  std::vector<Node> nodes_ = {Node()};
  std::vector<Value> values_ = {Value()};
};

}  // namespace assay

#endif  // ASSAY_RUNNER_POLICY_SKIPLIST_GLOB_INDEX_H_
