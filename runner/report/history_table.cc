#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "runner/base/text.h"
#include "runner/report/escape.h"
#include "runner/report/tables.h"
#include "runner/report/wording.h"

namespace assay {
namespace {

constexpr size_t kHistoryRows = 20;
constexpr int kHistoryRuns = 30;

// One figure of a test over its latest runs.
struct Series {
  Series(const proto::Result& result, bool of_time) {
    const auto& all = result.history();
    for (int i = std::max(all.size() - kHistoryRuns, 0); i < all.size(); ++i) {
      const bool known = of_time ? all[i].has_median_ns() : all[i].has_error();
      const double value = of_time ? all[i].median_ns() : all[i].error();
      values.push_back(known && value >= 0 ? value : NAN);
      if (!std::isfinite(values.back())) continue;
      least = std::min(least, value);
      most = std::max(most, value);
      if (std::isnan(first)) first = value;
    }
  }

  // The bars span at least a fifth of the largest value, so that noise stays flat.
  std::string Bars() const {
    constexpr std::array kBars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const double span = std::max({most - least, most / 5, 1e-300});
    std::string bars;
    for (const double value : values)
      bars += std::isfinite(value) ? kBars[std::lround(7 * (value - least) / span)] : "·";
    return bars;
  }

  double Movement() const { return most > 0 ? (most - least) / most : 0; }

  std::vector<double> values;
  double first = NAN;
  double least = HUGE_VAL;
  double most = 0;
};

}  // namespace

std::string HistoryTable(const proto::Results& results) {
  using Line = std::vector<std::string>;
  std::vector<std::pair<double, Line>> lines;
  for (const proto::Result& result : results.results()) {
    if (result.history().empty()) continue;
    auto& [movement, line] =
        lines.emplace_back(0, Line{OneLine(result.id() + OnDevice(result.device()), 100)});
    for (const bool of_time : {true, false}) {
      const Series series(result, of_time);
      const auto text = [&](double value) {
        if (std::isnan(value)) return std::string("-");
        return of_time ? FormatNanoseconds(value) : fmt::format("{:.2g}", value);
      };
      const bool known = !std::isnan(series.first);
      line.push_back(known ? series.Bars() : "");
      line.push_back(known ? text(series.first) + " → " + text(series.values.back()) : "");
      movement = std::max(movement, series.Movement());
    }
  }
  if (lines.empty()) return "";
  std::ranges::stable_sort(lines, std::greater(), [](const auto& each) { return each.first; });
  std::vector<Line> rows = {{"Over the runs", "time", "", "error / limit", ""}};
  for (size_t i = 0; i < std::min(lines.size(), kHistoryRows); ++i) rows.push_back(lines[i].second);
  if (lines.size() > kHistoryRows) {
    rows.push_back({fmt::format("and {} that moved less; --html draws them all",
                                lines.size() - kHistoryRows)});
  }
  return TableText(rows, "lllll") + "\n";
}

}  // namespace assay
