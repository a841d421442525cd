#include "runner/cli/bisect/checkouts.h"

#include <fmt/core.h>

#include <cstdlib>

#include "runner/base/error.h"
#include "runner/base/install.h"
#include "runner/base/machine.h"
#include "runner/base/text.h"
#include "runner/report/escape.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

// A checkout of assay itself is built by its own script, and measured by the new side's runner.
bool IsAssay(const fs::path& folder) {
  return IsProgram(folder / "tools/run") && fs::exists(folder / "include/assay/plugin.h");
}

}  // namespace

std::string EndOfOutput(const ShellRun& run) {
  constexpr size_t kMostBytes = 2000;
  const std::string_view output = Trim(run.output);
  return output.empty()
             ? ""
             : "\n" + Printable(output.substr(output.size() - std::min(output.size(), kMostBytes)));
}

Checkouts::Checkouts(std::string build_command, const std::atomic<bool>* stop)
    : build_command_(std::move(build_command)), stop_(stop) {
  const ShellRun found = RunIn(".", {"git", "rev-parse", "--show-toplevel"});
  if (found.exit_status != 0)
    throw InputError("run it inside the git repository that has the kernels" + EndOfOutput(found));
  top_ = Git(".", {"rev-parse", "--show-toplevel"});
  store_ = fs::path(Git(".", {"rev-parse", "--absolute-git-dir"})) / "assay-revisions";
  // In a git hook, these would point every command at the user's own tree.
  for (const std::string& name : Split(Git(".", {"rev-parse", "--local-env-vars"}), '\n')) {
    if (!name.starts_with("GIT_CONFIG")) unsetenv(name.c_str());
  }
  // Python's cache would miss a change that keeps a file's size and its second.
  setenv("PYTHONDONTWRITEBYTECODE", "1", 1);
  lock_.emplace(store_);
}

ShellRun Checkouts::RunIn(const fs::path& folder, const Words& words) const {
  std::string command = "cd " + ShellQuote(folder.string()) + " &&";
  for (const std::string& word : words) command += " " + ShellQuote(word);
  return RunInShell(command, 0, stop_);
}

std::string Checkouts::Git(const fs::path& folder, Words words) const {
  const std::string verb = words[0];
  words.insert(words.begin(), {"git", "-c", "core.hooksPath=/dev/null"});
  ShellRun run = RunIn(folder, words);
  if (run.exit_status != 0)
    throw InputError(fmt::format("`git {}` {}{}", verb, run.failure, EndOfOutput(run)));
  if (run.output.ends_with('\n')) run.output.pop_back();
  return run.output;
}

std::string Checkouts::Resolve(const std::string& revision) const {
  const ShellRun run =
      RunIn(top_, {"git", "rev-parse", "--quiet", "--verify", revision + "^{commit}"});
  if (run.exit_status == 0) return Split(Trim(run.output), '\n').back();
  throw InputError(fmt::format("{} is no commit here; a shallow clone needs `git fetch` for it",
                               Printable(revision)));
}

std::string Checkouts::Describe(const std::string& commit) const {
  return OneLine(Git(top_, {"log", "-1", "--no-show-signature", "--format=%h %s", commit}), 100);
}

void Checkouts::CheckOut(const fs::path& folder, const std::string& commit) const {
  if (!fs::exists(folder / ".git"))
    Git(top_,
        {"clone", "--quiet", "--no-checkout", "--shared", "--origin", "origin", top_, folder});
  // The clone of a shallow repository shares no objects with it.
  if (RunIn(folder, {"git", "cat-file", "-e", commit}).exit_status != 0)
    Git(folder, {"fetch", "--quiet", "--update-shallow", top_, commit});
  Git(folder, {"checkout", "--quiet", "--force", "--detach", commit});
  if (fs::exists(folder / ".gitmodules"))
    Git(folder, {"submodule", "--quiet", "update", "--init", "--recursive"});
}

std::string Checkouts::Build(const fs::path& folder) const {
  std::string command = build_command_;
  if (command.empty() && IsAssay(folder)) command = "tools/run --version";
  if (command.empty() && fs::exists(folder / "CMakeLists.txt")) {
    command =
        fmt::format("cmake -S . -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build -j {}",
                    UsableCores());
  }
  if (command.empty()) return "";
  const ShellRun run = RunIn(folder, {"bash", "-c", command});
  if (run.exit_status == 0) return "";
  return fmt::format("does not build with: {}{}", Printable(command), EndOfOutput(run));
}

Checkouts::Words Checkouts::GateCommand(const fs::path& old, const fs::path& now) {
  if (IsAssay(now)) return {now / "build/bin/assay", "--baseline", old / "build"};
  return {InstallFolder() / "bin/assay", "--baseline", old};
}

}  // namespace assay
