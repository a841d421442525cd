#include "runner/report/timing_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "runner/base/text.h"

namespace assay {
namespace {

std::string Rate(double amount, double ns) {
  const double rate = amount / ns;
  return amount == 0 ? "-" : fmt::format("{:.{}f}", rate, rate < 10 ? 2 : (rate < 100 ? 1 : 0));
}

std::vector<std::string> Row(const std::string& name, double median, double mean, double least,
                             double most) {
  return {"  " + name, FormatNanoseconds(median), FormatNanoseconds(mean), FormatNanoseconds(least),
          FormatNanoseconds(most)};
}

}  // namespace

std::string TimingTable(const proto::Results& results, const Style& style) {
  std::vector<std::vector<std::string>> rows = {
      {"", "median", "mean", "min", "max", "speed-up", "GFLOP/s", "GB/s"}};
  std::set<std::string> methods;
  std::string heading;
  for (const proto::Result& result : results.results()) {
    const proto::Timing& timing = result.timing();
    if (timing.median_ns() == 0) continue;
    const bool cpu = result.device() == "cpu";
    const std::string group =
        Printable(fmt::format("{} {} {}", result.op(), result.dtype(), result.case_name()));
    if (std::exchange(heading, group) != group) rows.push_back({style.Bold(group)});
    std::vector<std::string>& row = rows.emplace_back(
        Row(Printable(result.kernel() + (cpu ? "" : " on " + result.device())), timing.median_ns(),
            timing.mean_ns(), timing.min_ns(), timing.max_ns()));
    row.push_back(timing.has_speedup() ? fmt::format("{:.2f}×", timing.speedup()) : "-");
    row.push_back(Rate(timing.flops(), timing.median_ns()));
    row.push_back(Rate(timing.bytes(), timing.median_ns()));
    if (timing.has_percent_of_peak()) {
      row.push_back(fmt::format("{:.0f}%", timing.percent_of_peak()));
      rows[0].resize(row.size(), "of peak");
      methods.insert(result.device() + ": the peak is the memory's; data in cache can exceed it.");
    }
    if (timing.graph()) methods.insert(result.device() + ": calls are replayed from a graph.");
    const proto::Times& wall = timing.wall();
    if (!cpu)
      rows.push_back(Row("  wall", wall.median_ns(), wall.mean_ns(), wall.min_ns(), wall.max_ns()));
    methods.insert(
        fmt::format("{}: {}, {} cache.", result.device(),
                    cpu ? "device time is wall time, " + Count(timing.threads(), "thread")
                        : "device time, then wall time",
                    timing.cache()));
    if (timing.has_speedup())
      methods.insert(
          fmt::format("{}: speed-up is over {}.", result.device(), timing.speedup_over()));
  }
  if (methods.empty()) return "";
  std::string table;
  for (const std::string& line : AlignColumns(rows, "lrrrrrrrr")) table += line + "\n";
  for (const std::string& method : methods) table += style.Dim(Printable(method)) + "\n";
  return table;
}

}  // namespace assay
