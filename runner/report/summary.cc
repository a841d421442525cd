#include "runner/report/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "runner/base/text.h"
#include "runner/device/hardware.h"
#include "runner/report/changes.h"
#include "runner/report/escape.h"
#include "runner/report/findings.h"
#include "runner/report/model_table.h"
#include "runner/report/timing_table.h"
#include "runner/report/wording.h"

namespace assay {
namespace {

std::string KernelName(const proto::Result& result) {
  return Printable(result.kernel() + (result.device() == "cpu" ? "" : " on " + result.device()));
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
  Remark missing;
  Remark other_bits;
  for (const proto::Result& result : results.results()) {
    const auto& outputs = result.accuracy().outputs();
    const auto any = [&](const auto& holds) {
      return std::any_of(outputs.begin(), outputs.end(), holds);
    };
    if (result.verdict() == proto::SKIP) {
      ++skips[fmt::format("{}: {}", KernelName(result),
                          result.cause() == proto::DECLINED ? "declined" : "skipped")]
             [result.message()];
    }
    weak.Add(!result.fails_run() && any([](const auto& output) { return output.weak(); }), result);
    const auto partial = std::ranges::find_if(
        outputs, [](const auto& output) { return output.checked() < output.elements(); });
    if (partial != outputs.end()) {
      sampled.Add(true, result,
                  fmt::format(" ({:.3g}%)", 100 * partial->checked() / partial->elements()));
    }
    missing.Add(result.accuracy().golden() == proto::Accuracy::MISSING, result);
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
  add(other_bits,
      "with other bits than the golden's, such as {}; --bitwise makes that a regression");
  add(missing, "without a golden; --update-goldens records them");
  return notes;
}

}  // namespace

std::string Summary(const proto::Results& results, const Style& style) {
  std::string text = TimingTable(results, style);
  if (!text.empty()) text += "\n";
  text += ModelTable(results, style);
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
  for (const std::string& finding : DescribeFindings(results, style)) text += "\n" + finding;

  Tally total;
  for (const proto::Result& result : results.results()) total.Add(result);
  if (!results.has_shard() || results.planned() > 0)
    text += fmt::format("\n{} in {:.1f} s\n", total.Describe(style), results.seconds());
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
  return results.has_baseline() ? text + DescribeOutcome(comparison, style) : text;
}

}  // namespace assay
