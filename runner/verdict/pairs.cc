#include "runner/verdict/pairs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "runner/base/hash.h"
#include "runner/device/machine_key.h"

namespace assay {
namespace {

// A hash of a result's hardware, device and id, and its index. Two sorted lists are matched in one
// pass, where a hash table would miss the cache for each test of a large run.
using Seeker = std::pair<uint64_t, int>;

std::vector<Seeker> Seekers(const proto::Results& run, const std::vector<bool>& done,
                            MachineKey::Detail hardware) {
  std::vector<uint64_t> machines;
  for (const proto::Environment& each : run.environments())
    machines.push_back(Hash(MachineKey(each, hardware).text()));
  std::vector<Seeker> seekers;
  for (int i = 0; i < run.results_size(); ++i) {
    if (done[i]) continue;
    const proto::Result& result = run.results(i);
    seekers.emplace_back(
        Hash(result.id(), Hash(result.device(), machines.at(result.environment()))), i);
  }
  std::ranges::sort(seekers);
  return seekers;
}

void Add(std::vector<std::string>& differences, std::string_view what, const std::string& old,
         const std::string& now) {
  if (old == now) return;
  differences.push_back(
      fmt::format("{}: {} → {}", what, old.empty() ? "none" : old, now.empty() ? "none" : now));
}

}  // namespace

std::vector<TestPair> PairTests(const proto::Results& old, const proto::Results& now) {
  std::vector<TestPair> pairs;
  pairs.reserve(now.results_size());
  for (int i = 0; i < now.results_size(); ++i) pairs.push_back({nullptr, &now.results(i), i});
  std::vector<bool> taken(old.results_size());
  std::vector<bool> paired(now.results_size());
  for (const MachineKey::Detail hardware : MachineKey::kPairingOrder) {
    const std::vector<Seeker> before = Seekers(old, taken, hardware);
    if (before.empty()) break;
    auto match = before.begin();
    for (const auto& [hash, index] : Seekers(now, paired, hardware)) {
      while (match != before.end() && match->first < hash) ++match;
      if (match == before.end() || match->first != hash) continue;
      pairs[index].old = &old.results(match->second);
      paired[index] = taken[match->second] = true;
      ++match;
    }
  }
  for (int i = 0; i < old.results_size(); ++i) {
    if (!taken[i]) pairs.push_back({&old.results(i), nullptr});
  }
  return pairs;
}

bool IsOwnBaseline(const proto::Results& results) {
  const proto::Results& old = results.baseline();
  if (!results.build().empty()) return results.build() == old.build();
  // Files of the first release have no hash of their build, but a copy of one can still be told.
  return results.seconds() > 0 && results.seconds() == old.seconds() &&
         results.started() == old.started();
}

std::vector<std::string> Differences(const proto::Environment& old, const proto::Environment& now) {
  std::vector<std::string> differences;
  Add(differences, now.device() == "cpu" ? "processor" : "GPU", old.model(), now.model());
  Add(differences, "architecture", old.architecture(), now.architecture());
  if (old.cores() > 0 && now.cores() > 0) {
    Add(differences, "cores", std::to_string(old.cores()), std::to_string(now.cores()));
  }
  if (!old.host().empty() && !now.host().empty()) Add(differences, "host", old.host(), now.host());
  std::map<std::string, std::pair<std::string, std::string>> versions;
  for (const auto& [name, version] : SoftwareVersions(old)) versions[name].first = version;
  for (const auto& [name, version] : SoftwareVersions(now)) versions[name].second = version;
  for (const auto& [name, both] : versions) Add(differences, name, both.first, both.second);
  return differences;
}

std::vector<std::string> Differences(const proto::Result& old, const proto::Result& now) {
  std::vector<std::string> differences;
  // A kernel that crashed or declined has named no algorithm.
  if (!old.config().empty() && !now.config().empty()) {
    Add(differences, now.op() == "command" ? "command" : "algorithm", old.config(), now.config());
  }
  Add(differences, "declares", fmt::format("{}", fmt::join(old.loose_traits(), ", ")),
      fmt::format("{}", fmt::join(now.loose_traits(), ", ")));
  const std::string& old_inputs = old.accuracy().reference().input_hash();
  const std::string& new_inputs = now.accuracy().reference().input_hash();
  if (!old_inputs.empty() && !new_inputs.empty() && old_inputs != new_inputs) {
    differences.emplace_back("other inputs");
  }
  const proto::Timing& before = old.timing();
  const proto::Timing& after = now.timing();
  if (before.median_ns() > 0 && after.median_ns() > 0) {
    Add(differences, "threads", std::to_string(before.threads()), std::to_string(after.threads()));
    Add(differences, "cache", before.cache(), after.cache());
    Add(differences, "graph", before.graph() ? "yes" : "no", after.graph() ? "yes" : "no");
  }
  if (after.against().identical_code()) differences.emplace_back("identical code");
  return differences;
}

}  // namespace assay
