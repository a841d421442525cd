#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "runner/base/text.h"
#include "runner/report/tables.h"
#include "runner/report/wording.h"

namespace assay {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string Bindings(const proto::ModelRun& run) {
  std::map<std::string, int64_t> counts;
  for (const proto::ModelRun::Nodes& nodes : run.taken()) counts[nodes.kernel()] += nodes.count();
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [kernel, count] : counts) parts.push_back(fmt::format("{} {}", kernel, count));
  return Printable(fmt::format("{}", fmt::join(parts, ", ")));
}

double Counter(const proto::Result& result, const char* name) {
  const auto found = result.counters().find(name);
  return found == result.counters().end() ? 0 : found->second;
}

std::string ErrorText(const proto::Result& result) {
  double worst = -1;
  for (const proto::OutputAccuracy& output : result.accuracy().outputs())
    worst = std::max(worst, output.error());
  return worst < 0 ? "-" : fmt::format(fmt::runtime(worst < 1e4 ? "{:.2f}" : "{:.2g}"), worst);
}

std::string Refusal(const proto::ModelRun::Nodes& nodes) {
  return Printable(fmt::format("{} declined {} of {}: {}", nodes.kernel(),
                               Count(nodes.count(), "node"), nodes.op(), nodes.reason()));
}

std::string TimeByOp(const proto::Result& result) {
  std::vector<proto::ModelRun::OpTime> times(result.model().times().begin(),
                                             result.model().times().end());
  std::ranges::stable_sort(times, std::greater(), &proto::ModelRun::OpTime::ns);
  double total = 0;
  for (const auto& time : times) total += time.ns();
  const bool against = std::ranges::any_of(times, &proto::ModelRun::OpTime::has_old_ns);
  Rows rows = {{"  time by op", "kernel", "nodes", "time", "share"}};
  if (against) rows[0].insert(rows[0].end(), {"before", "speed-up"});
  for (const auto& time : times) {
    std::vector<std::string> kernels;
    for (const proto::ModelRun::Nodes& nodes : result.model().taken()) {
      if (nodes.op() == time.op()) kernels.push_back(nodes.kernel());
    }
    std::vector<std::string>& row = rows.emplace_back(std::vector<std::string>{
        "  " + Printable(time.op()),
        kernels.empty() ? "(built in)" : Printable(fmt::format("{}", fmt::join(kernels, ", "))),
        std::to_string(time.count()), FormatNanoseconds(time.ns()),
        fmt::format("{:.1f}%", 100 * time.ns() / total)});
    if (time.has_old_ns() && time.ns() > 0)
      row.insert(row.end(), {FormatNanoseconds(time.old_ns()),
                             fmt::format("{:.2f}×", time.old_ns() / time.ns())});
  }
  return TableText(rows, "llrrrrr");
}

}  // namespace

std::string DescribeModel(const proto::Result& result) {
  const proto::ModelRun& run = result.model();
  if (run.taken().empty()) return "";
  std::string text = "nodes by kernel: " + Bindings(run) + "\n";
  for (const proto::ModelRun::Nodes& nodes : run.declined()) text += Refusal(nodes) + "\n";
  return run.times().empty() ? text : text + TimeByOp(result);
}

std::string ModelTable(const proto::Results& results, const Style& style) {
  Rows rows = {{"", "error", "fused", "memory", "nodes by kernel"}};
  std::string times;
  for (const proto::Result& result : results.results()) {
    const proto::ModelRun& run = result.model();
    // A standard ONNX test has no digest, and there are hundreds of them.
    if (run.taken().empty() || result.verdict() == proto::SKIP ||
        result.accuracy().reference().input_hash().empty())
      continue;
    rows.push_back({Printable(result.id() + OnDevice(result.device())), ErrorText(result),
                    fmt::format("{:.0f}", Counter(result, "fused_nodes")),
                    FormatBytes(Counter(result, "peak_bytes")), Bindings(run)});
    for (const proto::ModelRun::Nodes& nodes : run.declined())
      rows.push_back({style.Dim("  " + Refusal(nodes))});
    if (!result.fails_run()) {
      for (const std::string& note : result.notes())
        rows.push_back({style.Dim("  " + Printable(note))});
    }
    if (!run.times().empty())
      times += style.Bold(Printable(result.id())) + "\n" + TimeByOp(result) + "\n";
  }
  if (rows.size() == 1) return "";
  return TableText(rows, "lrrrl") +
         style.Dim("The error is the outputs' RMS error, as a share of its limit.") + "\n\n" +
         times;
}

}  // namespace assay
