#include "runner/measure/metric.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "runner/base/error.h"
#include "runner/base/text.h"

namespace assay {
namespace {

// The matcher recurses for each character, so only the end of a longer line is searched.
constexpr size_t kMostLineBytes = 4096;

// Whether the number goes on in the text around it, as in 1,800, 1.8e+03, 1:30 and 1m30s. Where the
// expression has matched that text itself, a comma or a space may well part two numbers.
bool IsPartOfNumber(const std::string& before, const std::string& after, bool before_matched,
                    bool after_matched) {
  static const std::regex joined_before(R"((\d\.?|\d[eE][-+]?)$)");
  static const std::regex grouped_before(R"(\d[,'_:]$|\d[hm]$)");
  static const std::regex joined_after(R"(^(\.?\d|[eE][-+]?\d))");
  static const std::regex grouped_after("^([,'_:hm]\\d|( |\u00a0|\u202f)\\d{3}(?!\\d))");
  return std::regex_search(before, joined_before) || std::regex_search(after, joined_after) ||
         (!before_matched && std::regex_search(before, grouped_before)) ||
         (!after_matched && std::regex_search(after, grouped_after));
}

// The word that follows a number, such as ms or it/s, unless it is the name of the next one.
// Failing that, a unit of time that ends the number's own name, as in `time_ms: 5` and `time (ms) =
// 5`.
std::string UnitOf(const std::string& before, const std::string& after) {
  static const std::regex word(R"(^\s*([^\s\d.,;:=()\[\]|"'{}]+)(?=$|[\s.,;()\[\]|"'}]))");
  static const std::regex name(R"([_(\[ ](ns|us|µs|ms|s|sec|seconds)[)\]]?["']?\s*[:=]\s*$)");
  std::smatch match;
  if (std::regex_search(after, match, word) || std::regex_search(before, match, name))
    return match[1];
  return "";
}

}  // namespace

Metric::Metric(const std::string& pattern, bool higher_is_better)
    : text_(Printable(pattern)), higher_is_better_(higher_is_better) {
  try {
    regex_.assign(pattern);
  } catch (const std::regex_error& error) {
    throw InputError(fmt::format(
        "--metric: expected a regular expression such as 'step: ([0-9.]+)', found `{}`: {}", text_,
        error.what()));
  }
}

double Metric::In(std::string_view output) {
  const std::vector<std::string> lines = Split(ReplaceAll(output, "\r", "\n"), '\n');
  for (auto whole = lines.rbegin(); whole != lines.rend(); ++whole) {
    const std::string line = whole->substr(whole->size() - std::min(whole->size(), kMostLineBytes));
    std::smatch last;
    for (std::sregex_iterator match(line.begin(), line.end(), regex_), end; match != end; ++match) {
      if (!match->str().empty()) last = *match;
    }
    if (!last.empty()) return Read(last, line);
  }
  throw InputError(fmt::format("printed nothing that matches --metric `{}`", text_));
}

double Metric::Read(const std::smatch& match, const std::string& line) {
  const std::ssub_match& group = match[match.size() > 1 ? 1 : 0];
  std::string found(Trim(group.str()));
  if (found.ends_with('.')) found.pop_back();  // A full stop.
  double value = 0;
  const char* end = found.data() + found.size();
  if (std::from_chars(found.data(), end, value).ptr != end || !(value > 0) || std::isinf(value)) {
    throw InputError(
        fmt::format("printed `{}` for --metric, where a positive number was expected; put the "
                    "number alone in the first pair of parentheses",
                    Printable(found)));
  }
  const std::string before(line.begin(), group.first);
  const std::string after(group.second, line.end());
  // No digits are grouped after a decimal point.
  const bool ended = match[0].second > group.second || found.find('.') != std::string::npos;
  if (IsPartOfNumber(before, after, match[0].first < group.first, ended)) {
    throw InputError(
        fmt::format("printed `{}`, and --metric finds only the `{}` of its number; make the "
                    "expression take all of it, and print it without grouping its digits, or "
                    "if what follows is another number, match that too",
                    Printable(Trim(line)), found));
  }
  const std::string unit = UnitOf(before, after);
  if (!higher_is_better_ && (unit.ends_with("/s") || unit.ends_with("/sec"))) {
    throw InputError(
        fmt::format("printed a rate in {} for --metric; add --higher-is-better", Printable(unit)));
  }
  if (!unit_) unit_ = unit;
  if (unit != *unit_) {
    throw InputError(
        fmt::format("printed the number of --metric with the unit `{}`, and an earlier run had "
                    "`{}`; make both commands print one unit",
                    Printable(unit), Printable(*unit_)));
  }
  return value;
}

}  // namespace assay
