#include <fmt/format.h>
#include <unistd.h>

#include <memory>

#include "runner/base/error.h"
#include "runner/base/text.h"
#include "runner/cli/commands.h"
#include "runner/verdict/judge.h"

namespace assay {
namespace {

struct TimeFlags {
  Commands commands;
  std::vector<std::string> words;
};

// Both go through a shell, so that its start costs them the same.
std::string ShellCommand(const std::vector<std::string>& words) {
  if (words.size() == 1 && access(words[0].c_str(), X_OK) != 0) return words[0];
  std::string command;
  for (const std::string& word : words) command += (command.empty() ? "" : " ") + ShellQuote(word);
  return command;
}

int Work(TimeFlags flags, const Arguments& arguments) {
  const Options& options = arguments.options;
  Commands& commands = flags.commands;
  commands.new_command = ShellCommand(flags.words);
  if (Trim(commands.old_command).empty() || Trim(commands.new_command).empty()) {
    throw InputError(
        "expected two commands, as in: assay time --against 'OLD COMMAND' -- NEW COMMAND");
  }
  if (commands.higher_is_better && commands.metric.empty()) {
    throw InputError("--higher-is-better needs --metric, to find the number that it is about");
  }
  if (!options.speed.baselines.empty() || !options.speed.relative_to.empty()) {
    throw InputError(
        "`time` compares with the command of --against; leave out --baseline and --relative-to");
  }
  if (options.threads > 0 || !options.plugins.empty() || !options.keep.empty() ||
      options.models.any()) {
    throw InputError(
        "`time` runs commands as they are; leave out --threads and the flags that select tests");
  }
  CheckReports(arguments.reports);
  Options timed = options;
  timed.repro = fmt::format("{} time --against {}", ShellQuote(arguments.program),
                            ShellQuote(commands.old_command));
  if (!commands.metric.empty()) timed.repro += " --metric " + ShellQuote(commands.metric);
  if (options.timeout_seconds > 0)
    timed.repro += fmt::format(" --timeout {}", options.timeout_seconds);
  if (commands.higher_is_better) timed.repro += " --higher-is-better";
  proto::Results results = Judge(MeasureCommands(commands, timed), timed);
  Publish(results, arguments.reports);
  return Conclude(results);
}

}  // namespace

void DeclareTime(FlagSet root, Arguments& arguments) {
  const auto flags = std::make_shared<TimeFlags>();
  const FlagSet set = root.Subcommand(
      "time", "Find out whether a command is slower than another", [flags, &arguments] {
        arguments.loads_plugins = false;
        arguments.runs_tests = true;
        arguments.Choose([flags](Arguments& parsed) { return Work(*flags, parsed); });
      });
  set.Option("--against", &flags->commands.old_command, "COMMAND", "The old command, for a shell");
  set.Option("--metric", &flags->commands.metric, "REGEX",
             "Compare the last number that this finds in the output, not wall time");
  set.Switch("--higher-is-better", flags->commands.higher_is_better, "That number is a rate");
  set.Positional("COMMAND", &flags->words, "The new command, after --", /*required=*/false);
  set.Footer(
      "It takes --threshold, --time-budget, --fail-inconclusive, --timeout and the flags for "
      "output.");
}

}  // namespace assay
