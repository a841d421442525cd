// The times of a run, in the formats of the tools that keep a history of them.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "runner/base/text.h"
#include "runner/report/formats.h"
#include "runner/report/wording.h"

namespace assay {
namespace {

using Document = nlohmann::ordered_json;

struct TrackedTest {
  std::string name;
  const proto::Result& result;
  const proto::Environment& environment;
  std::vector<double> process_ns;  // Never empty.
};

// A time that is wrong or cannot be believed would spoil a tracker's thresholds for long.
std::vector<TrackedTest> TrackedTests(const Comparison& comparison) {
  const HardwareNames places(comparison);
  std::vector<TrackedTest> tests;
  for (const TestPair& pair : comparison.pairs) {
    if (pair.now == nullptr) continue;
    const proto::Timing& timing = pair.now->timing();
    if (!std::isnormal(timing.median_ns()) || timing.cause() == proto::IMPOSSIBLE_SPEED ||
        pair.now->verdict() == proto::FAIL)
      continue;
    std::vector<double> times(timing.process_ns().begin(), timing.process_ns().end());
    std::erase_if(times, [](double ns) { return !std::isnormal(ns); });
    if (times.empty()) times.push_back(timing.median_ns());
    tests.push_back({Printable(places.Name(pair)), *pair.now, comparison.EnvironmentOf(pair),
                     std::move(times)});
  }
  return tests;
}

std::string DocumentText(const Document& document) {
  return document.dump(1, ' ', false, Document::error_handler_t::replace) + "\n";
}

}  // namespace

std::string GoogleBenchmarkReport(const Comparison& comparison) {
  const proto::Results& results = comparison.results;
  Document context = {{"date", results.started()}, {"executable", "assay"}};
  if (!results.environments().empty()) {
    context["host_name"] = results.environments(0).host();
    context["num_cpus"] = results.environments(0).cores();
  }
  context["caches"] = Document::array();
  Document entries = Document::array();
  size_t family = 0;
  for (const TrackedTest& test : TrackedTests(comparison)) {
    const proto::Timing& timing = test.result.timing();
    for (size_t i = 0; i < test.process_ns.size(); ++i) {
      const double ns = test.process_ns[i];
      Document entry = {{"name", test.name},
                        {"family_index", family},
                        {"per_family_instance_index", 0},
                        {"run_name", test.name},
                        {"run_type", "iteration"},
                        {"repetitions", test.process_ns.size()},
                        {"repetition_index", i},
                        {"threads", 1},  // Its count is of callers, and not of a kernel's threads.
                        {"iterations", std::max(timing.calls_per_sample(), 1U)},
                        {"real_time", ns},
                        {"cpu_time", ns},
                        {"time_unit", "ns"}};
      if (timing.bytes() > 0) entry["bytes_per_second"] = 1e9 * timing.bytes() / ns;
      entries.push_back(std::move(entry));
    }
    ++family;
  }
  return DocumentText({{"context", context}, {"benchmarks", entries}});
}

std::string BencherReport(const Comparison& comparison) {
  nlohmann::json benchmarks = nlohmann::json::object();
  for (const TrackedTest& test : TrackedTests(comparison)) {
    const proto::Timing& timing = test.result.timing();
    const auto [least, most] = std::ranges::minmax(test.process_ns);
    nlohmann::json& measures = benchmarks[test.name];
    measures["latency"] = {{"value", timing.median_ns()},
                           {"lower_value", std::min(least, timing.median_ns())},
                           {"upper_value", std::max(most, timing.median_ns())}};
    if (timing.has_peak_memory_bytes())
      measures["peak-memory"]["value"] = timing.peak_memory_bytes();
  }
  return DocumentText(benchmarks);
}

std::string PyTorchReport(const Comparison& comparison) {
  Document records = Document::array();
  for (const TrackedTest& test : TrackedTests(comparison)) {
    const proto::Result& result = test.result;
    const proto::Timing& timing = result.timing();
    const auto add = [&](const char* metric, std::vector<double> values, double unit) {
      for (double& value : values) value /= unit;
      records.push_back({{"benchmark",
                          {{"name", "assay"},
                           {"mode", "inference"},
                           {"dtype", result.dtype()},
                           {"extra_info",
                            {{"device", result.device()},
                             {"arch", test.environment.model()},
                             {"threads", std::to_string(timing.threads())}}}}},
                         {"model",
                          {{"name", test.name},
                           {"type", result.has_model() ? "model" : "micro-benchmark"},
                           {"backend", result.kernel()},
                           {"origins", Document::array({"assay"})},
                           {"extra_info", {{"op", result.op()}, {"case", result.case_name()}}}}},
                         {"metric", {{"name", metric}, {"benchmark_values", values}}}});
    };
    add("latency(us)", test.process_ns, 1e3);
    if (timing.has_first_call_ns()) add("first_call(us)", {timing.first_call_ns()}, 1e3);
    if (timing.has_peak_memory_bytes())
      add("peak_memory(MiB)", {timing.peak_memory_bytes()}, 0x1p20);
  }
  return DocumentText(records);
}

}  // namespace assay
