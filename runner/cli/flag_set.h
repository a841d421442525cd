// Declares the flags of one command. It hides CLI11, which is slow to compile, from the many files
// that have flags.
#ifndef ASSAY_RUNNER_CLI_FLAG_SET_H_
#define ASSAY_RUNNER_CLI_FLAG_SET_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming): the library's.
class App;
}

namespace assay {

// A handle: copies refer to the same command, which must outlive them.
class FlagSet {
 public:
  // A vector takes one value each time its flag is given.
  using Target = std::variant<std::string*, std::optional<std::string>*, std::vector<std::string>*,
                              uint32_t*, std::optional<int>*, double*, std::optional<double>*>;

  explicit FlagSet(CLI::App& app) : app_(&app) {}

  // The heading under which --help lists the flags that follow.
  void Group(const char* title) const;
  // `type` is the value's name in --help, such as FILE.
  void Option(const char* name, Target value, const char* type, const char* help,
              bool required = false) const;
  void Switch(const char* name, bool& value, const char* help) const;
  // Words that are no flag. A vector takes all that are left.
  void Positional(const char* name, Target value, const char* help, bool required = true) const;
  // A subcommand also takes its parent's flags. `chosen` is called once its flags have been read.
  FlagSet Subcommand(const char* name, const char* help, std::function<void()> chosen) const;
  void Footer(const char* text) const;

 private:
  CLI::App* app_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_FLAG_SET_H_
