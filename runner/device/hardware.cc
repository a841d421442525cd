#include "runner/device/hardware.h"

#include <fmt/core.h>

#include <algorithm>

#include "runner/base/error.h"
#include "runner/base/text.h"
#include "runner/device/hardware_tags.h"

namespace assay {
namespace {

constexpr int kMaxNesting = 16;
constexpr size_t kMaxLength = 1000;

// Evaluates as it parses, and never stops early, so that every mistake shows on every machine.
class Condition {
 public:
  Condition(std::string_view text, const proto::Environment& environment)
      : text_(Lower(text)), rest_(text_), environment_(environment) {
    Advance();
  }

  bool Holds() {
    const bool holds = Any(0);
    if (!token_.empty()) Unexpected("a tag or an operator");
    return holds;
  }

 private:
  void Advance() {
    constexpr std::string_view kEnds = " \t\r\n()|&,!<>=";
    rest_ = Trim(rest_);
    size_t length = std::max<size_t>(rest_.find_first_of(kEnds), 1);
    if (rest_.find_first_of(kEnds) == 0) {
      for (const char* pair : {"&&", "||", "<=", ">=", "==", "!="}) {
        if (rest_.starts_with(pair)) length = 2;
      }
    }
    token_ = rest_.substr(0, length);
    rest_.remove_prefix(token_.size());
  }

  bool At(std::initializer_list<std::string_view> tokens) const {
    return std::ranges::find(tokens, token_) != tokens.end();
  }

  bool Take(std::initializer_list<std::string_view> tokens) {
    const bool taken = At(tokens);
    if (taken) Advance();
    return taken;
  }

  [[noreturn]] void Unexpected(std::string_view expected) const {
    throw InputError(fmt::format("expected {} in the hardware condition `{}`, found {}", expected,
                                 Printable(text_),
                                 token_.empty() ? "its end" : "`" + Printable(token_) + "`"));
  }

  std::string_view Word(std::string_view expected) {
    if (At({"", "and", "or"}) || token_.find_first_of("()|&,!<>=") == 0) Unexpected(expected);
    const std::string_view word = token_;
    Advance();
    return word;
  }

  bool Any(int depth) {
    bool holds = All(depth);
    while (Take({"|", "||", "or"})) holds = All(depth) || holds;
    return holds;
  }

  bool All(int depth) {
    std::vector<HardwareTag> required;
    bool holds = Term(depth, required);
    while (Take({"&", "&&", "and", ","}) || !At({"", ")", "|", "||", "or"})) {
      holds = Term(depth, required) && holds;
    }
    return holds;
  }

  bool Term(int depth, std::vector<HardwareTag>& required) {
    if (depth > kMaxNesting) Unexpected(fmt::format("at most {} levels", kMaxNesting));
    if (Take({"!", "not"})) {
      std::vector<HardwareTag> negated;
      return !Term(depth + 1, negated);
    }
    if (Take({"("})) {
      const bool holds = Any(depth + 1);
      if (!Take({")"})) Unexpected("`)`");
      return holds;
    }
    const std::string word(Word("a tag"));
    const std::string_view relation = token_;
    if (Take({"<", "<=", ">", ">=", "=", "==", "!="})) {
      return Compare(word, relation, Word("a version"));
    }
    const HardwareTag tag = ParseHardwareTag(word);
    for (const HardwareTag& other : required) {
      if (!Exclusive(other, tag)) continue;
      throw InputError(fmt::format("no device is both {0} and {1}; for either, write `{0} | {1}`",
                                   other.name, tag.name));
    }
    required.push_back(tag);
    return HasTag(environment_, tag);
  }

  bool Compare(const std::string& key, std::string_view relation, std::string_view value) const {
    if ((key == "model" || key == "arch") && relation.find_first_of("<>") != 0) {
      const std::string& held = key == "model" ? environment_.model() : environment_.architecture();
      return GlobMatch(value, Lower(held)) == (relation != "!=");
    }
    const std::vector<int> wanted = ParseHardwareVersion(key, value);
    std::vector<int> held = HardwareVersion(environment_, key);
    if (held.empty()) return false;
    held.resize(wanted.size());  // So that cudnn==9 holds for 9.1.
    if (held == wanted) return relation.ends_with('=') && relation != "!=";
    return relation == "!=" || relation.starts_with(held < wanted ? '<' : '>');
  }

  std::string text_;
  std::string_view rest_;
  std::string_view token_;  // Empty at the end.
  const proto::Environment& environment_;
};

}  // namespace

bool HardwareMatches(std::string_view condition, const proto::Environment& environment) {
  if (condition.size() > kMaxLength) {
    throw InputError(fmt::format("expected a hardware condition of at most {} bytes, found {}",
                                 kMaxLength, condition.size()));
  }
  return Trim(condition).empty() || Condition(condition, environment).Holds();
}

}  // namespace assay
