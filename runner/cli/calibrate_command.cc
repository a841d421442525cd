#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "runner/base/error.h"
#include "runner/base/text.h"
#include "runner/cli/commands.h"
#include "runner/device/device_kind.h"
#include "runner/device/hardware.h"
#include "runner/report/calibration_text.h"
#include "runner/report/progress_bar.h"

namespace assay {
namespace {

int Work(Arguments& arguments) {
  Options& options = arguments.options;
  if (!options.speed.baselines.empty() || !options.speed.relative_to.empty() ||
      arguments.reports.any()) {
    throw InputError(
        "calibrate times each test against itself, and only prints; leave out --baseline, "
        "--relative-to and result files");
  }
  if (options.models.any())
    throw InputError("calibrate times kernels, not models; leave out --model");
  options.accuracy = false;
  options.performance = true;
  if (options.plugins.empty() && options.keep.empty()) {
    // Bound by arithmetic, by memory, and by both.
    for (const char* op : {"matmul", "add", "softmax", "rms_norm"}) {
      for (const DeviceKind& kind : DeviceKinds()) {
        if (!kind.is_simulated)
          options.keep.push_back(fmt::format("{}/{}/*", op, kind.plain_kernel));
      }
    }
    if (options.dtype.empty()) options.dtype = "f32";
  }
  const Policy policy(options.policy);
  const Plan plan(options);
  ProgressBar progress;
  const std::vector<SelfComparison> comparisons = Calibrate(plan, options, policy, progress);
  if (std::ranges::count(comparisons, "", &SelfComparison::failure) == 0) {
    throw InputError("no selected test could be timed" +
                     (comparisons.empty()
                          ? ""
                          : Printable("; " + comparisons[0].id + ": " + comparisons[0].failure)));
  }
  const Style style = Style::For(STDOUT_FILENO);
  for (const proto::Environment& environment : plan.environments)
    std::cout << style.Dim(DescribeHardware(environment)) << "\n";
  std::cout << DescribeCalibration(comparisons, options.speed.threshold_percent, style)
            << std::flush;
  return 0;
}

}  // namespace

void DeclareCalibrate(FlagSet root, Arguments& arguments) {
  root.Subcommand("calibrate", "Measure this machine's noise, and the slowdowns that it can catch",
                  [&arguments] {
                    arguments.runs_tests = true;
                    arguments.Choose(Work);
                  })
      .Footer(
          "It takes --threshold, --time-budget (30 s by default), --threads and the flags that "
          "select tests.");
}

}  // namespace assay
