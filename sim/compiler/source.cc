#include "sim/compiler/source.h"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace assay::sim {
namespace {

bool InWord(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return std::isalnum(byte) != 0 || c == '_' || c == '$' || byte > 127;
}

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

size_t QuotedLength(std::string_view text) {
  size_t end = 1;
  while (end < text.size() && text[end] != text[0] && text[end] != '\n')
    end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

size_t TokenLength(std::string_view text) {
  if (text[0] == '"' || text[0] == '\'') return QuotedLength(text);
  for (const std::string_view pair : {"::", "->", "<<", "<=", ">="}) {
    if (text.starts_with(pair)) return 2;
  }
  if (!InWord(text[0])) return 1;
  size_t end = 1;
  while (end < text.size() && (InWord(text[end]) || (IsDigit(text[0]) && text[end] == '\''))) ++end;
  if (text[end - 1] != 'R' || end > 3 || !text.substr(end).starts_with('"')) return end;
  // A raw string.
  const std::string close =
      ")" + std::string(text.substr(end + 1, text.find('(', end) - end - 1)) + "\"";
  return std::min(text.find(close, end), text.size() - close.size()) + close.size();
}

// Reads a directive. A line marker, `# 12 "file" 3`, sets the place of the next line.
void ReadDirective(std::string_view directive, Token& place) {
  const size_t quote = directive.find('"');
  if (directive.size() < 3 || !IsDigit(directive[2]) || quote == std::string_view::npos) return;
  std::from_chars(directive.data() + 2, directive.data() + quote, place.line);
  --place.line;
  const size_t length = QuotedLength(directive.substr(quote));
  place.file = directive.substr(quote + 1, length - 2);
  place.system = directive.find('3', quote + length) != std::string_view::npos;
}

}  // namespace

bool Token::IsWord() const { return !text.empty() && InWord(text[0]) && !IsDigit(text[0]); }

Source::Source(std::string_view preprocessed) {
  Token token;
  size_t space = 0;
  for (size_t at = 0; at < preprocessed.size();) {
    const char c = preprocessed[at];
    if (c == '#' && (at == 0 || preprocessed[at - 1] == '\n')) {
      const std::string_view directive = preprocessed.substr(at, preprocessed.find('\n', at) - at);
      ReadDirective(directive, token);
      if (files_.empty() || files_.back() != token.file) files_.push_back(token.file);
      at += directive.size();
    } else if (std::isspace(static_cast<unsigned char>(c)) != 0) {
      token.line += c == '\n' ? 1 : 0;
      ++at;
    } else {
      token.before = preprocessed.substr(space, at - space);
      token.text = preprocessed.substr(at, TokenLength(preprocessed.substr(at)));
      tokens_.push_back(token);
      token.line += static_cast<int>(std::ranges::count(token.text, '\n'));
      space = at += token.text.size();
    }
  }
  // An empty token holds the last directives.
  tokens_.push_back({preprocessed.substr(space), "", token.file, token.line, true});
  edits_.resize(tokens_.size());
  std::ranges::sort(files_);
  files_.erase(std::unique(files_.begin(), files_.end()), files_.end());
  Pair();
}

void Source::Pair() {
  std::vector<size_t> open;
  for (size_t i = 0; i < size(); ++i) {
    partners_.push_back(i);
    if (Opens(i)) open.push_back(i);
    if (!Closes(i) || open.empty()) continue;
    std::swap(partners_[i], partners_[open.back()]);
    open.pop_back();
  }
}

bool Source::IsAny(size_t index, std::initializer_list<std::string_view> texts) const {
  return std::ranges::find(texts, (*this)[index].text) != texts.end();
}

std::string Source::Join(size_t first, size_t last) const {
  std::string text;
  for (size_t i = first; i <= last; ++i)
    text.append(i > first && !tokens_[i].before.empty() ? " " : "").append(tokens_[i].text);
  return text;
}

void Source::Replace(size_t first, size_t last, std::string text) {
  for (size_t i = first; i <= last; ++i) edits_[i] = {"", "", true, edits_[i].dropped};
  edits_[first].text = std::move(text);
}

void Source::Transplant(size_t first, size_t last, std::string text) {
  Replace(first, last, std::move(text));
  for (size_t i = first + 1; i <= last; ++i) edits_[i].dropped = true;
}

std::string Source::Text(size_t first, size_t last) const {
  std::string text;
  for (size_t i = first; i <= last; ++i) {
    const Edit& edit = edits_[i];
    if (edit.dropped) continue;
    if (i > first || i == 0) text += tokens_[i].before;
    text.append(edit.replaced ? edit.text : tokens_[i].text).append(edit.after);
  }
  return text;
}

}  // namespace assay::sim
