#include "runner/results/history.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_map>

#include "runner/base/error.h"
#include "runner/base/gap.h"
#include "runner/base/text.h"
#include "runner/device/machine_key.h"

namespace assay {
namespace {

// One test on one kind of hardware, in each run that has it, oldest first.
using Sightings = std::vector<std::pair<size_t, proto::Result*>>;

void AddPoints(const proto::Results& run, const proto::Result& result,
               google::protobuf::RepeatedPtrField<proto::Result::Point>& history) {
  // A file that `report` wrote has a history already, which ends with its own point.
  if (!result.history().empty()) return history.MergeFrom(result.history());
  proto::Result::Point& point = *history.Add();
  point.set_label(run.label());
  point.set_started(run.started());
  point.set_outcome(proto::Verdict_Name(result.verdict()));
  if (result.timing().median_ns() > 0) point.set_median_ns(result.timing().median_ns());
  for (const proto::OutputAccuracy& output : result.accuracy().outputs()) {
    if (!(output.error() < point.error())) point.set_error(output.error());
  }
}

std::unordered_map<std::string, Sightings> FindSightings(std::vector<proto::Results>& runs) {
  std::vector<size_t> order(runs.size());
  std::iota(order.begin(), order.end(), 0);
  if (std::ranges::none_of(runs, [](const auto& run) { return run.started().empty(); }))
    std::ranges::stable_sort(order, {}, [&](size_t i) { return runs[i].started(); });
  std::unordered_map<std::string, Sightings> tests;
  for (const size_t i : order) {
    std::vector<std::string> hardware;
    for (const proto::Environment& each : runs[i].environments())
      hardware.push_back(MachineKey(each, MachineKey::kSoftware).text());
    for (proto::Result& result : *runs[i].mutable_results()) {
      Sightings& seen =
          tests[result.id() + '\n' + result.device() + hardware[result.environment()]];
      if (!seen.empty() && runs[seen.back().first].label() == runs[i].label()) {
        throw InputError(fmt::format("{} is named twice, or holds {} twice on the same hardware",
                                     runs[i].label(), Printable(result.id())));
      }
      seen.emplace_back(i, &result);
    }
  }
  return tests;
}

}  // namespace

std::vector<proto::Results> FoldHistory(std::vector<proto::Results> runs) {
  const std::unordered_map<std::string, Sightings> tests = FindSightings(runs);
  std::set<size_t> repeated;
  for (const auto& [key, seen] : tests) {
    for (size_t i = 0; i + 1 < seen.size(); ++i) repeated.insert(seen[i].first);
  }
  int64_t dropped = 0;
  for (const auto& [key, seen] : tests) {
    dropped += repeated.contains(seen.back().first) ? 1 : 0;
    if (seen.size() < 2) continue;
    google::protobuf::RepeatedPtrField<proto::Result::Point> history;
    for (const auto& [run, result] : seen) AddPoints(runs[run], *result, history);
    std::set<std::string> known;
    seen.back().second->clear_history();
    for (proto::Result::Point& point : history) {
      // A run may be named both itself and within a file that has its history.
      if (known.insert(point.SerializeAsString()).second)
        *seen.back().second->add_history() = std::move(point);
    }
  }
  std::vector<proto::Results> latest;
  for (size_t i = 0; i < runs.size(); ++i) {
    if (!repeated.contains(i)) latest.push_back(std::move(runs[i]));
  }
  if (repeated.empty()) return latest;
  // A file with a history has said these already.
  const std::string note = "the verdicts are those of the latest run alone";
  if (std::ranges::count(latest[0].notes(), note) == 0) latest[0].add_notes(note);
  const std::string lack =
      fmt::format("the latest run lacks {} of earlier ones", Count(dropped, "test"));
  if (dropped > 0 && std::ranges::count(latest[0].gaps(), lack, &proto::Gap::message) == 0)
    *latest[0].add_gaps() = MakeGap(proto::Gap::LOST_TESTS, lack, dropped);
  return latest;
}

}  // namespace assay
