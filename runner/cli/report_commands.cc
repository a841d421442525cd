#include <fmt/core.h>

#include <memory>
#include <span>

#include "runner/base/error.h"
#include "runner/base/files/text_file.h"
#include "runner/base/text.h"
#include "runner/cli/commands.h"
#include "runner/plan/selection.h"
#include "runner/results/history.h"
#include "runner/results/import/any_results.h"
#include "runner/verdict/account.h"
#include "runner/verdict/judge.h"

namespace assay {
namespace {

struct Words {
  std::string old;
  std::string now;
  std::vector<std::string> files;
  std::vector<std::string> keys;
  std::vector<std::string> columns;
  std::string decimal;
  bool exit_zero = false;
};

std::string ToolName(const proto::Results& results) {
  return results.tool().empty() ? "assay" : Printable(results.tool());
}

void RequireSameTool(const proto::Results& first, const proto::Results& second) {
  if (first.tool() == second.tool()) return;
  throw InputError(fmt::format("expected files of one kind, found {} in {} and {} in {}",
                               ToolName(first), first.label(), ToolName(second), second.label()));
}

proto::Results Read(const std::string& file, const Words& words, const Options& options) {
  proto::Results results =
      ReadAnyResults(file, ParseTableHints(words.keys, words.columns, words.decimal));
  results.set_label(Shown(file));
  SelectResults(options, results);
  return results;
}

void RefuseRunFlags(const Options& options, const char* command) {
  if (!options.speed.baselines.empty() || !options.speed.relative_to.empty()) {
    throw InputError(fmt::format(
        "`{}` runs nothing, so it takes no --baseline or --relative-to; two files are compared by "
        "`assay compare OLD NEW`",
        command));
  }
  if (options.policy.bitwise || options.policy.require_goldens) {
    throw InputError(
        fmt::format("`{}` reads no goldens, and judges nothing against them; give --bitwise and "
                    "--require-goldens to the runs themselves",
                    command));
  }
}

int Compare(Arguments& arguments, const Words& words) {
  const Options& options = arguments.options;
  RefuseRunFlags(options, "compare");
  CheckReports(arguments.reports, {words.old, words.now});
  proto::Results old = Read(words.old, words, options);
  proto::Results now = Read(words.now, words, options);
  RequireSameTool(old, now);
  MatchColumns(now, old);
  AccountForPart(now);
  AccountForSelection(options, now);
  std::error_code ignored;
  JudgeAgainst(std::move(old), now, options,
               std::filesystem::equivalent(words.old, words.now, ignored));
  const Comparison comparison = Publish(now, arguments.reports, "", SummaryKind::kComparison);

  if (ExitStatus(now) == 1) return words.exit_zero ? 0 : 1;
  if (comparison.in_common == 0) {
    throw InputError("the files have no selected test in common, so nothing was compared");
  }
  return words.exit_zero ? 0 : Conclude(now);
}

void Append(proto::Results more, proto::Results& all) {
  for (proto::Result& result : *more.mutable_results()) {
    result.set_environment(result.environment() + all.environments_size());
    all.mutable_results()->Add(std::move(result));
  }
  all.mutable_environments()->MergeFrom(more.environments());
  for (const std::string& note : more.notes()) {
    if (std::ranges::count(all.notes(), note) == 0) all.add_notes(note);
  }
  all.mutable_gaps()->MergeFrom(more.gaps());
  all.mutable_diagnoses()->MergeFrom(more.diagnoses());
  all.set_incomplete(all.incomplete() || more.incomplete());
  all.set_planned(all.planned() + more.planned());
  all.set_seconds(all.seconds() + more.seconds());
  if (all.label() != more.label()) {
    all.set_label(all.label() + (all.label().empty() ? "" : ", ") + more.label());
  }
  all.clear_shard();
  if (more.has_baseline()) Append(std::move(*more.mutable_baseline()), *all.mutable_baseline());
}

// Files from several kinds of hardware become one, and earlier runs become its history.
proto::Results ReadAll(const Words& words, const Options& options) {
  if (words.files.size() == 1) {
    proto::Results only =
        ReadAnyResults(words.files[0], ParseTableHints(words.keys, words.columns, words.decimal));
    // assay's own file keeps its label, so that its reports come out as they first did.
    if (!only.tool().empty()) only.set_label(Shown(words.files[0]));
    SelectResults(options, only);
    return only;
  }
  std::vector<proto::Results> runs;
  for (const std::string& file : words.files) {
    const proto::Results& run = runs.emplace_back(Read(file, words, options));
    RequireSameTool(runs[0], run);
    if (run.shard().count() > 1)
      throw InputError(run.label() + " is a shard; join shards with `assay merge`");
  }
  runs = FoldHistory(std::move(runs));
  proto::Results all = std::move(runs[0]);
  for (proto::Results& more : std::span(runs).subspan(1)) {
    if (all.has_baseline() != more.has_baseline()) {
      throw InputError(fmt::format("expected a baseline in both or neither of {} and {}",
                                   all.label(), more.label()));
    }
    Append(std::move(more), all);
  }
  if (all.tool().empty()) all.clear_label();
  return all;
}

int Report(Arguments& arguments, const Words& words) {
  const Options& options = arguments.options;
  RefuseJudgingFlags(options, "report");
  CheckReports(arguments.reports, {words.files.begin(), words.files.end()});
  proto::Results results = ReadAll(words, options);
  AccountForPart(results);
  AccountForSelection(options, results);
  ApplyStrictness(options.policy, results);
  Publish(results, arguments.reports);
  if (results.results().empty() && ExitStatus(results) == 2)
    throw InputError("no selected test ran");
  return words.exit_zero ? 0 : Conclude(results);
}

}  // namespace

void RefuseJudgingFlags(const Options& options, const char* command) {
  RefuseRunFlags(options, command);
  if (options.speed.threshold_given || options.speed.fail_on_counters ||
      options.policy.fail_inconclusive) {
    throw InputError(
        fmt::format("`{}` shows the verdicts that files hold, and judges nothing again; give "
                    "--threshold and the --fail flags to the run or to `assay compare`",
                    command));
  }
}

void DeclareReportFlags(FlagSet set, Arguments& arguments) {
  ReportOptions& reports = arguments.reports;
  set.Option("--json", &reports.json, "FILE", "Write the results; - for standard output");
  set.Option("--markdown", &reports.markdown, "FILE", "Write a report for a pull request");
  set.Option("--junit", &reports.junit, "FILE", "Write JUnit XML");
  set.Option("--csv", &reports.csv, "FILE", "Write a row for each test");
  set.Option("--html", &reports.html, "FILE", "Write one page that works offline");
  set.Option("--gbench-json", &reports.gbench, "FILE", "Write the times as Google Benchmark does");
  set.Option("--bencher-json", &reports.bencher, "FILE", "Write the times for Bencher");
  set.Option("--pytorch-json", &reports.pytorch, "FILE",
             "Write the times for PyTorch's benchmark database");
  set.Switch("--annotations", reports.annotations, "Print annotations for GitHub Actions");
}

void DeclareReportCommands(FlagSet set, Arguments& arguments) {
  const auto words = std::make_shared<Words>();
  const auto command = [&](const char* name, const char* help,
                           int (*work)(Arguments&, const Words&)) {
    const FlagSet flags = set.Subcommand(name, help, [&arguments, words, work] {
      arguments.loads_plugins = false;
      arguments.Choose([words, work](Arguments& chosen) { return work(chosen, *words); });
    });
    flags.Option("--key", &words->keys, "COLUMN", "A column that names the rows of a CSV table");
    flags.Option("--column", &words->columns, "NAME=KIND",
                 "What a column holds: ns, us, ms, s, rate, error, count, status or ignore");
    flags.Option("--decimal", &words->decimal, "MARK", "A table's decimal mark: point or comma");
    flags.Switch("--exit-zero", words->exit_zero, "End with status 0 whatever the verdicts");
    return flags;
  };
  const FlagSet compare = command("compare", "Sort the differences between two runs", &Compare);
  compare.Positional("OLD", &words->old,
                     "From assay, Google Benchmark, nvbench or pytest-benchmark, or a CSV table");
  compare.Positional("NEW", &words->now, "A file of the same kind");
  compare.Footer(
      "It also takes --threshold, --strict, --fail-on-counters, --fail-inconclusive, -k, -x,\n"
      "--device, --dtype, --json, --markdown, --junit, --csv, --html and --annotations; see assay "
      "--help.\n"
      "With --accuracy it compares all but the times.");
  const FlagSet report = command("report", "Make reports from result files", &Report);
  report.Positional("FILE", &words->files,
                    "One file, one from each kind of hardware, or several runs to draw over time");
  report.Footer(
      "It also takes --strict, -k, -x, --device, --dtype, --json, --markdown, --junit, --csv, "
      "--html and\n"
      "--annotations; see assay --help.");
}

}  // namespace assay
