#include "runner/verdict/cell_rules.h"

#include <fmt/core.h>

#include <cmath>
#include <optional>
#include <set>

#include "runner/base/gap.h"
#include "runner/base/text.h"
#include "runner/verdict/findings.h"
#include "runner/verdict/pairs.h"

namespace assay {
namespace {

// The size of an error moves with the compiler and the library, but seldom this much.
constexpr double kMostErrorGrowth = 2;

struct Values {
  double before;
  double after;
};

// Empty unless both cells hold a counter in one unit.
std::optional<Values> ValuesOf(const TestPair& pair) {
  if (pair.old == nullptr || pair.now == nullptr || pair.now->counters().size() != 1) return {};
  const auto& [name, value] = *pair.now->counters().begin();
  if (!pair.old->counters().contains(name)) return {};
  return Values{pair.old->counters().at(name), value};
}

bool Means(const TestPair& pair, proto::Result::Meaning meaning) {
  return pair.old->meaning() == meaning || pair.now->meaning() == meaning;
}

// Why the two cells cannot be compared without a flag, or nothing.
std::string WhyUnclear(const TestPair& pair, double threshold_percent) {
  const auto has_number = [](const proto::Result* cell) {
    return cell != nullptr && (cell->timing().median_ns() > 0 || !cell->counters().empty());
  };
  if (!has_number(pair.old) || !has_number(pair.now)) return "";
  const std::string flag = "--column " + ShellQuote(pair.now->kernel() + "=ms");
  if (BothTimed(pair)) {
    if (!OneLacksUnit(*pair.old, *pair.now)) return "";
    return fmt::format("has a unit in only one of the files; say what a bare number is, as with {}",
                       flag);
  }
  const std::optional<Values> values = ValuesOf(pair);
  if (!values) {
    if (IsPlainCounter(*pair.old) && IsPlainCounter(*pair.now)) return "";
    return fmt::format(
        "has another unit in each file; use one, or give a bare time its own with {}", flag);
  }
  const double room =
      threshold_percent / 100 * std::min(std::abs(values->before), std::abs(values->after));
  if (!Means(pair, proto::Result::UNCLEAR) || std::abs(values->after - values->before) <= room)
    return "";
  return fmt::format(
      "went from {} to {}, and its header does not say whether that is better or worse; give {}, "
      "or in place of ms another unit of time, rate, error, count, status or ignore",
      values->before, values->after, flag);
}

}  // namespace

void JudgeRates(const proto::Results& old, proto::Results& now, double threshold_percent) {
  for (const TestPair& pair : PairTests(old, now)) {
    const std::optional<Values> rate = ValuesOf(pair);
    if (!rate || !Means(pair, proto::Result::RATE) || !(rate->before > 0)) continue;
    if (rate->after * (1 + threshold_percent / 100) >= rate->before * (1 - 1e-12)) continue;
    AddFinding(MakeFinding(proto::Finding::BASELINE_TIME, proto::REGRESSION, proto::SLOWER,
                           fmt::format("the rate fell from {} to {}, and the threshold is {}%",
                                       rate->before, rate->after, threshold_percent)),
               *now.mutable_results(pair.index));
  }
}

void JudgeCells(const proto::Results& old, proto::Results& now, double threshold_percent) {
  if (now.tool().empty()) return;
  std::set<std::string> unclear;
  for (const TestPair& pair : PairTests(old, now)) {
    if (const std::string why = WhyUnclear(pair, threshold_percent); !why.empty()) {
      if (unclear.insert(pair.now->kernel()).second)
        *now.add_gaps() = MakeGap(proto::Gap::UNCLEAR_COLUMN, pair.now->id() + " " + why);
      continue;
    }
    if (pair.old == nullptr || pair.now == nullptr || pair.now->counters().size() != 1 ||
        pair.now->meaning() != proto::Result::ERROR_SIZE || pair.old->verdict() != proto::PASS)
      continue;
    // An empty cell in a column of errors says that there was none.
    const double before = ValuesOf(pair).value_or(Values{0, 0}).before;
    const double after = pair.now->counters().begin()->second;
    if (std::abs(after) <= kMostErrorGrowth * std::abs(before)) continue;
    AddFinding(MakeFinding(proto::Finding::BASELINE, proto::REGRESSION, proto::ERROR_GREW,
                           fmt::format("the error grew from {} to {}", before, after)),
               *now.mutable_results(pair.index));
  }
}

}  // namespace assay
