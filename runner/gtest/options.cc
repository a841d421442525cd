#include "runner/gtest/options.h"

#include "runner/base/error.h"
#include "runner/base/install.h"
#include "runner/cli/arguments.h"

namespace assay {

Options OptionsFromFlags(const std::vector<std::string>& flags, bool own_kernels) {
  Arguments arguments = ParseArguments(
      flags, PrivateFolder().parent_path().parent_path() / "bin" / "assay", own_kernels);
  if (arguments.command != Arguments::Command::kRun || !arguments.json.empty() ||
      arguments.options.policy.update_goldens) {
    throw InputError(
        "inside GoogleTest, assay only runs tests; for other commands and for files, use the assay "
        "program");
  }
  if (!arguments.options.performance) arguments.options.accuracy = true;
  return std::move(arguments.options);
}

}  // namespace assay
