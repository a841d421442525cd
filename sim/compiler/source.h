// A preprocessed file as tokens. Changing a token's text keeps every line where it was, because the
// space and the line markers between tokens stay.
#ifndef ASSAY_SIM_COMPILER_SOURCE_H_
#define ASSAY_SIM_COMPILER_SOURCE_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace assay::sim {

// Its views are into the text that was lexed, which must outlive it.
struct Token {
  bool IsWord() const;

  std::string_view before;
  std::string_view text;  // `>` always stands alone, as it may close a template's arguments.
  std::string_view file;
  int line = 0;
  bool system = false;  // From a system header, even through a macro.
};

class Source {
 public:
  explicit Source(std::string_view preprocessed);

  size_t size() const { return tokens_.size(); }
  // Past either end, an empty token.
  const Token& operator[](size_t index) const { return index < size() ? tokens_[index] : none_; }
  bool Is(size_t index, std::string_view text) const { return (*this)[index].text == text; }
  bool IsAny(size_t index, std::initializer_list<std::string_view> texts) const;
  bool Opens(size_t index) const { return IsAny(index, {"(", "[", "{"}); }
  bool Closes(size_t index) const { return IsAny(index, {")", "]", "}"}); }
  // The other half of a pair of (), [] or {}. Any other token is its own partner.
  size_t Partner(size_t index) const { return index < size() ? partners_[index] : index; }
  // The tokens from `first` to `last`, on one line.
  std::string Join(size_t first, size_t last) const;
  // Every file that the line markers name.
  const std::vector<std::string_view>& files() const { return files_; }

  // These change what Text returns, and not what the functions above see.
  void Replace(size_t first, size_t last, std::string text);
  void Append(size_t index, const std::string& text) { edits_[index].after += text; }
  std::string Text(size_t first, size_t last) const;
  // Replaces the lines between the tokens too. `text` must end on the line of `last`.
  void Transplant(size_t first, size_t last, std::string text);

 private:
  struct Edit {
    std::string text;
    std::string after;
    bool replaced = false;
    bool dropped = false;  // With the space before it.
  };

  void Pair();

  std::vector<Token> tokens_;
  std::vector<size_t> partners_;
  std::vector<Edit> edits_;
  std::vector<std::string_view> files_;
  Token none_;
};

}  // namespace assay::sim

#endif  // ASSAY_SIM_COMPILER_SOURCE_H_
