#include "runner/report/changes.h"

#include <fmt/core.h>

#include <set>

#include "runner/base/text.h"
#include "runner/report/escape.h"
#include "runner/report/findings.h"
#include "runner/report/wording.h"

namespace assay {
namespace {

constexpr size_t kShownRows = 100;
constexpr size_t kShownDifferences = 20;

std::string DescribeSurroundings(const std::vector<std::string>& differences, const Style& style) {
  std::string text;
  for (size_t i = 0; i < std::min(differences.size(), kShownDifferences); ++i) {
    text += style.Dim("  differs: " + OneLine(differences[i])) + "\n";
  }
  return text;
}

std::string Section(const Comparison& comparison, Change change, const HardwareNames& places,
                    const Style& style) {
  const std::vector<Row> rows = RowsOf(comparison, change);
  if (rows.empty()) return "";
  std::vector<std::vector<std::string>> cells;
  for (size_t i = 0; i < std::min(rows.size(), kShownRows); ++i) {
    const Row& row = rows[i];
    const Finding& finding = *row.finding;
    const bool both = !finding.before.empty() && !finding.after.empty();
    cells.push_back({OneLine(places.Name(finding.pair), 200), OneLine(finding.before, 60),
                     both ? "→" : "", OneLine(finding.after, 60), row.ratio,
                     row.interval.empty() ? "" : "(" + row.interval + ")", OneLine(row.remarks)});
  }
  std::string alignment = "lrllrll";
  for (size_t column = alignment.size(); column-- > 1;) {
    if (!std::ranges::all_of(cells, [&](const auto& row) { return row[column].empty(); })) continue;
    alignment.erase(column, 1);
    for (auto& row : cells) row.erase(row.begin() + static_cast<ptrdiff_t>(column));
  }
  proto::Verdict colour = Worse(change) ? proto::FAIL : proto::SKIP;
  if (change == Change::kFixed || change == Change::kFaster) colour = proto::PASS;
  std::string text = "\n" + style.Of(colour, SectionTitle(comparison, change)) + "\n";
  for (const std::string& line : AlignColumns(cells, alignment)) text += "  " + line + "\n";
  if (rows.size() > kShownRows) {
    text +=
        fmt::format("  and {} more; --csv and --html have them all\n", rows.size() - kShownRows);
  }
  if (change <= Change::kFaster) {
    text += DescribeSurroundings(comparison.Surroundings(comparison.Of(change)), style);
  }
  return text;
}

// Another tool's file by itself.
std::string ListOtherTests(const Comparison& comparison) {
  const HardwareNames places(comparison);
  std::vector<std::vector<std::string>> cells;
  for (const TestPair& pair : comparison.pairs) {
    const proto::Result& test = *pair.now;
    const proto::Timing& timing = test.timing();
    std::string value = timing.median_ns() > 0 ? FormatNanoseconds(timing.median_ns()) : "";
    if (value.empty() && test.counters().size() == 1) {
      value = fmt::format("{}", test.counters().begin()->second);
    }
    cells.push_back({OneLine(places.Name(pair), 200), proto::Verdict_Name(test.verdict()), value,
                     timing.has_spread() ? fmt::format("±{:.1f}% over {}", 100 * timing.spread(),
                                                       Count(timing.sample_count(), "sample"))
                                         : OneLine(test.message())});
  }
  std::string text = "\n";
  for (const std::string& line : AlignColumns(cells, "llrl")) text += line + "\n";
  return text;
}

std::string DescribeSide(const char* side, const proto::Results& run) {
  std::set<std::string> models;
  for (const proto::Environment& environment : run.environments())
    models.insert(environment.model());
  std::string text = fmt::format("{}{}: {}", side, run.label(), Count(run.results_size(), "test"));
  if (!run.tool().empty()) text += " from " + run.tool();
  for (const std::string& model : models) text += model.empty() ? "" : "; " + model;
  return OneLine(text) + "\n";
}

}  // namespace

std::string DescribeChanges(const Comparison& comparison, const Style& style) {
  const HardwareNames places(comparison);
  std::string text;
  for (int i = 0; i < kChanges; ++i)
    text += Section(comparison, static_cast<Change>(i), places, style);
  return text;
}

std::string DescribeOutcome(const Comparison& comparison, const Style& style) {
  const Headline headline = HeadlineOf(comparison);
  return fmt::format(
      "{}: {}\n{}\n",
      style.Of(headline.verdict == "PASS" ? proto::PASS : proto::FAIL, headline.verdict),
      headline.counts, style.Dim("fingerprint " + comparison.Fingerprint()));
}

std::string ComparisonText(const Comparison& comparison, const Style& style) {
  const proto::Results& results = comparison.results;
  std::string text;
  if (results.has_baseline()) {
    text = DescribeSide("old  ", results.baseline()) + DescribeSide("new  ", results) +
           DescribeSurroundings(comparison.Surroundings(), style) +
           DescribeChanges(comparison, style);
  } else {
    text = DescribeSide("", results) + ListOtherTests(comparison);
  }
  if (results.tool().empty()) {
    const std::vector<std::string> findings = DescribeFindings(results, style);
    for (size_t i = 0; i < std::min(findings.size(), kShownRows); ++i) {
      text += "\n" + findings[findings.size() - 1 - i];
    }
  }
  text += "\n";
  for (const std::string& note : results.notes())
    text += style.Dim("note: " + OneLine(note, 1000)) + "\n";
  return text + DescribeOutcome(comparison, style);
}

}  // namespace assay
