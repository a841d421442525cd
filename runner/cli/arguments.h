// Parses a command line, for the `assay` program and for the GoogleTest front, which takes the same
// flags. The flags that all commands share are declared in arguments.cc, and each subcommand adds
// its own through a FlagSet.
#ifndef ASSAY_RUNNER_CLI_ARGUMENTS_H_
#define ASSAY_RUNNER_CLI_ARGUMENTS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runner/plan/options.h"
#include "runner/report/publish.h"

namespace CLI {  // NOLINT(readability-identifier-naming): the library's.
class App;
}

namespace assay {

// Declares the flags of one command. It hides CLI11, which is slow to compile, from the files of
// the subcommands. Copies refer to the same command, which must outlive them.
class FlagSet {
 public:
  // A vector takes one value each time its flag is given.
  using Target = std::variant<std::string*, std::optional<std::string>*, std::vector<std::string>*,
                              uint32_t*, std::optional<int>*, double*, std::optional<double>*>;

  explicit FlagSet(CLI::App& app) : app_(&app) {}

  // Sets the heading under which --help lists the flags that follow.
  void Group(const char* title) const;
  // `type` is the value's name in --help, such as FILE.
  void Option(const char* name, Target value, const char* type, const char* help,
              bool required = false) const;
  void Switch(const char* name, bool& value, const char* help) const;
  // Declares the words that follow no flag. A vector takes all that are left.
  void Positional(const char* name, Target value, const char* help, bool required = true) const;
  // A subcommand also takes its parent's flags. `chosen` is called once its flags have been read.
  FlagSet Subcommand(const char* name, const char* help, std::function<void()> chosen) const;
  // Makes a subcommand refuse its parent's flags.
  void OwnFlagsOnly() const;
  void Footer(const char* text) const;

 private:
  CLI::App* app_;
};

// A parsed command line: what to do, and with which options.
struct Arguments {
  enum class Command { kRun, kList, kPrint, kUpdateGoldens, kOther };

  // A subcommand calls this once it knows that it was chosen. `work` returns the exit status.
  void Choose(std::function<int(Arguments&)> work) {
    command = Command::kOther;
    other = std::move(work);
  }

  Command command = Command::kRun;
  std::function<int(Arguments&)> other;
  bool loads_plugins = true;   // False for a subcommand that must work where none was built.
  bool writes_reports = true;  // False for a subcommand that refuses --json and the like.
  bool runs_tests = false;     // True for a subcommand that watches the options' `stop`.
  bool adds_entries = false;   // True if the folder of skip lists need not exist yet.
  std::string text;            // For kPrint: the help or the version.
  std::string program;         // Starts a repro command.
  Options options;
  ReportOptions reports;
  bool list_ops = false;
  std::string suite_file;                 // Where a listing saves its models' cases.
  std::vector<std::string> result_files;  // For kUpdateGoldens.
};

// The result file of a sharded run, or an empty string. It is found whatever else is wrong with
// the words.
std::string ShardFileOf(const std::vector<std::string>& words);

// `words` leaves out the program's name. `program` starts repro commands. `own_kernels` says that
// the program holds kernels itself, so the project's plugins are not loaded. Throws InputError.
Arguments ParseArguments(const std::vector<std::string>& words, const std::string& program,
                         bool own_kernels = false);

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_ARGUMENTS_H_
