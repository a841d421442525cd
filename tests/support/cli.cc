#include "tests/support/cli.h"

#include <google/protobuf/util/json_util.h>
#include <sys/wait.h>

#include <cstdlib>
#include <stdexcept>

#include "runner/base/glob.h"
#include "runner/base/text.h"

namespace assay::test {

std::vector<proto::Result> Outcome::Matching(const std::string& pattern) const {
  std::vector<proto::Result> found;
  for (const proto::Result& result : results.results()) {
    if (GlobMatch(pattern, result.id())) found.push_back(result);
  }
  return found;
}

const proto::Result& Outcome::Only(const std::string& pattern) const {
  const proto::Result* found = nullptr;
  for (const proto::Result& result : results.results()) {
    if (!GlobMatch(pattern, result.id())) continue;
    if (found != nullptr) throw std::runtime_error("several results match " + pattern);
    found = &result;
  }
  if (found == nullptr) throw std::runtime_error("no result matches " + pattern + " in:\n" + text);
  return *found;
}

Outcome Shell(const std::string& command) {
  const TempFolder folder;
  const std::string line =
      "cd " + ShellQuote(folder.path().string()) + " && {\n" + command + "\n} >printed 2>&1";
  const int status = std::system(line.c_str());  // NOLINT(bugprone-command-processor)
  Outcome outcome;
  outcome.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  outcome.text = Contents(folder / "printed");
  const std::string json = Contents(folder / "results.json");
  if (!json.empty() && !google::protobuf::util::JsonStringToMessage(json, &outcome.results).ok()) {
    throw std::runtime_error("results.json is not a result file");
  }
  return outcome;
}

std::string AssayProgram() { return ShellQuote((BuildFolder() / "bin" / "assay").string()); }

Outcome Assay(const std::string& arguments) {
  return Shell(AssayProgram() + " --json results.json " + arguments);
}

std::string Checking(const std::string& plugin) {
  return "--accuracy --plugin " + ShellQuote(TestPlugin(plugin)) + " ";
}

}  // namespace assay::test
