#include "runner/verdict/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include "runner/base/causes.h"
#include "runner/base/hash.h"
#include "runner/base/text.h"
#include "runner/device/machine_key.h"
#include "runner/policy/golden/golden_compare.h"
#include "runner/verdict/findings.h"
#include "runner/verdict/speed_rules.h"

namespace assay {
namespace {

Change ChangeOfCause(proto::Cause cause) {
  if (cause == proto::SLOWER) return Change::kSlower;
  if (cause == proto::ERROR_GREW) return Change::kLessAccurate;
  return cause == proto::COUNTER_CHANGED ? Change::kCounter : Change::kBroken;
}

std::string TimeText(double ns) { return ns > 0 ? FormatNanoseconds(ns) : ""; }

// Finds the changes of one test.
class Sorter {
 public:
  Sorter(const proto::Results& results, const TestPair& pair, std::vector<TestChange>& changes)
      : results_(results), pair_(pair), changes_(changes), first_(changes.size()) {
    if (pair.old != nullptr) old_ = OwnVerdict(*pair.old);
    if (pair.now != nullptr) now_ = OwnVerdict(*pair.now);
  }

  void Sort() {
    if (pair_.now != nullptr) SortTimes();
    if (pair_.now != nullptr && pair_.old != nullptr && !old_.wrong() && !now_.wrong()) {
      const bool both_ran = !old_.skipped() && !now_.skipped();
      if (both_ran) SortErrors();
      if (both_ran || OnlyCounts(*pair_.old) || OnlyCounts(*pair_.now)) SortCounters();
    }
    if (results_.has_baseline()) SortVerdicts();
    // Whatever fails the run is listed, and so is a pass that says little.
    if (pair_.now != nullptr && (pair_.now->fails_run() || IsThinPass(pair_.now->cause())) &&
        !ExplainsFailure()) {
      AddVerdicts(pair_.now->verdict() == proto::INCONCLUSIVE ? Change::kInconclusive
                                                              : ChangeOfCause(pair_.now->cause()));
    }
  }

 private:
  bool Has(Change change) const {
    return std::any_of(changes_.begin() + static_cast<ptrdiff_t>(first_), changes_.end(),
                       [&](const TestChange& each) { return each.change == change; });
  }

  bool SameHardware() const {
    const auto key = [](const proto::Results& run, const proto::Result& result) {
      return MachineKey(run.environments(static_cast<int>(result.environment())),
                        MachineKey::kHardware);
    };
    return key(results_.baseline(), *pair_.old) == key(results_, *pair_.now);
  }

  bool ExplainsFailure() const {
    if (pair_.now->verdict() == proto::INCONCLUSIVE) return Has(Change::kInconclusive);
    return Has(ChangeOfCause(pair_.now->cause())) ||
           (now_.verdict == proto::XPASS && Has(Change::kFixed));
  }

  std::string Describe(const proto::Result* result, const OwnVerdict& own) const {
    if (result == nullptr) return "";
    if (!results_.tool().empty() && (own.bad() || own.skipped())) {
      return result->message().empty() ? proto::Verdict_Name(own.verdict) : result->message();
    }
    if (own.cause != proto::NONE) {
      return proto::Verdict_Name(own.verdict) + " " + proto::Cause_Name(own.cause);
    }
    if (OnlyCounts(*result)) return fmt::format("{}", result->counters().begin()->second);
    const bool timed = own.verdict == proto::PASS && result->timing().median_ns() > 0;
    return timed ? TimeText(result->timing().median_ns()) : proto::Verdict_Name(own.verdict);
  }

  void AddVerdicts(Change change) {
    if (Has(change)) return;
    const double gravity = (now_.fails ? 2 : 0) + (now_.wrong() ? 1 : 0);
    changes_.push_back(
        {change, pair_, "", Describe(pair_.old, old_), Describe(pair_.now, now_), gravity});
  }

  void SortVerdicts() {
    if (now_.skipped()) {
      const bool not_reached = pair_.now == nullptr && results_.incomplete();
      if (old_.skipped() || Has(Change::kCounter) || not_reached) return;
      const bool gave_up = !old_.bad() && (now_.cause == proto::DECLINED ||
                                           (now_.cause == proto::UNAVAILABLE && SameHardware()));
      return AddVerdicts(gave_up ? Change::kBroken : Change::kRemoved);
    }
    if (pair_.now->failed_before()) return AddVerdicts(Change::kFailedBefore);
    if (now_.verdict == proto::XPASS && old_.wrong()) return AddVerdicts(Change::kFixed);
    if (now_.fails) return AddVerdicts(ChangeOfCause(now_.cause));
    if (old_.skipped()) {
      if (!Has(Change::kCounter)) AddVerdicts(Change::kAdded);
    } else if (now_.verdict == proto::XFAIL) {
      if (!old_.wrong() || old_.cause != now_.cause) return AddVerdicts(Change::kBroken);
      if (old_.fails) AddVerdicts(Change::kFailedBefore);
    } else if (old_.bad()) {
      AddVerdicts(Change::kFixed);
    }
  }

  void SortTimes() {
    const proto::Timing& timing = pair_.now->timing();
    const bool ratio = HasBaselineRatio(timing);
    double old_ns = pair_.old != nullptr ? pair_.old->timing().median_ns() : 0;
    if (timing.has_ratio() && timing.against().median_ns() > 0) {
      old_ns = timing.against().median_ns();
    }
    const auto add = [&](Change change) {
      const double size = std::abs(std::log(timing.ratio()));
      changes_.push_back({change, pair_, "", TimeText(old_ns), TimeText(timing.median_ns()),
                          std::isfinite(size) ? size : 0});
    };
    const auto& findings = pair_.now->findings();
    if (std::any_of(findings.begin(), findings.end(), [](const proto::Finding& finding) {
          return finding.cause() == proto::SLOWER && !finding.failed_before();
        })) {
      add(Change::kSlower);
    } else if (timing.verdict() == proto::INCONCLUSIVE) {
      if (timing.cause() != proto::NOT_COMPARABLE || pair_.now->fails_run()) {
        add(Change::kInconclusive);
      }
    } else if (ratio && timing.against().faster() && !now_.wrong()) {
      add(Change::kFaster);
    }
  }

  void SortErrors() {
    for (const proto::OutputAccuracy& after : pair_.now->accuracy().outputs()) {
      for (const proto::OutputAccuracy& before : pair_.old->accuracy().outputs()) {
        if (before.name() != after.name() || !before.has_error_level() ||
            !ClearlyLarger(after.error_level(), before.error_level())) {
          continue;
        }
        changes_.push_back({Change::kLessAccurate, pair_,
                            "RMS error of " + after.name() + " in roundoffs",
                            fmt::format("{:.3g}", before.error_level()),
                            fmt::format("{:.3g}", after.error_level()),
                            std::min(1e300, after.error_level() / (before.error_level() + 0.25))});
      }
    }
  }

  void SortCounters() {
    std::map<std::string, std::pair<std::optional<double>, std::optional<double>>> counters;
    for (const auto& [name, value] : pair_.old->counters()) counters[name].first = value;
    for (const auto& [name, value] : pair_.now->counters()) counters[name].second = value;
    const auto text = [](std::optional<double> value) {
      return value ? fmt::format("{}", *value) : "N/A";
    };
    for (const auto& [name, values] : counters) {
      const auto& [before, after] = values;
      if (text(before) == text(after) || before == after) continue;
      // Changed ones by how much, then lost ones, then gained ones.
      double size = before ? -1 : -2;
      if (before && after)
        size = std::abs(*after - *before) / (std::abs(*after) + std::abs(*before));
      changes_.push_back(
          {Change::kCounter, pair_, name, text(before), text(after), std::isnan(size) ? 1 : size});
    }
  }

  const proto::Results& results_;
  const TestPair& pair_;
  std::vector<TestChange>& changes_;
  size_t first_;
  OwnVerdict old_;
  OwnVerdict now_;
};

using Machines = std::set<std::pair<unsigned, unsigned>>;

void AddMachines(const TestPair& pair, Machines& machines) {
  if (pair.old != nullptr && pair.now != nullptr) {
    machines.emplace(pair.old->environment(), pair.now->environment());
  }
}

std::vector<std::string> Describe(const proto::Results& now, const Machines& machines) {
  const proto::Results& old = now.baseline();
  std::vector<std::string> all;
  std::set<std::string> seen;
  for (const auto& [before, after] : machines) {
    for (std::string& difference : Differences(old.environments(static_cast<int>(before)),
                                               now.environments(static_cast<int>(after)))) {
      if (seen.insert(difference).second) all.push_back(std::move(difference));
    }
  }
  // The old side of a paired run is made by the same assay, and need not say so.
  if (machines.empty() || old.assay_version().empty()) return all;
  const auto add = [&](const char* what, const auto& before, const auto& after) {
    if (before != after) all.push_back(fmt::format("{}: {} → {}", what, before, after));
  };
  add("assay", old.assay_version(), now.assay_version());
  add("seed", old.seed(), now.seed());
  add("case set", old.case_set(), now.case_set());
  return all;
}

}  // namespace

Comparison::Comparison(const proto::Results& compared)
    : results(compared), pairs(PairTests(compared.baseline(), compared)) {
  for (const TestPair& pair : pairs) {
    const size_t before = changes.size();
    Sorter(results, pair, changes).Sort();
    if (pair.now == nullptr) continue;
    const proto::Timing& timing = pair.now->timing();
    if (timing.cause() == proto::NOT_COMPARABLE) ++not_comparable;
    if (pair.old == nullptr) continue;
    ++in_common;
    if (timing.cause() == proto::NOT_COMPARABLE) continue;
    if (HasBaselineRatio(timing)) ++times_compared;
    if (changes.size() == before && pair.now->verdict() != proto::SKIP) ++unchanged;
  }
  std::ranges::stable_sort(
      changes, {}, [](const TestChange& each) { return std::pair(each.change, -each.size); });
}

std::span<const TestChange> Comparison::Of(Change change) const {
  return {std::ranges::lower_bound(changes, change, {}, &TestChange::change),
          std::ranges::upper_bound(changes, change, {}, &TestChange::change)};
}

const proto::Environment& Comparison::EnvironmentOf(const TestPair& pair) const {
  return pair.now != nullptr
             ? results.environments(static_cast<int>(pair.now->environment()))
             : results.baseline().environments(static_cast<int>(pair.old->environment()));
}

std::vector<std::string> Comparison::Surroundings(std::span<const TestChange> some) const {
  Machines machines;
  for (const TestChange& each : some) AddMachines(each.pair, machines);
  return Describe(results, machines);
}

std::vector<std::string> Comparison::Surroundings() const {
  Machines machines;
  for (const TestPair& pair : pairs) AddMachines(pair, machines);
  return Describe(results, machines);
}

std::string Comparison::Fingerprint() const {
  std::set<std::string> lines;
  for (const TestChange& each : changes) {
    const proto::Result& test = each.test();
    // What is newly broken tonight is already failing tomorrow, and is still the same trouble.
    const bool failing = each.change == Change::kBroken || each.change == Change::kFailedBefore;
    if (!failing && !Worse(each.change) && !test.fails_run()) continue;
    std::string way;
    if (failing) way = proto::Cause_Name(OwnVerdict(test).cause);
    if (each.change == Change::kSlower) way = "SLOWER";
    if (each.change == Change::kLessAccurate) way = "ERROR_GREW";
    if (each.change == Change::kCounter) way = "COUNTER_CHANGED " + each.subject;
    if (way.empty() && test.verdict() == proto::REGRESSION) continue;
    lines.insert(fmt::format("{}\n{}\n{}", test.id(), test.device(), way));
  }
  for (const proto::Gap& gap : results.gaps()) {
    if (gap.fails_run()) lines.insert(proto::Gap::Kind_Name(gap.kind()));
  }
  uint64_t hash = 0;
  for (const std::string& line : lines) hash = Hash(line, hash);
  return HashText(hash);
}

}  // namespace assay
