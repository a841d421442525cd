// The commands that change a user's goldens and skip lists: --update-goldens and `assay skiplist`.
#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <iostream>
#include <memory>
#include <set>

#include "assay/abi.h"
#include "runner/base/error.h"
#include "runner/base/files/atomic_file.h"
#include "runner/base/files/text_file.h"
#include "runner/base/text.h"
#include "runner/cli/commands.h"
#include "runner/device/device_kind.h"
#include "runner/plan/case_book.h"
#include "runner/plan/model_plan.h"
#include "runner/plan/plan.h"
#include "runner/plan/selection.h"
#include "runner/plan/variants.h"
#include "runner/policy/golden/golden_store.h"
#include "runner/policy/golden/golden_update.h"
#include "runner/policy/skiplist/add.h"
#include "runner/policy/skiplist/check.h"
#include "runner/results/result_file.h"
#include "runner/verdict/baseline_rules.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

// Refuses to write about a user's test into assay's own folder. `folders` are the built-in one and
// the user's, which are the same only inside assay's repository.
void KeepOutOfBuiltIn(const std::vector<std::filesystem::path>& folders, const std::string& id,
                      const char* flag) {
  if (DistinctFolders(folders).size() > 1) return;
  throw InputError(
      fmt::format("{} is not a built-in test, and {} is assay's built-in folder; name your own "
                  "with {} DIR, or work in a project of your own",
                  Printable(id), Shown(folders.back()), flag));
}

// Reads each file, and keeps the results that the flags select.
std::vector<proto::Results> ReadRuns(const std::vector<std::string>& files,
                                     const Options& options) {
  std::vector<proto::Results> runs;
  int selected = 0;
  for (const std::string& file : files) {
    proto::Results& run = runs.emplace_back(ReadResults(file));
    ForgetBaseline(run);
    SelectResults(options, run);
    selected += run.results_size();
  }
  if (!runs.empty() && selected == 0) {
    throw InputError("expected results of the selected tests in the files, found none");
  }
  return runs;
}

// Lists every test that exists, whatever the flags select, so that an entry that matches none can
// be found.
KnownTests FindKnownTests(const Options& options) {
  Options all;
  all.accuracy = all.listing = all.huge = all.every_device = all.standard_cases = true;
  all.keep = {"*"};
  all.plugins = options.plugins;
  all.user_cases = options.user_cases;
  all.stop = options.stop;
  all.policy = options.policy;
  const Plan plan(all);

  KnownTests known;
  known.plugins_loaded = !options.plugins.empty();
  for (const Job& job : plan.jobs) {
    for (const Test& test : job.tests) {
      const bool usual = (job.instance->flags() & kAssayOnRequest) == 0 &&
                         !IsOfLaterSet(*job.instance, job.user_op, options) &&
                         test.variant.since() <= options.case_set &&
                         CanAfford(*test.implementation, *job.instance, options);
      const std::string& device = test.implementation->device;
      const bool selected = !known.plugins_loaded || !test.implementation->source->built_in;
      known.tests.push_back({test.id, device, usual && selected && !KindOf(device).is_simulated});
    }
  }
  known.models = BuiltInModels();
  for (const std::string& file : options.models.names)
    known.models.push_back(ModelName(file, plan.catalogue));
  // These backends exist only where their libraries are installed.
  std::vector<std::string> optional;
  for (const DeviceKind& kind : DeviceKinds())
    optional.insert(optional.end(), kind.optional_backends.begin(), kind.optional_backends.end());
  optional.emplace_back("torch");
  for (const std::string& backend : optional) {
    if (std::ranges::none_of(plan.catalogue.kernels(), [&](const KernelEntry& kernel) {
          return kernel.name.starts_with(backend);
        })) {
      known.absent_backends.emplace_back(backend);
    }
  }
  return known;
}

struct SkipListFlags {
  std::vector<std::string> files;
  bool fix = false;
  std::string reason;
  std::string expires;
};

// Writes all the files, or, when the disk is full, none.
void WriteAll(const std::map<fs::path, Text>& files) {
  std::deque<StagedFile> staged;
  for (const auto& [file, text] : files) {
    ParseSkipList(text.utf8, file);
    const std::string bytes = EncodeText(text);
    CheckTextSize(file, bytes.size());
    staged.emplace_back(file, bytes);
  }
  for (StagedFile& file : staged) file.Commit();
}

void Fix(const std::vector<StaleEntry>& stale) {
  std::map<fs::path, std::vector<Edit>> edits;
  for (const StaleEntry& item : stale) {
    if (item.fix) edits[item.entry->file].push_back(*item.fix);
  }
  std::map<fs::path, Text> files;
  for (const auto& [file, its_edits] : edits) {
    Text& text = files[file] = ReadText(file);
    text.utf8 = ApplyEdits(text.utf8, its_edits);
  }
  WriteAll(files);
}

int CheckEntries(const SkipListFlags& flags, const Options& options) {
  const std::vector<fs::path> folders = DistinctFolders(options.policy.skiplist_folders);
  const std::vector<proto::Results> runs = ReadRuns(flags.files, options);
  KnownTests known = FindKnownTests(options);
  std::optional<FolderLock> lock;
  if (flags.fix && fs::exists(folders.back())) lock.emplace(folders.back());
  const SkipLists lists(folders, DaysFromToday(0));
  const int layer = static_cast<int>(folders.size()) - 1;
  const std::vector<StaleEntry> stale = CheckSkipLists(lists, layer, std::move(known), runs);
  if (flags.fix) Fix(stale);

  const auto fixable =
      std::ranges::count_if(stale, [](const auto& s) { return s.fix.has_value(); });
  for (const StaleEntry& item : stale) {
    const char* done = "";
    if (flags.fix && item.fix) done = item.fix->scale == 0 ? " (removed)" : " (lowered)";
    std::cout << fmt::format("{}: {}{}\n  {}\n", item.entry->place.Name(), Printable(item.why),
                             done, FormatEntry(item.entry->KindName(), item.entry->fields));
  }
  std::string summary =
      fmt::format("{}: {} checked, {} stale", Shown(folders.back()),
                  std::ranges::count(lists.entries(), layer, &Entry::layer), stale.size());
  if (fixable > 0) {
    summary += fmt::format(fmt::runtime(flags.fix ? ", {} fixed" : "; --fix fixes {}"), fixable);
  }
  if (runs.empty()) summary += ". Give result files to find entries that now pass or are too loose";
  std::cout << summary << ".\n" << std::flush;
  return std::ssize(stale) > (flags.fix ? fixable : 0) ? 1 : 0;
}

int AddEntries(const SkipListFlags& flags, const Options& options) {
  const std::vector<fs::path>& folders = options.policy.skiplist_folders;
  const std::vector<proto::Results> runs = ReadRuns(flags.files, options);
  for (const proto::Results& run : runs) {
    for (const proto::Result& result : run.results()) {
      if (result.from_user() && result.fails_run()) {
        KeepOutOfBuiltIn(folders, result.id(), "--skiplists");
      }
    }
  }
  const FolderLock lock(folders.back());
  const NewEntries entries =
      EntriesFor(runs, SkipLists(folders, DaysFromToday(0)), flags.reason, flags.expires);
  std::map<fs::path, Text> files;
  std::string report;
  for (const auto& [name, lines] : entries.lines) {
    const fs::path file = folders.back() / name;
    Text& text = files[file];
    text = fs::exists(file) ? ReadText(file)
                            : DecodeText(fmt::format("version: {}", kSkipListVersion), name);
    if (!text.utf8.empty() && !text.utf8.ends_with('\n')) text.utf8 += '\n';
    report += fmt::format("{}: {} added\n", Shown(file), lines.size());
    for (const std::string& line : lines) {
      text.utf8 += line + "\n";
      report += "  " + line + "\n";
    }
  }
  WriteAll(files);
  if (files.empty()) report = "No failure needs a new entry.\n";
  if (entries.unlistable > 0) {
    report += fmt::format(
        "Left out {} that no entry excuses: a change from the goldens takes --update-goldens, and "
        "an XPASS `assay skiplist check`.\n",
        Count(entries.unlistable, "failure"));
  }
  std::cout << report << std::flush;
  return 0;
}

}  // namespace

void DeclareSkipListCommands(const FlagSet& flags, Arguments& arguments) {
  const auto own = std::make_shared<SkipListFlags>();
  const FlagSet skiplist =
      flags.Subcommand("skiplist", "Check your skip lists, or add to them", [&arguments] {
        arguments.writes_reports = false;
        if (arguments.other) return;
        throw InputError("expected `check` or `add` after `skiplist`; see assay skiplist --help");
      });
  skiplist.Footer("These take --skiplists, --plugin and the flags that select tests.");

  const FlagSet check =
      skiplist.Subcommand("check", "Find entries that no longer matter", [own, &arguments] {
        arguments.Choose(
            [own](const Arguments& given) { return CheckEntries(*own, given.options); });
      });
  check.Positional("RESULTS", &own->files, "Result files, best made with --no-skip",
                   /*required=*/false);
  check.Switch("--fix", own->fix, "Remove them, keeping comments");

  const FlagSet add =
      skiplist.Subcommand("add", "Write entries for the failures of a run", [own, &arguments] {
        arguments.loads_plugins = false;
        arguments.adds_entries = true;
        arguments.Choose([own](const Arguments& given) { return AddEntries(*own, given.options); });
      });
  add.Positional("RESULTS", &own->files, "Result files");
  add.Option("--reason", &own->reason, "TEXT", "Why they are listed", /*required=*/true);
  add.Option("--expires", &own->expires, "YYYY-MM-DD", "Their last day");
}

void CheckGoldensWritable(const Options& options, const Plan& plan) {
  const std::vector<std::filesystem::path>& folders = options.policy.golden_folders;
  std::set<std::filesystem::path> files;
  for (const Job& job : plan.jobs) {
    for (const Test& test : job.tests) {
      if (job.FromUser(test)) KeepOutOfBuiltIn(folders, test.id, "--goldens");
      files.insert(KernelKey(test.id, plan.environments[test.environment]).file);
    }
  }
  for (const std::filesystem::path& file : files) CheckWritable(folders.back() / file);
}

std::string RecordGoldens(const Options& options, const proto::Results& results) {
  if (results.incomplete()) return "Goldens: not updated, since the run was interrupted.\n";
  return DescribeChanges(
      UpdateGoldens({options.policy.golden_folders, options.cpu_output_hashes}, {&results, 1}));
}

int UpdateGoldensCommand(const Arguments& arguments) {
  const std::vector<std::filesystem::path>& folders = arguments.options.policy.golden_folders;
  const std::vector<proto::Results> runs = ReadRuns(arguments.result_files, arguments.options);
  for (const proto::Results& run : runs) {
    for (const proto::Result& result : run.results()) {
      if (result.from_user()) KeepOutOfBuiltIn(folders, result.id(), "--goldens");
    }
  }
  std::cout << DescribeChanges(UpdateGoldens({folders, arguments.options.cpu_output_hashes}, runs))
            << std::flush;
  return 0;
}

}  // namespace assay
