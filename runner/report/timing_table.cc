#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "runner/base/text.h"
#include "runner/device/device_kind.h"
#include "runner/measure/timing/speed_facts.h"
#include "runner/report/tables.h"
#include "runner/report/wording.h"
#include "runner/verdict/speed_rules.h"

namespace assay {
namespace {

using Cells = std::vector<std::string>;

constexpr size_t kShownRemarks = 5;

std::string Rate(double amount, double ns) {
  const double rate = amount / ns;
  return amount == 0 ? "-" : fmt::format("{:.{}f}", rate, rate < 10 ? 2 : (rate < 100 ? 1 : 0));
}

std::string Outcome(const proto::Timing& timing, const Style& style) {
  if (timing.verdict() == proto::REGRESSION) return style.Of(proto::REGRESSION, "too slow");
  if (timing.cause() == proto::IMPOSSIBLE_SPEED) return style.Of(proto::INCONCLUSIVE, "impossible");
  if (timing.verdict() == proto::INCONCLUSIVE) return style.Of(proto::INCONCLUSIVE, "inconclusive");
  return timing.against().faster() ? style.Of(proto::PASS, "faster") : "";
}

std::string Speedup(const proto::Timing& timing) {
  if (!timing.has_speedup()) return "-";
  const bool asked =
      timing.against().method() == proto::Against::RELATIVE || HasBaselineRatio(timing);
  if (!asked || !timing.has_speedup_low()) return fmt::format("{:.2f}×", timing.speedup());
  return fmt::format("{:.2f}× ({:.2f} to {:.2f})", timing.speedup(), timing.speedup_low(),
                     timing.speedup_high());
}

// Says what limits the kernel: its launch, or else the device's arithmetic or memory, whichever it
// uses more of.
std::string Bound(const proto::Timing& timing) {
  if (MostlyLaunch(timing)) return "launch";
  if (timing.percent_of_peak_flops() > timing.percent_of_peak())
    return fmt::format("{:.0f}% arithmetic", timing.percent_of_peak_flops());
  return timing.has_percent_of_peak() ? fmt::format("{:.0f}% memory", timing.percent_of_peak())
                                      : "-";
}

// Collects the rows of the table. Its columns depend on what the run measured, and on whether it
// has a baseline.
class TimesTable {
 public:
  TimesTable(const proto::Results& results, const Style& style) : style_(style) {
    for (const proto::Result& result : results.results()) {
      changes_ |= HasBaselineRatio(result.timing());
      speedups_ |=
          result.timing().has_speedup() && result.timing().speedup_over() != result.kernel();
      peaks_ |= result.timing().has_percent_of_peak();
      rates_ |= result.timing().bytes() > 0 || result.timing().flops() > 0;
    }
    Cells& head = rows_.emplace_back(changes_ ? Cells{"", "old", "new", "change", "interval"}
                                              : Cells{"", "median", "mean", "min", "max"});
    if (speedups_) head.emplace_back("speed-up");
    if (rates_) head.insert(head.end(), {"GFLOP/s", "GB/s"});
    if (peaks_) head.emplace_back("of peak");
  }

  void Add(const proto::Result& result) {
    const proto::Timing& timing = result.timing();
    const bool cpu = KindOf(result.device()).is_cpu;
    const std::string group =
        Printable(fmt::format("{} {} {}", result.op(), result.dtype(), result.case_name()));
    if (std::exchange(heading_, group) != group && !result.kernel().empty())
      rows_.push_back({style_.Bold(group)});
    Cells row = {"  " + Printable(result.kernel() + OnDevice(result.device()))};
    if (changes_) {
      AddChange(timing, row);
    } else {
      AddTimes({timing.median_ns(), timing.mean_ns(), timing.min_ns(), timing.max_ns()}, row);
    }
    if (speedups_) row.push_back(Speedup(timing));
    if (rates_)
      row.insert(row.end(), {Rate(timing.flops(), timing.median_ns()),
                             Rate(timing.bytes(), timing.median_ns())});
    if (peaks_) row.push_back(Bound(timing));
    outcomes_[rows_.size()] = Outcome(timing, style_);
    rows_.push_back(std::move(row));
    if (!cpu && !changes_) {
      const proto::Times& wall = timing.wall();
      AddTimes({wall.median_ns(), wall.mean_ns(), wall.min_ns(), wall.max_ns()},
               rows_.emplace_back(Cells{"    wall"}));
    }
    AddMethods(result);
  }

  std::string Text() const {
    if (rows_.size() == 1) return "";
    std::string text;
    const std::vector<std::string> lines = AlignColumns(rows_, "lrrrrrrrr");
    for (size_t i = 0; i < lines.size(); ++i) {
      const auto outcome = outcomes_.find(i);
      text +=
          lines[i] +
          (outcome == outcomes_.end() || outcome->second.empty() ? "" : "  " + outcome->second) +
          "\n";
    }
    for (const std::string& method : methods_) text += style_.Dim(Printable(method)) + "\n";
    return text;
  }

 private:
  static void AddTimes(std::initializer_list<double> times, Cells& row) {
    for (const double ns : times) row.push_back(FormatNanoseconds(ns));
  }

  static void AddChange(const proto::Timing& timing, Cells& row) {
    const bool compared = HasBaselineRatio(timing);
    row.push_back(compared ? FormatNanoseconds(timing.against().median_ns()) : "-");
    row.push_back(FormatNanoseconds(timing.median_ns()));
    row.push_back(compared ? ChangeText(timing.ratio()) : "-");
    row.push_back(compared && timing.has_ratio_low()
                      ? ChangeText(timing.ratio_low()) + " to " + ChangeText(timing.ratio_high())
                      : "-");
  }

  void AddMethods(const proto::Result& result) {
    const proto::Timing& timing = result.timing();
    const auto add = [&](bool applies, const std::string& method) {
      if (applies) methods_.insert(result.device() + ": " + method + ".");
    };
    const bool cpu = KindOf(result.device()).is_cpu;
    add(!timing.cache().empty(),
        fmt::format("{}, {} cache", cpu ? Count(timing.threads(), "thread") : "device time",
                    timing.cache()));
    add(timing.has_percent_of_peak(), "data in cache can exceed the memory's peak");
    add(MostlyLaunch(timing),
        "`launch` marks a time that is mostly launch overhead, and hides slower work; time a "
        "larger --shape");
    add(timing.graph(), "calls are replayed from a graph");
    add(speedups_ && timing.has_speedup(),
        "speed-up is over " + timing.speedup_over() + ", side by side");
    if (timing.against().slow_start()) {
      methods_.insert(
          "Where processes are slow to start, intervals rest on few pairs and assume bell-shaped "
          "noise.");
    }
    if (const double stretch = timing.against().stretch_seconds(); stretch > 0 && stretch < 0.5) {
      methods_.insert(fmt::format(
          "Stalls were looked for in {:.2g} s of each test's calls; fewer tests or a large "
          "--time-budget look further.",
          stretch));
    }
    if (!HasBaselineRatio(timing)) return;
    const bool stored = timing.against().method() == proto::Against::STORED;
    methods_.insert(
        stored
            ? fmt::format("Old times are stored in {}; intervals allow for the drift of controls.",
                          timing.against().label())
            : fmt::format(
                  "Old is {}, side by side; each interval holds with at least 98% confidence.",
                  timing.against().label()));
  }

  const Style& style_;
  bool changes_ = false;
  bool speedups_ = false;
  bool peaks_ = false;
  bool rates_ = false;
  std::vector<Cells> rows_;
  std::map<size_t, std::string> outcomes_;  // By row. They have colours, which cannot be aligned.
  std::string heading_;
  std::set<std::string> methods_;
};

// Lists what does not fail the run: times that were inconclusive or not taken, and other costs.
std::string Remarks(const proto::Results& results, const Style& style) {
  std::map<std::string, std::vector<std::string>> ids;
  for (const proto::Result& result : results.results()) {
    for (const std::string& remark : CostRemarks(result.timing()))
      ids[remark].push_back(result.id());
    if (result.fails_run()) continue;
    if (result.timing().verdict() == proto::INCONCLUSIVE)
      ids[result.timing().message()].push_back(result.id());
    for (const std::string& note : result.notes()) {
      if (note.starts_with("not timed") || note.starts_with("not compared") ||
          note.starts_with("the ratio") || note.starts_with("timed without"))
        ids[note].push_back(result.id());
    }
  }
  std::string text;
  size_t shown = 0;
  for (const auto& [remark, tests] : ids) {
    if (++shown > kShownRemarks)
      return text +
             style.Dim(
                 fmt::format("and {} more; the result file has all", ids.size() - kShownRemarks)) +
             "\n";
    text += Printable(
        fmt::format("{}{}: {}\n", tests[0],
                    tests.size() > 1 ? fmt::format(" and {} more", tests.size() - 1) : "", remark));
  }
  return text;
}

}  // namespace

std::string TimingTable(const proto::Results& results, const Style& style) {
  TimesTable table(results, style);
  for (const proto::Result& result : results.results()) {
    if (result.timing().median_ns() > 0) table.Add(result);
  }
  return table.Text() + Remarks(results, style);
}

}  // namespace assay
