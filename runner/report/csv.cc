#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <map>
#include <unordered_map>
#include <utility>

#include "runner/report/escape.h"
#include "runner/report/formats.h"
#include "runner/report/wording.h"

namespace assay {
namespace {

std::string NumberCell(bool present, double value) {
  return present && !std::isnan(value) && value != -HUGE_VAL ? fmt::format("{:.9g}", value) : "";
}

std::string Time(const proto::Result* side) {
  return side == nullptr ? ""
                         : NumberCell(side->timing().median_ns() > 0, side->timing().median_ns());
}

std::string Counters(const proto::Result* side) {
  if (side == nullptr) return "";
  std::string text;
  for (const auto& [name, value] :
       std::map<std::string, double>(side->counters().begin(), side->counters().end())) {
    text += fmt::format("{}{}={}", text.empty() ? "" : "; ", name, value);
  }
  return CsvText(text);
}

std::string Verdict(const proto::Result* side) {
  return side == nullptr ? "" : proto::Verdict_Name(side->verdict());
}

}  // namespace

std::string CsvReport(const Comparison& comparison) {
  std::unordered_map<const proto::Result*, std::string> changes;
  for (const TestChange& item : comparison.changes) {
    const std::string name = ChangeName(item.change, comparison.results.has_baseline());
    std::string& names = changes[&item.test()];
    if (!names.ends_with(name)) names += (names.empty() ? "" : "; ") + name;
  }
  std::string csv =
      "id,device,hardware,op,kernel,dtype,case,verdict,cause,fails_run,change,old_verdict,"
      "median_ns,old_median_ns,ratio,ratio_low,ratio_high,speedup,error,counters,old_counters,"
      "config,message,repro,unchecked\n";
  // It is about the whole run, so only the first row has it.
  std::string unchecked = fmt::format("{}", fmt::join(DescribeGaps(comparison.results), " | "));
  for (const TestPair& pair : comparison.pairs) {
    const proto::Result& test = pair.now != nullptr ? *pair.now : *pair.old;
    const proto::Result& now = pair.now != nullptr ? test : proto::Result::default_instance();
    const proto::Timing& timing = now.timing();
    double error = 0;
    for (const proto::OutputAccuracy& output : now.accuracy().outputs()) {
      error = std::max(error, output.error());
    }
    const std::vector<std::string> cells = {
        CsvText(test.id()),
        CsvText(test.device()),
        CsvText(comparison.EnvironmentOf(pair).model()),
        CsvText(test.op()),
        CsvText(test.kernel()),
        CsvText(test.dtype()),
        CsvText(test.case_name()),
        Verdict(pair.now),
        now.cause() == proto::NONE ? "" : proto::Cause_Name(now.cause()),
        now.fails_run() ? "true" : "false",
        CsvText(changes[&test]),
        Verdict(pair.old),
        Time(pair.now),
        Time(pair.old),
        NumberCell(timing.has_ratio(), timing.ratio()),
        NumberCell(timing.has_ratio_low(), timing.ratio_low()),
        NumberCell(timing.has_ratio_high(), timing.ratio_high()),
        NumberCell(timing.has_speedup(), timing.speedup()),
        NumberCell(!now.accuracy().outputs().empty(), error),
        Counters(pair.now),
        Counters(pair.old),
        CsvText(now.config()),
        CsvText(now.message()),
        CsvText(now.repro()),
        CsvText(std::exchange(unchecked, ""))};
    csv += fmt::format("{}\n", fmt::join(cells, ","));
  }
  return csv;
}

}  // namespace assay
