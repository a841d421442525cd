#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runner/base/error.h"
#include "runner/results/import/readers.h"

namespace assay {
namespace {

// The distance between the quartiles of a normal distribution, in standard deviations.
constexpr double kQuartiles = 1.349;

proto::Environment MachineOfInfo(const Json& info) {
  proto::Environment machine;
  machine.set_device("cpu");
  const Json cpu = info["cpu"];
  machine.set_model(cpu["brand_raw"].null() ? cpu["brand"].Text() : cpu["brand_raw"].Text());
  if (!cpu["count"].null()) {
    machine.set_model(fmt::format("{}, {} CPUs", machine.model(), cpu["count"].Text()));
  }
  machine.set_architecture(info["machine"].Text());
  AddVersions(
      info,
      {"node", "system", "release", "python_implementation", "python_version", "python_compiler"},
      machine);
  return machine;
}

void ReadStats(const Json& stats, proto::Result& result) {
  const auto ns = [&](const char* name) { return 1e9 * stats[name].Number().value_or(0); };
  if (!stats["median"].Number()) {
    throw InputError(fmt::format("expected a number as the median of `{}`", result.id()));
  }
  std::vector<double> samples;
  for (const Json& sample : stats["data"].Items()) {
    if (const auto seconds = sample.Number()) samples.push_back(1e9 * *seconds);
  }
  if (!samples.empty()) SetSamples(result, samples);
  SetTime(result, ns("median"));
  if (result.verdict() != proto::PASS) return;
  proto::Timing& timing = *result.mutable_timing();
  timing.set_mean_ns(ns("mean"));
  timing.set_min_ns(ns("min"));
  timing.set_max_ns(ns("max"));
  timing.set_sample_count(std::clamp(stats["rounds"].Number().value_or(0), 0.0, 1e9));
  // A few slow rounds among thousands decide the standard deviation, and leave the median alone.
  if (timing.sample_count() > 1 && stats["iqr"].Number()) {
    timing.set_spread(std::abs(ns("iqr")) / kQuartiles / timing.median_ns());
  }
}

}  // namespace

proto::Results ReadPytestBenchmark(const Json& file) {
  proto::Results results;
  results.set_tool("pytest-benchmark");
  *results.add_environments() = MachineOfInfo(file["machine_info"]);
  for (const Json& benchmark : file["benchmarks"].Items()) {
    const std::string id = benchmark[benchmark["fullname"].null() ? "name" : "fullname"].Text();
    const size_t bracket = id.ends_with(']') ? id.find('[') : std::string::npos;
    const std::string parameters =
        bracket == std::string::npos ? "" : id.substr(bracket + 1, id.size() - bracket - 2);
    ReadStats(benchmark["stats"], AddTest(results, id, id.substr(0, bracket), parameters));
  }
  return results;
}

}  // namespace assay
