#include "runner/plan/cuda_rules.h"

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>

#include "runner/base/error.h"
#include "runner/base/problem.h"
#include "runner/base/programs.h"

namespace assay {
namespace {

// The cases for grid limits are within both.
constexpr double kMostFlops = 1e8;
constexpr double kMostElements = 8e6;

}  // namespace

std::optional<std::string> TooLargeToSimulate(const std::string& device,
                                              const proto::Case& instance, const Options& options) {
  if (device != "cuda-sim" || options.huge) return std::nullopt;
  double elements = 0;
  for (const proto::Tensor& tensor : instance.operands()) {
    elements += static_cast<double>(Elements(tensor));
  }
  if (instance.flops() <= kMostFlops && elements <= kMostElements) return std::nullopt;
  return fmt::format(
      "too large for cuda-sim, at over {:g} million FLOPs or {:g} million elements; --huge runs it",
      kMostFlops / 1e6, kMostElements / 1e6);
}

std::vector<std::string> SanitizerCommand() {
  std::vector<std::filesystem::path> folders = PathFolders();
  if (const char* home = std::getenv("CUDA_HOME")) folders.emplace_back(home + std::string("/bin"));
  folders.emplace_back("/usr/local/cuda/bin");
  for (const std::filesystem::path& folder : folders) {
    const std::string program = std::filesystem::absolute(folder / "compute-sanitizer");
    if (!IsProgram(program)) continue;
    // A bad access then ends the context, and so fails the test that made it. Errors that API
    // calls return are the callers' to handle.
    return {program,    "--tool",
            "memcheck", "--destroy-on-device-error",
            "context",  "--report-api-errors",
            "no"};
  }
  throw InputError(
      "--sanitize: compute-sanitizer was not found; install it with the CUDA toolkit, or add its "
      "folder to PATH");
}

}  // namespace assay
