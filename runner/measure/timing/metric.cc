#include "runner/measure/timing/metric.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <regex>

#include "runner/base/error.h"
#include "runner/base/text.h"

namespace assay {

struct Metric::Compiled {
  std::string text;
  std::regex regex;
};

Metric::Metric(const std::string& pattern) {
  try {
    compiled_ = std::make_unique<Compiled>(Compiled{Printable(pattern), std::regex(pattern)});
  } catch (const std::regex_error& error) {
    throw InputError(fmt::format(
        "--metric: expected a regular expression such as 'step: ([0-9.]+)', found `{}`: {}",
        Printable(pattern), error.what()));
  }
}

Metric::~Metric() = default;

double Metric::In(std::string_view output) const {
  // The matcher recurses for each character.
  constexpr size_t kMostLineBytes = 4096;
  std::string lines(output);
  std::ranges::replace(lines, '\r', '\n');
  const std::vector<std::string> all = Split(lines, '\n');
  for (auto line = all.rbegin(); line != all.rend(); ++line) {
    std::string found;
    bool matched = false;
    const auto first = line->end() - static_cast<ptrdiff_t>(std::min(line->size(), kMostLineBytes));
    for (std::sregex_iterator match(first, line->end(), compiled_->regex), end; match != end;
         ++match) {
      if (match->str().empty()) continue;
      found = Trim(match->str(match->size() > 1 ? 1 : 0));
      matched = true;
    }
    if (!matched) continue;
    double value = 0;
    const char* end = found.data() + found.size();
    if (std::from_chars(found.data(), end, value).ptr == end && value > 0 && std::isfinite(value))
      return value;
    throw InputError(
        fmt::format("printed `{}` for --metric, where a positive number was expected; put the "
                    "number alone in the first "
                    "pair of parentheses",
                    Printable(found)));
  }
  throw InputError(fmt::format("printed nothing that matches --metric `{}`", compiled_->text));
}

}  // namespace assay
