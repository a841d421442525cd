#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "runner/base/error.h"
#include "runner/base/text.h"
#include "runner/results/import/columns.h"
#include "runner/results/import/readers.h"

namespace assay {
namespace {

// All entries of one benchmark.
struct Benchmark {
  std::string name;
  std::vector<Json> repetitions;
  std::map<std::string, Json> aggregates;
};

// The file names no processor, so its cores and caches stand for it. The clock rate is left out,
// because it is that of the moment, and so is the host's name, which CI changes for every job.
proto::Environment MachineOfContext(const Json& context) {
  proto::Environment machine;
  machine.set_device("cpu");
  std::vector<std::string> parts;
  if (!context["num_cpus"].null()) parts.push_back(context["num_cpus"].Text() + " CPUs");
  for (const Json& cache : context["caches"].Items()) {
    if (cache["type"].Text() == "Instruction") continue;
    parts.push_back(fmt::format("L{} {}", cache["level"].Text(),
                                FormatBytes(std::abs(cache["size"].Number().value_or(0)))));
  }
  machine.set_model(fmt::format("{}", fmt::join(parts, ", ")));
  const std::set<std::string> passing = {"date", "executable", "num_cpus", "mhz_per_cpu",
                                         "json_schema_version"};
  for (const auto& [key, value] : context.Members()) {
    if (!passing.contains(key)) AddVersions(context, {key.c_str()}, machine);
  }
  return machine;
}

// The benchmark that an entry belongs to, and which aggregate it is, if any. Before 2019 only the
// ending of its name said so.
std::pair<std::string, std::string> Identify(const Json& entry,
                                             const std::unordered_set<std::string>& names) {
  const std::string name = entry["name"].Text();
  if (entry["run_type"].Text() == "iteration") return {name, ""};
  if (!entry["run_name"].null() && !entry["aggregate_name"].null()) {
    return {entry["run_name"].Text(), entry["aggregate_name"].Text()};
  }
  const size_t mark = name.rfind('_');
  const std::string base = name.substr(0, mark);
  const std::string ending = name.substr(mark + 1);
  const bool repeated = names.contains(base + "_mean") && names.contains(base + "_stddev");
  if (mark != std::string::npos && repeated &&
      (ending == "mean" || ending == "median" || ending == "stddev" || ending == "cv")) {
    return {base, ending};
  }
  return {name, ""};
}

double Nanoseconds(const Json& entry) {
  const std::map<std::string, double> units = {
      {"", 1}, {"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}};
  const auto unit = units.find(entry["time_unit"].Text());
  if (unit == units.end()) {
    throw InputError(fmt::format("expected ns, us, ms or s as the time_unit of `{}`, found `{}`",
                                 entry["name"].Text(), entry["time_unit"].Text()));
  }
  const std::optional<double> time = entry["real_time"].Number();
  if (!time) {
    throw InputError(
        fmt::format("expected a number as the real_time of `{}`", entry["name"].Text()));
  }
  return *time * unit->second;
}

// Rates move with the time, so only whole numbers that every repetition agrees on are counts.
void AddCounters(const std::vector<Json>& entries, proto::Result& result) {
  static const std::set<std::string> own = {
      "name",    "run_name",    "label",      "family_index", "per_family_instance_index",
      "threads", "repetitions", "iterations", "real_time",    "repetition_index",
      "cpu_time"};
  for (const auto& [key, value] : entries[0].Members()) {
    const std::optional<double> number = value.Number();
    if (!number || *number != std::floor(*number) || own.contains(key) || NamesError(key) ||
        key.ends_with("_per_second")) {
      continue;
    }
    bool steady = true;
    for (const Json& entry : entries) steady = steady && entry[key].Number() == number;
    if (steady) (*result.mutable_counters())[key] = *number;
  }
}

// A user counter such as `max_err` becomes a test of its own, as a table's cell would.
void AddErrors(const Benchmark& benchmark, proto::Results& results) {
  std::map<std::string, double> largest;
  for (const Json& entry : benchmark.repetitions) {
    for (const auto& [key, value] : entry.Members()) {
      if (value.Number() && NamesError(key))
        largest[key] = std::max(largest[key], std::abs(value.Number().value_or(0)));
    }
  }
  for (const auto& [key, size] : largest) {
    proto::Result& result = AddTest(results, benchmark.name + "/" + key, key, benchmark.name);
    (*result.mutable_counters())[key] = size;
    result.set_meaning(proto::Result::ERROR_SIZE);
  }
}

void ReadRepetitions(const Benchmark& benchmark, proto::Result& result) {
  std::vector<double> samples;
  for (const Json& entry : benchmark.repetitions) {
    if (entry["error_occurred"].is_true()) return SetFailed(result, entry["error_message"].Text());
    if (entry["skipped"].is_true()) return SetSkipped(result, entry["skip_message"].Text());
    samples.push_back(Nanoseconds(entry));
  }
  if (!samples.empty()) {
    result.set_config(benchmark.repetitions[0]["label"].Text());
    AddCounters(benchmark.repetitions, result);
    return SetSamples(result, samples);
  }
  const auto& aggregates = benchmark.aggregates;
  const auto middle = aggregates.find(aggregates.contains("median") ? "median" : "mean");
  if (middle == aggregates.end()) return SetSkipped(result, "no mean or median in the file");
  result.set_config(middle->second["label"].Text());
  AddCounters({middle->second}, result);
  SetTime(result, Nanoseconds(middle->second));
  if (!aggregates.contains("stddev") || result.verdict() != proto::PASS) return;
  proto::Timing& timing = *result.mutable_timing();
  timing.set_spread(std::abs(Nanoseconds(aggregates.at("stddev"))) / timing.median_ns());
  timing.set_sample_count(std::clamp(middle->second["repetitions"].Number().value_or(2), 2.0, 1e9));
}

}  // namespace

proto::Results ReadGoogleBenchmark(const Json& file) {
  const std::vector<Json> entries = file["benchmarks"].Items();
  std::unordered_set<std::string> names;
  for (const Json& entry : entries) names.insert(entry["name"].Text());
  std::vector<Benchmark> benchmarks;
  std::unordered_map<std::string, size_t> places;
  std::unordered_map<std::string, int> namesakes;
  for (const Json& entry : entries) {
    // An entry that gives a fitted complexity, such as O(N), holds no time.
    if (!entry["big_o"].null() || (!entry["rms"].null() && entry["real_time"].null())) continue;
    const auto [name, aggregate] = Identify(entry, names);
    // Two benchmarks may be registered under one name, and are then no repetitions of each other.
    const auto [place, first] =
        places.emplace(fmt::format("{}\n{} {}", name, entry["family_index"].Text(),
                                   entry["per_family_instance_index"].Text()),
                       benchmarks.size());
    if (first) {
      const int number = ++namesakes[name];
      benchmarks.emplace_back().name = number == 1 ? name : fmt::format("{} #{}", name, number);
    }
    Benchmark& benchmark = benchmarks[place->second];
    if (aggregate.empty()) benchmark.repetitions.push_back(entry);
    if (!aggregate.empty()) benchmark.aggregates.emplace(aggregate, entry);
  }

  proto::Results results;
  results.set_tool("Google Benchmark");
  *results.add_environments() = MachineOfContext(file["context"]);
  for (const Benchmark& benchmark : benchmarks) {
    const std::string& name = benchmark.name;
    const size_t slash = name.find('/');
    ReadRepetitions(benchmark, AddTest(results, name, name.substr(0, slash),
                                       slash == std::string::npos ? "" : name.substr(slash + 1)));
    AddErrors(benchmark, results);
  }
  return results;
}

}  // namespace assay
