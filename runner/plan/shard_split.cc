#include "runner/plan/shard_split.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <queue>
#include <set>

#include "runner/base/hash.h"
#include "runner/base/install.h"
#include "runner/policy/skiplist/edit.h"
#include "runner/policy/skiplist/skip_lists.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

// In units of WorkOf: a reference costs as much as this many tests, and timing a test costs this
// many more, and its sampling time.
constexpr double kReferenceTests = 2;
constexpr double kTimingTests = 6;
constexpr double kSamplingWork = 2e6;

// The cost is an integer, so that sums and comparisons agree on every machine.
uint64_t ShardCostOf(const Job& job) {
  const auto timed = static_cast<double>(std::ranges::count(job.tests, true, &Test::timed));
  const double tests =
      static_cast<double>(job.tests.size()) + kReferenceTests + kTimingTests * timed;
  return static_cast<uint64_t>(std::min(job.work * tests + kSamplingWork * timed, 1e15));
}

// Returns the shard of each job. Cases are dealt out from the most expensive down, each to the
// shard that has the least work so far.
std::vector<uint32_t> Assign(const std::vector<Job>& jobs, uint32_t count) {
  struct Group {
    uint64_t cost = 0;
    std::vector<size_t> jobs;
  };
  std::vector<Group> groups;
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (i == 0 || jobs[i].instance != jobs[i - 1].instance) groups.emplace_back();
    groups.back().cost += ShardCostOf(jobs[i]);
    groups.back().jobs.push_back(i);
  }
  std::ranges::stable_sort(groups, std::greater(), &Group::cost);

  using Load = std::pair<uint64_t, uint32_t>;
  std::priority_queue<Load, std::vector<Load>, std::greater<>> loads;
  for (uint32_t shard = 0; shard < count && shard < groups.size(); ++shard) loads.emplace(0, shard);
  std::vector<uint32_t> shards(jobs.size());
  for (const Group& group : groups) {
    const auto [load, shard] = loads.top();
    loads.pop();
    loads.emplace(load + group.cost, shard);
    for (const size_t job : group.jobs) shards[job] = shard;
  }
  return shards;
}

// Hashes only the entries, since each machine may keep the files in another place.
std::string HashSkipLists(const PolicyOptions& policy) {
  const SkipLists lists(policy.skiplist_folders, DaysFromToday(0));
  uint64_t sum = 0;
  for (const Entry& entry : lists.entries())
    sum += Hash(FormatEntry(entry.KindName(), entry.fields));
  return HashText(sum);
}

// Records whatever changes verdicts without changing the list of tests, so that `assay merge` can
// refuse shards of different runs.
void RecordSettings(const Options& options, proto::Shard& shard) {
  const auto set = [&](const char* name, const auto& value) {
    (*shard.mutable_settings())[name] = fmt::format("{}", value);
  };
  set("assay's version", Version());
  set("the hash of the skip lists", HashSkipLists(options.policy));
  set("--accuracy", options.accuracy);
  set("--performance", options.performance);
  set("--seed", options.seed);
  set("--case-set", options.case_set);
  set("--repeat", options.repeat);
  set("--threads", options.threads);
  set("--timeout", options.timeout_seconds);
  set("--memory-limit", options.memory_limit_bytes / 0x1p30);
  set("--check-all", options.check_all);
  set("--huge", options.huge);
  if (options.quick) set("--quick", true);
  if (options.explore > 0) set("--explore", options.explore);
  if (options.batch_invariant) set("--batch-invariant", true);
  set("--cudnn", options.cudnn);
  set("--sanitize", !options.sanitizer.empty());
  set("--cache", options.cold_cache ? "cold" : "hot");
  set("--graph", options.graph);
  set("--baseline", !options.speed.baselines.empty());
  set("--threshold", options.speed.threshold_percent);
  set("--relative-to", options.speed.relative_to);
  set("--min-speedup", options.speed.min_speedup);
  set("--fail-inconclusive", options.policy.fail_inconclusive);
  if (options.policy.strict) set("--strict", true);
  set("--fail-on-counters", options.speed.fail_on_counters);
  set("--no-skip", options.policy.no_skip);
  set("--bitwise", options.policy.bitwise);
  set("--require-goldens", options.policy.require_goldens);
  set("--update-goldens", options.policy.update_goldens);
}

void RecordBuilds(const std::set<const Source*>& tested, const Options& options,
                  proto::Shard& shard) {
  std::set<std::pair<std::string, fs::path>> files;
  for (const Source* source : tested) files.emplace("", source->plugin);
  for (const Source& source : options.plugins) files.emplace("", source.plugin);
  for (const std::string& model : options.models.names) files.emplace("--model ", model);
  for (const std::string& old : options.speed.baselines) files.emplace("--baseline ", old);
  std::map<std::string, uint64_t> hashes;
  for (const auto& [flag, file] : files) {
    std::error_code absent;
    if (fs::is_regular_file(file, absent))
      hashes[flag + file.filename().string()] += Hash(HashOfFile(file));
  }
  for (const auto& [name, hash] : hashes) (*shard.mutable_builds())[name] = HashText(hash);
}

}  // namespace

void KeepShard(const Options& options, Plan& plan) {
  const std::vector<uint32_t> shards = Assign(plan.jobs, options.shard.count);
  std::vector<Job> own;
  std::set<const Source*> sources;
  uint32_t tests = 0;
  uint64_t hash = 0;
  for (size_t i = 0; i < shards.size(); ++i) {
    for (Test& test : plan.jobs[i].tests) {
      test.position = tests++;
      hash = Hash(fmt::format("{} {} {}", test.id, test.implementation->device, shards[i]), hash);
      sources.insert(test.implementation->source);
    }
    (shards[i] == options.shard.index ? own : plan.elsewhere).push_back(std::move(plan.jobs[i]));
  }
  plan.jobs = std::move(own);
  std::ranges::stable_sort(plan.elsewhere, {}, &Job::work);

  proto::Shard& shard = plan.shard.emplace();
  shard.set_index(options.shard.index);
  shard.set_count(options.shard.count);
  shard.set_tests(tests);
  (*shard.mutable_settings())["the hash of the test ids"] = HashText(hash);
  RecordSettings(options, shard);
  RecordBuilds(sources, options, shard);
  if (!options.plugins.empty())
    (*shard.mutable_builds())["the code that the plugins load"] = plan.catalogue.HashOfBuild(false);
}

}  // namespace assay
