#include "runner/cli/project_flags.h"

#include <fmt/core.h>

#include "runner/base/error.h"
#include "runner/base/files/text_file.h"
#include "runner/base/install.h"
#include "runner/plan/catalogue.h"
#include "runner/plan/project.h"
#include "runner/plan/suite.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

bool SameFolder(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return fs::weakly_canonical(a / "", ignored) / "" == fs::weakly_canonical(b / "", ignored) / "";
}

// A misspelt folder would otherwise be read as an empty one.
fs::path ChooseFolder(const char* name, const std::string& flag,
                      const std::optional<NamedPath>& named, const Project& project,
                      bool may_be_new) {
  std::error_code ignored;
  if (flag.empty() && !named) return project.folder / name;
  fs::path folder = flag.empty() ? named->path : fs::path(flag);
  if (fs::is_directory(folder, ignored) || (may_be_new && !fs::exists(folder, ignored))) {
    return folder;
  }
  if (!flag.empty()) throw InputError(fmt::format("--{}: {} is no folder", name, Shown(folder)));
  named->place.Refuse(Shown(named->Existing("folder")) + " is no folder");
}

void AddFolders(const Flags& flags, const Project& project, Options& options) {
  PolicyOptions& policy = options.policy;
  // Goldens that are missing are counted, so their folder may be yet to come.
  const fs::path goldens = ChooseFolder("goldens", flags.goldens, project.goldens, project, true);
  policy.golden_folders = {DataFolder() / "goldens", goldens};
  policy.skiplist_folders = {
      DataFolder() / "skiplists",
      ChooseFolder("skiplists", flags.skiplists, project.skiplists, project, flags.adds_entries)};

  if (SameFolder(goldens, project.goldens ? project.goldens->path : project.folder / "goldens")) {
    options.cpu_output_hashes = project.cpu_output_hashes;
  }
  if (policy.update_goldens && flags.goldens.empty() && project.file.empty() &&
      SameFolder(goldens, policy.golden_folders.front())) {
    throw InputError(
        fmt::format("--update-goldens: {} holds the built-in goldens; name your own folder with "
                    "--goldens DIR",
                    Shown(goldens)));
  }
}

void ChooseCaseSet(const Flags& flags, const Project& project, Options& options) {
  options.case_set = flags.case_set.value_or(project.case_set);
  if (!flags.case_set && project.case_set == 0) options.case_set = kLatestCaseSet;
  if (options.case_set >= 1 && options.case_set <= kLatestCaseSet) return;
  const std::string why =
      fmt::format("the newest case set of this assay is {}, found {}{}", kLatestCaseSet,
                  options.case_set, options.case_set < 1 ? "" : "; upgrade assay");
  if (flags.case_set) throw InputError("--case-set: " + why);
  project.case_set_place.Refuse(why);
}

void AddSuite(const fs::path& file, Options& options) {
  for (const SuiteCase& item : ParseSuite(ReadText(file).utf8, file)) {
    options.user_cases.push_back(ToUserCase(item));
  }
}

}  // namespace

void ApplyProject(const Flags& flags, Options& options) {
  const Project project = FindProject(fs::current_path());
  AddFolders(flags, project, options);
  // A result file is applied where the plugins may never have been built.
  if (flags.reads_results_only) return;

  ChooseCaseSet(flags, project, options);
  if (options.python.interpreter.empty()) options.python.interpreter = project.python;
  for (const std::string& plugin : flags.plugins)
    options.plugins.push_back(PluginSource(plugin, options.python));
  if (flags.plugins.empty() && !flags.own_kernels) {
    for (const NamedPath& plugin : project.plugins) {
      options.plugins.push_back(PluginSource(plugin.Existing("plugin"), options.python));
      options.plugins.back().label = Shown(plugin.path);
    }
  }
  for (const std::string& suite : flags.suites) AddSuite(suite, options);
  if (!options.user_cases.empty()) return;
  for (const NamedPath& suite : project.suites) AddSuite(suite.Existing("suite"), options);
  options.standard_cases = true;
  // Other plugins than the project's may lack the ops that it defines.
  for (UserCase& user : options.user_cases) {
    user.op_required = options.plugins.size() == project.plugins.size() && flags.plugins.empty();
  }
}

}  // namespace assay
