#include "runner/device/cuda/cuda_kinds.h"

#include <cstdlib>
#include <filesystem>

#include "runner/base/error.h"
#include "runner/base/programs.h"
#include "runner/device/cuda/cuda_device.h"
#include "runner/device/cuda/sim_device.h"

namespace assay::cuda {
namespace {

constexpr const char* kSanitizer = "compute-sanitizer";

int CountDevices() {
  const Driver driver = Driver::Load();
  int count = 0;
  driver.Check(driver.cuInit(0), "starting the driver");
  driver.Check(driver.cuDeviceGetCount(&count), "counting the GPUs");
  return count;
}

std::vector<std::string> MemcheckCommand() {
  std::vector<std::filesystem::path> folders = PathFolders();
  if (const char* home = std::getenv("CUDA_HOME")) folders.emplace_back(home + std::string("/bin"));
  folders.emplace_back("/usr/local/cuda/bin");
  for (const std::filesystem::path& folder : folders) {
    const std::string program = std::filesystem::absolute(folder / kSanitizer);
    if (!IsProgram(program)) continue;
    // With these flags a bad access ends the context, which fails the test that made it. Errors
    // that API calls return are left to their callers.
    return {program,    "--tool",
            "memcheck", "--destroy-on-device-error",
            "context",  "--report-api-errors",
            "no"};
  }
  throw InputError(
      "--sanitize: compute-sanitizer was not found; install it with the CUDA toolkit, or add its "
      "folder to PATH");
}

}  // namespace

DeviceKind GpuKind() {
  return {.name = "cuda",
          .is_gpu = true,
          .plain_kernel = "cuda",
          .optional_backends = {"cuda", "cublas", "cudnn"},
          .open = []() -> std::unique_ptr<assay::Device> { return std::make_unique<CudaDevice>(); },
          .visible_variable = "CUDA_VISIBLE_DEVICES",
          .count = CountDevices,
          .sanitizer_name = kSanitizer,
          .sanitizer_command = MemcheckCommand,
          .wrong_stream_message =
              "is right on an idle device, and wrong when its inputs arrive on cuda.stream(), so "
              "some of its work is on another stream; launch it on cuda.stream(), or, if it is the "
              "default stream, declare the trait default_stream",
          .library_flag = "--cudnn"};
}

DeviceKind SimulatorKind() {
  return {.name = "cuda-sim",
          .is_simulated = true,
          .plain_kernel = "cuda",
          .open = []() -> std::unique_ptr<assay::Device> { return std::make_unique<SimDevice>(); }};
}

}  // namespace assay::cuda
