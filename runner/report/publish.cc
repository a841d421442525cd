#include "runner/report/publish.h"

#include <fmt/core.h>
#include <unistd.h>

#include <iostream>
#include <map>

#include "runner/base/error.h"
#include "runner/base/files/atomic_file.h"
#include "runner/base/files/text_file.h"
#include "runner/report/escape.h"
#include "runner/report/formats.h"
#include "runner/report/summary.h"
#include "runner/results/result_file.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

bool SameFile(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  if (fs::exists(a, ignored))
    return fs::is_regular_file(a, ignored) && fs::equivalent(a, b, ignored);
  return fs::weakly_canonical(fs::absolute(a), ignored) ==
         fs::weakly_canonical(fs::absolute(b), ignored);
}

void Render(std::string_view flag, const Comparison& comparison, const Sink& sink) {
  if (flag == "--json") WriteResultsJson(comparison.results, sink);
  if (flag == "--markdown") sink(MarkdownReport(comparison));
  if (flag == "--junit") sink(JunitReport(comparison));
  if (flag == "--csv") sink(CsvReport(comparison));
  if (flag == "--html") sink(HtmlReport(comparison));
  if (flag == "--gbench-json") sink(GoogleBenchmarkReport(comparison));
  if (flag == "--bencher-json") sink(BencherReport(comparison));
  if (flag == "--pytorch-json") sink(PyTorchReport(comparison));
}

}  // namespace

std::vector<std::pair<const char*, std::string*>> ReportOptions::Files() {
  return {{"--json", &json},
          {"--markdown", &markdown},
          {"--junit", &junit},
          {"--csv", &csv},
          {"--html", &html},
          {"--gbench-json", &gbench},
          {"--bencher-json", &bencher},
          {"--pytorch-json", &pytorch}};
}

void CheckReports(ReportOptions options, const std::vector<fs::path>& inputs) {
  std::map<std::string, std::string> earlier;
  for (const auto& [flag, name] : options.Files()) {
    if (name->empty()) continue;
    for (const auto& [other_flag, other] : earlier) {
      if (*name == "-" || other == "-" ? *name != other : !SameFile(*name, other)) continue;
      throw InputError(fmt::format("{} and {} both name {}; give each a file of its own",
                                   other_flag, flag,
                                   *name == "-" ? "standard output" : Shown(*name)));
    }
    earlier[flag] = *name;
    if (*name == "-") continue;
    for (const fs::path& input : inputs) {
      if (input.empty() || !SameFile(*name, input)) continue;
      throw InputError(
          fmt::format("{} would overwrite {}, which this command reads; name another file", flag,
                      Shown(input)));
    }
    CheckWritable(*name);
  }
}

Comparison Publish(proto::Results& results, ReportOptions options, const std::string& more,
                   SummaryKind kind) {
  Comparison comparison(results);
  results.set_fingerprint(comparison.Fingerprint());
  // The files come first: printing ends the process if its reader has gone.
  std::string unsaved;
  const char* printed = nullptr;
  for (const auto& [flag, name] : options.Files()) {
    if (*name == "-") printed = flag;
    if (name->empty() || *name == "-") continue;
    try {
      WriteAtomically(*name,
                      [&, which = flag](const Sink& sink) { Render(which, comparison, sink); });
    } catch (const InputError& error) {
      unsaved += (unsaved.empty() ? "" : "\n") + std::string(error.what());
    }
  }
  if (printed != nullptr)
    Render(printed, comparison, [](std::string_view piece) { std::cout << piece << std::flush; });
  const Style style = Style::For(printed != nullptr ? STDERR_FILENO : STDOUT_FILENO);
  const bool brief = kind == SummaryKind::kComparison || !results.tool().empty();
  (printed != nullptr ? std::cerr : std::cout)
      << WithoutLogCommands((brief ? ComparisonText(comparison, style) : Summary(results, style)) +
                            more)
      << (options.annotations ? Annotations(comparison) : "") << std::flush;
  if (!unsaved.empty()) throw InputError(unsaved);
  return comparison;
}

}  // namespace assay
