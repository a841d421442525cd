#include "runner/report/summary.h"

#include <fmt/core.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "runner/base/text.h"
#include "runner/device/hardware.h"
#include "runner/report/escape.h"
#include "runner/report/failures.h"
#include "runner/report/tables.h"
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
    const TestChange& item = *row.item;
    const bool both = !item.before.empty() && !item.after.empty();
    cells.push_back({OneLine(places.Name(item.pair), 200), OneLine(item.before, 60),
                     both ? "→" : "", OneLine(item.after, 60), row.ratio,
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

// Lists the tests of a file that another tool wrote, when there is nothing to compare it with.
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
  return "\n" + TableText(cells, "llrl");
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

std::string GapLines(const proto::Results& results, const Style& style) {
  std::string text;
  for (const std::string& line : DescribeGaps(results))
    text += style.Of(proto::INCONCLUSIVE, "unchecked:") + " " + OneLine(line, 2000) + "\n";
  return text;
}

// The verdict and the counts, and then the fingerprint.
std::string DescribeOutcome(const Comparison& comparison, const Style& style) {
  const Headline headline = HeadlineOf(comparison);
  return fmt::format(
      "{}: {}\n{}\n",
      style.Of(headline.verdict == "PASS" ? proto::PASS : proto::FAIL, headline.verdict),
      headline.counts, style.Dim("fingerprint " + comparison.Fingerprint()));
}

std::string KernelName(const proto::Result& result) {
  return Printable(result.kernel() + OnDevice(result.device()));
}

std::string KernelLines(const proto::Results& results, const Style& style) {
  std::map<std::string, Tally> tallies;
  std::map<std::string, std::set<std::string>> traits;
  for (const proto::Result& result : results.results()) {
    if (result.kernel().empty()) continue;
    tallies[KernelName(result)].Add(result);
    traits[KernelName(result)].insert(result.loose_traits().begin(), result.loose_traits().end());
  }
  size_t width = 0;
  for (const auto& [name, tally] : tallies) width = std::max(width, name.size());
  std::string lines;
  for (const auto& [name, tally] : tallies) {
    lines += fmt::format("{:{}}  {}", name, width, tally.Describe(style));
    if (!traits[name].empty())
      lines += style.Dim(Printable(fmt::format("  (declares {})", fmt::join(traits[name], ", "))));
    lines += "\n";
  }
  return lines;
}

// Counts the tests of which something is true, and keeps the first as an example.
struct Remark {
  void Add(bool applies, const proto::Result& result, const std::string& detail = "") {
    if (applies && count++ == 0) example = result.id() + detail;
  }
  int64_t count = 0;
  std::string example;
};

std::vector<std::string> Notes(const proto::Results& results) {
  std::map<std::string, std::map<std::string, int64_t>> skips;
  Remark weak;
  Remark sampled;
  Remark screened;
  Remark missing;
  Remark newer_than_goldens;
  Remark other_bits;
  for (const proto::Result& result : results.results()) {
    const auto& outputs = result.accuracy().outputs();
    const auto any = [&](const auto& holds) {
      return std::any_of(outputs.begin(), outputs.end(), holds);
    };
    if (result.verdict() == proto::SKIP && result.cause() != proto::WEAK) {
      ++skips[fmt::format("{}: {}", KernelName(result),
                          result.cause() == proto::DECLINED ? "declined" : "skipped")]
             [result.message()];
    }
    weak.Add(!result.fails_run() && any([](const auto& output) { return output.weak(); }), result);
    const auto partial = std::ranges::find_if(
        outputs, [](const auto& output) { return output.checked() < output.elements(); });
    if (partial != outputs.end()) {
      (partial->only_sampled() ? sampled : screened)
          .Add(true, result,
               fmt::format(" ({:.3g}%)", 100 * partial->checked() / partial->elements()));
    }
    const bool lacks_golden = result.accuracy().golden() == proto::Accuracy::MISSING;
    const bool newer = std::ranges::any_of(result.notes(), [](const std::string& note) {
      return note.find("are older than case set") != std::string::npos;
    });
    (newer ? newer_than_goldens : missing).Add(lacks_golden, result);
    other_bits.Add(result.accuracy().golden() == proto::Accuracy::OTHER_BITS && !result.fails_run(),
                   result);
  }
  std::vector<std::string> notes(results.notes().begin(), results.notes().end());
  for (const auto& [what, reasons] : skips) {
    const auto common =
        std::ranges::max_element(reasons, {}, [](const auto& entry) { return entry.second; });
    notes.push_back(
        fmt::format("{} {}: {}{}", what, Count(common->second, "test"), common->first,
                    reasons.size() > 1
                        ? " (and more, for " + Count(std::ssize(reasons) - 1, "other reason") + ")"
                        : ""));
  }
  const auto add = [&](const Remark& remark, std::string_view text) {
    if (remark.count > 0)
      notes.push_back(fmt::format("{} {}", Count(remark.count, "test"),
                                  fmt::format(fmt::runtime(text), remark.example)));
  };
  add(weak, "too weak to reject zeros or a 10% error, such as {}");
  add(sampled, "checked on a sample of rows, such as {}; --check-all checks them all");
  add(screened,
      "checked on a sample of rows and screened on the others, such as {}; --check-all checks them "
      "all");
  add(other_bits,
      "with other bits than the golden's, such as {}; --bitwise makes that a regression");
  add(newer_than_goldens,
      "of a newer case set than the goldens, which --require-goldens excuses; --update-goldens "
      "records them");
  add(missing, "without a golden; --update-goldens records them");
  return notes;
}

}  // namespace

std::string DescribeChanges(const Comparison& comparison, const Style& style) {
  const HardwareNames places(comparison);
  std::string text;
  for (int i = 0; i < kChanges; ++i)
    text += Section(comparison, static_cast<Change>(i), places, style);
  return text;
}

std::string ComparisonText(const Comparison& comparison, const Style& style) {
  const proto::Results& results = comparison.results;
  std::string text;
  if (results.has_baseline()) {
    text = DescribeSide("old  ", results.baseline()) + DescribeSide("new  ", results) +
           DescribeSurroundings(comparison.Surroundings(), style) +
           DescribeChanges(comparison, style);
  } else {
    text = DescribeSide("", results) + ListOtherTests(comparison) + HistoryTable(results);
  }
  if (results.tool().empty()) {
    const std::vector<std::string> failures = DescribeFailures(results, style);
    for (size_t i = 0; i < std::min(failures.size(), kShownRows); ++i) {
      text += "\n" + failures[failures.size() - 1 - i];
    }
  }
  text += "\n";
  for (const std::string& note : results.notes())
    text += style.Dim("note: " + OneLine(note, 1000)) + "\n";
  return text + GapLines(results, style) + DescribeOutcome(comparison, style);
}

std::string Summary(const proto::Results& results, const Style& style) {
  std::string text = TimingTable(results, style);
  if (!text.empty()) text += "\n";
  text += ModelTable(results, style) + HistoryTable(results);
  std::set<std::string> shown;
  for (const proto::Environment& environment : results.environments()) {
    const std::string hardware = DescribeHardware(environment);
    if (shown.insert(hardware).second) text += style.Dim(hardware) + "\n";
  }
  text += KernelLines(results, style);
  for (const std::string& note : Notes(results))
    text += style.Dim("note: " + OneLine(note, 2000)) + "\n";
  const Comparison comparison(results);
  if (results.has_baseline()) text += DescribeChanges(comparison, style);
  for (const std::string& failure : DescribeFailures(results, style)) text += "\n" + failure;

  if (!results.gaps().empty()) text += "\n" + GapLines(results, style);
  Tally total;
  for (const proto::Result& result : results.results()) total.Add(result);
  if (!results.has_shard() || results.planned() > 0)
    text += fmt::format("\n{} in {:.1f} s{}\n", total.Describe(style), results.seconds(),
                        CountGaps(results));
  if (results.has_shard()) {
    const proto::Shard& shard = results.shard();
    text += fmt::format("Shard {}/{} has {} of the run's {}.\n", shard.index(), shard.count(),
                        results.planned(), Count(shard.tests(), "test"));
  }
  if (results.incomplete()) {
    text += style.Of(proto::FAIL, fmt::format("Interrupted after {} of {}.", results.results_size(),
                                              Count(results.planned(), "test"))) +
            "\n";
  }
  // Otherwise the counts of the tests say all that there is to say.
  const bool needs_verdict =
      results.has_baseline() || std::ranges::any_of(results.gaps(), &proto::Gap::fails_run);
  return needs_verdict ? text + DescribeOutcome(comparison, style) : text;
}

}  // namespace assay
