#include "runner/results/import/readers.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runner/base/error.h"
#include "runner/base/stats/median.h"
#include "runner/base/text.h"
#include "runner/verdict/findings.h"

namespace assay {

proto::Result& AddTest(proto::Results& results, const std::string& id, const std::string& kernel,
                       const std::string& case_name, unsigned environment) {
  if (id.empty()) {
    throw InputError(
        fmt::format("expected a name for benchmark {}, found none", results.results_size() + 1));
  }
  proto::Result& result = *results.add_results();
  // A spreadsheet's cell may have several lines, and a name in a result file may not.
  result.set_id(ReplaceAll(id, "\n", " "));
  result.set_kernel(ReplaceAll(kernel, "\n", " "));
  result.set_case_name(ReplaceAll(case_name, "\n", " "));
  result.set_environment(environment);
  result.set_device(results.environments(static_cast<int>(environment)).device());
  Combine(result);
  return result;
}

void SetFailed(proto::Result& result, const std::string& error) {
  std::string words = Lower(error);
  std::erase_if(words, [](char c) { return c == ' ' || c == '_'; });
  const auto has = [&](const char* word) { return words.find(word) != std::string::npos; };
  proto::Cause cause = proto::KERNEL_ERROR;
  if (has("outofmemory") || words == "oom") cause = proto::OUT_OF_MEMORY;
  if (has("timeout") || has("timedout")) cause = proto::TIMEOUT;
  AddFinding(MakeFinding(proto::Finding::OTHER_TOOL, proto::FAIL, cause, error), result);
}

void SetSkipped(proto::Result& result, const std::string& reason) {
  AddFinding(MakeFinding(proto::Finding::OTHER_TOOL, proto::SKIP, proto::NONE, reason), result);
}

void SetTime(proto::Result& result, double ns) {
  if (ns < 0 || !std::isfinite(ns)) {
    throw InputError(
        fmt::format("expected a positive time for `{}`, found {} ns", result.id(), ns));
  }
  if (ns == 0) return SetSkipped(result, "a time of zero");
  result.mutable_timing()->set_median_ns(ns);
  Combine(result);
}

void SetSamples(proto::Result& result, std::vector<double> samples_ns) {
  proto::Timing& timing = *result.mutable_timing();
  const size_t count = samples_ns.size();
  // At most 100 evenly spaced samples are kept, as in assay's own results.
  for (size_t i = 0, kept = std::min<size_t>(count, 100); i < kept; ++i) {
    timing.add_samples_ns(samples_ns[i * count / kept]);
  }
  std::ranges::sort(samples_ns);
  SetTime(result, Median(samples_ns));
  const double mean = std::accumulate(samples_ns.begin(), samples_ns.end(), 0.0) / count;
  double squares = 0;
  for (const double sample : samples_ns) squares += (sample - mean) * (sample - mean);
  timing.set_mean_ns(mean);
  timing.set_min_ns(samples_ns.front());
  timing.set_max_ns(samples_ns.back());
  timing.set_sample_count(count);
  if (count > 1 && mean > 0) timing.set_spread(std::sqrt(squares / (count - 1)) / mean);
}

void AddVersions(const Json& object, const std::vector<const char*>& names,
                 proto::Environment& environment) {
  for (const char* name : names) {
    const std::string text = object[name].Text();
    if (!text.empty()) (*environment.mutable_versions())[name] = text;
  }
}

}  // namespace assay
