#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "runner/base/error.h"
#include "runner/results/import/readers.h"

namespace assay {
namespace {

proto::Environment Gpu(const Json& device, const Json& meta) {
  proto::Environment gpu;
  gpu.set_device("cuda");
  gpu.set_model(device["name"].Text());
  if (const auto sm = device["sm_version"].Number()) {
    gpu.set_architecture(fmt::format("sm_{}", *sm / 10));
  }
  AddVersions(device, {"number_of_sms", "sm_default_clock_rate", "ptx_version", "ecc_state"}, gpu);
  const std::string version = meta["version"]["nvbench"]["string"].Text();
  if (!version.empty()) (*gpu.mutable_versions())["nvbench"] = version;
  return gpu;
}

void ReadState(const Json& state, proto::Result& result) {
  if (state["is_skipped"].is_true()) {
    // nvbench records an exception as a skip.
    const std::string reason = state["skip_reason"].Text();
    return reason.starts_with("Unexpected error") ? SetFailed(result, reason)
                                                  : SetSkipped(result, reason);
  }
  std::map<std::string, double> values;
  for (const Json& summary : state["summaries"].Items()) {
    for (const Json& datum : summary["data"].Items()) {
      const std::optional<double> value = datum["value"].Number();
      if (value && datum["name"].Text() == "value") values[summary["tag"].Text()] = *value;
    }
  }
  using Measure = std::pair<std::string, std::string>;
  for (const auto& [mode, clock] :
       {Measure{"nv/cold", "gpu"}, {"nv/cpu_only", "cpu"}, {"nv/batch", "gpu"}}) {
    const std::string time = mode + "/time/" + clock;
    if (!values.contains(time + "/mean")) continue;
    SetTime(result, 1e9 * values[time + "/mean"]);
    proto::Timing& timing = *result.mutable_timing();
    timing.set_mean_ns(timing.median_ns());
    timing.set_cache(mode.substr(3));
    timing.set_sample_count(std::clamp(values[mode + "/sample_size"], 0.0, 1e9));
    const auto noise = values.find(time + "/stdev/relative");
    if (noise != values.end()) timing.set_spread(noise->second);
    return;
  }
  throw InputError(fmt::format(
      "expected a mean time among the summaries of `{}`, as in version 1 of nvbench's JSON, "
      "found none",
      result.id()));
}

}  // namespace

proto::Results ReadNvbench(const Json& file) {
  proto::Results results;
  results.set_tool("nvbench");
  std::map<std::string, unsigned> environments;
  for (const Json& device : file["devices"].Items()) {
    environments[device["id"].Text()] = results.environments_size();
    *results.add_environments() = Gpu(device, file["meta"]);
  }
  for (const Json& benchmark : file["benchmarks"].Items()) {
    const std::string name = benchmark["name"].Text();
    if (!benchmark["states"].is_array()) {
      throw InputError(fmt::format(
          "expected a list of states for `{}`, as in version 1 of nvbench's JSON, found none",
          name));
    }
    for (const Json& state : benchmark["states"].Items()) {
      const auto [environment, on_host] =
          environments.emplace(state["device"].Text(), results.environments_size());
      if (on_host) results.add_environments()->set_device("cpu");
      const std::string title = state["name"].Text();
      // The device has a column of its own, so the axes alone name the case.
      const size_t axes = title.starts_with("Device=") ? (title + " ").find(' ') + 1 : 0;
      ReadState(state, AddTest(results, title.empty() ? name : name + "/" + title, name,
                               title.substr(std::min(axes, title.size())), environment->second));
    }
  }
  return results;
}

}  // namespace assay
