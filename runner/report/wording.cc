#include "runner/report/wording.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>

#include "runner/base/aspects.h"
#include "runner/base/causes.h"
#include "runner/base/text.h"
#include "runner/device/device_kind.h"
#include "runner/device/machine_key.h"
#include "runner/measure/check_result.h"
#include "runner/verdict/account.h"

namespace assay {
namespace {

std::string Join(const std::vector<std::string>& parts, const char* between) {
  return fmt::format("{}", fmt::join(parts, between));
}

std::string Counts(const Comparison& comparison) {
  std::vector<std::string> parts;
  for (int i = 0; i < kChanges; ++i) {
    const auto change = static_cast<Change>(i);
    const size_t count = comparison.Of(change).size();
    const bool counters = change == Change::kCounter && count > 1;
    if (count > 0) {
      parts.push_back(
          fmt::format("{} {}", count, counters ? "counters changed" : ChangeName(change)));
    }
  }
  if (comparison.not_comparable > 0) {
    parts.push_back(Count(comparison.not_comparable, "time") + " not comparable");
  }
  if (comparison.unchanged > 0 || parts.empty()) {
    parts.push_back(fmt::format("{} unchanged", comparison.unchanged));
  }
  return Join(parts, ", ") +
         (IsOwnBaseline(comparison.results) ? ", with the same build on both sides" : "");
}

const char* GapNoun(proto::Gap::Kind kind) {
  switch (kind) {
    case proto::Gap::PLUGIN_UNSELECTED:
    case proto::Gap::PLUGIN:
      return "untested plugin";
    case proto::Gap::NOTHING_COMPUTED:
      return "empty run";
    case proto::Gap::NOTHING_COMPARED:
    case proto::Gap::GATE:
      return "unused gate";
    case proto::Gap::UNCLEAR_COLUMN:
      return "unclear column";
    case proto::Gap::PATTERN:
      return "unused pattern";
    case proto::Gap::KERNEL:
      return "untested kernel";
    case proto::Gap::GOLDENS:
      return "unused golden set";
    case proto::Gap::BASELINE:
      return "doubtful baseline";
    case proto::Gap::LOST_TESTS:
    case proto::Gap::LOST_TIMES:
      return "lost test";
    default:
      return "error";
  }
}

// Whether every test that computed something was weak, or only sampled.
bool OnlyThinPasses(const proto::Results& results) {
  const auto thin = [](const proto::Result& result) { return IsThinPass(result.cause()); };
  return std::ranges::any_of(results.results(), thin) &&
         std::ranges::all_of(results.results(), [&](const proto::Result& result) {
           return thin(result) || result.verdict() == proto::SKIP ||
                  HasEmptyOutputs(result.accuracy());
         });
}

// Whether some time is unsettled, and no gate has been passed.
bool SettledNothing(const proto::Results& results) {
  const auto gated = [](const std::string& entry) {
    return entry.starts_with("time_limit ") || entry.starts_with("speedup ");
  };
  bool unsettled = false;
  for (const proto::Result& result : results.results()) {
    const proto::Timing& timing = result.timing();
    if (timing.verdict() == proto::PASS &&
        (timing.has_against() || std::ranges::any_of(result.entries(), gated)))
      return false;
    unsettled |= timing.verdict() == proto::INCONCLUSIVE;
  }
  return unsettled;
}

// The word for a run in which no test fails.
std::string VerdictOfGaps(const proto::Results& results, std::string otherwise) {
  for (const proto::Gap& gap : results.gaps()) {
    if (gap.kind() == proto::Gap::PLUGIN_UNSELECTED) return "NOT TESTED";
    if (gap.kind() == proto::Gap::NOTHING_COMPUTED) return "NOTHING RAN";
    if (SpoilsRun(gap)) return "NOT COMPARABLE";
    if (gap.fails_run()) otherwise = "FAIL";
  }
  return otherwise;
}

std::string RatioText(const proto::Timing& timing) {
  return timing.has_ratio() ? fmt::format("{:.3f}×", timing.ratio()) : "";
}

std::string IntervalText(const proto::Timing& timing) {
  if (!timing.has_ratio_low() || !timing.has_ratio_high()) return "";
  return fmt::format("{:.3f} to {:.3f}", timing.ratio_low(), timing.ratio_high());
}

bool AboutTime(Change change) {
  return change == Change::kSlower || change == Change::kFaster || change == Change::kInconclusive;
}

// Whether the ratio of the typical calls is the reason for the timing's verdict.
bool RatioTellsAll(const proto::Timing& timing) {
  return timing.ratio() > 1 && std::ranges::none_of(kAspects, [&](const Aspect& aspect) {
           return timing.message().find(aspect.phrase) != std::string::npos;
         });
}

std::string RowRemarks(const Comparison& comparison, const Row& row) {
  const TestChange& item = *row.item;
  const proto::Result& test = item.test();
  const proto::Timing& timing = test.timing();
  std::vector<std::string> parts;
  if (!item.subject.empty() && item.subject != test.kernel()) parts.push_back(item.subject);
  if (row.count > 1) parts.push_back("and " + Count(row.count - 1, "more case"));
  if (timing.against().method() == proto::Against::RELATIVE && AboutTime(item.change)) {
    parts.push_back("against " + timing.against().label());
  } else if (AboutTime(item.change) && (row.ratio.empty() || !RatioTellsAll(timing)) &&
             item.change != Change::kFaster && !timing.message().empty()) {
    parts.push_back(timing.message());
  }
  for (const std::string& note : test.notes()) {
    // Such a note explains why the ratio is not the quotient of the two times beside it.
    if (!row.ratio.empty() && note.starts_with("the ratio")) parts.push_back(note);
  }
  if (item.change == Change::kLessAccurate && timing.against().faster()) {
    parts.push_back("also faster, " + RatioText(timing));
  }
  if (test.verdict() == proto::XPASS) parts.emplace_back("still listed as failing");
  if (item.pair.old == nullptr || item.pair.now == nullptr) {
    if (item.change == Change::kBroken && comparison.results.has_baseline()) {
      parts.emplace_back("new test");
    }
    return Join(parts, "; ");
  }
  if (item.change == Change::kBroken && item.before == item.after) {
    const char* why = test.cause() == proto::MISMATCH ? "much worse" : "no fault of the kernel";
    parts.emplace_back(IsOwnBaseline(comparison.results) ? "the same build" : why);
  }
  for (std::string& part : Differences(*item.pair.old, test)) parts.push_back(std::move(part));
  return Join(parts, "; ");
}

// Returns, for each environment of the run, the shortest suffix that tells it from the others.
std::vector<std::string> PlaceNames(const proto::Results& run) {
  std::map<std::string, std::set<std::string>> models;
  std::map<std::string, std::set<MachineKey>> setups;
  for (const proto::Environment& environment : run.environments()) {
    models[environment.device()].insert(environment.model());
    setups[environment.model()].emplace(environment, MachineKey::kSoftware);
  }
  std::vector<std::string> names;
  for (const proto::Environment& environment : run.environments()) {
    std::string name = KindOf(environment.device()).is_cpu ? "" : environment.device();
    if (!environment.model().empty()) {
      if (models[environment.device()].size() > 1) name = environment.model();
      if (setups[environment.model()].size() > 1) name = HardwareText(environment);
    }
    names.push_back(name.empty() ? name : " on " + name);
  }
  return names;
}

}  // namespace

void Tally::Add(const proto::Result& result) {
  const bool declined = result.verdict() == proto::SKIP && result.cause() == proto::DECLINED;
  if (result.failed_before() && !result.fails_run()) {
    ++failed_before_;
  } else {
    ++(declined ? declined_ : verdicts_[result.verdict()]);
  }
}

std::string Tally::Describe(const Style& style) const {
  using Word = std::pair<proto::Verdict, const char*>;
  std::vector<std::string> parts;
  for (const auto& [verdict, word] : {Word{proto::PASS, "passed"},
                                      {proto::FAIL, "failed"},
                                      {proto::REGRESSION, "regressed"},
                                      {proto::FLAKY, "flaky"},
                                      {proto::INCONCLUSIVE, "inconclusive"},
                                      {proto::XPASS, "passed though listed as failing"},
                                      {proto::XFAIL, "failed as listed"},
                                      {proto::SKIP, "skipped"}}) {
    const auto count = verdicts_.find(verdict);
    if (count != verdicts_.end())
      parts.push_back(style.Of(verdict, fmt::format("{} {}", count->second, word)));
  }
  if (failed_before_ > 0) {
    parts.push_back(style.Of(proto::XFAIL, fmt::format("{} failed as before", failed_before_)));
  }
  if (declined_ > 0) parts.push_back(fmt::format("{} declined", declined_));
  return parts.empty() ? "no test finished" : Join(parts, ", ");
}

Headline HeadlineOf(const Comparison& comparison) {
  const proto::Results& results = comparison.results;
  Tally tally;
  bool ran = results.shard().others_run();
  bool fails = false;
  for (const proto::Result& result : results.results()) {
    tally.Add(result);
    ran = ran || result.verdict() != proto::SKIP;
    fails = fails || result.fails_run();
  }
  Headline headline = {SettledNothing(results) || OnlyThinPasses(results) ? "INCONCLUSIVE" : "PASS",
                       results.has_baseline() ? Counts(comparison) : tally.Describe(Style())};
  const bool disjoint = !results.baseline().results().empty() && comparison.in_common == 0 &&
                        results.shard().count() <= 1;
  if ((results.has_baseline() && comparison.Incomparable()) || disjoint)
    headline.verdict = "NOT COMPARABLE";
  headline.verdict = VerdictOfGaps(results, headline.verdict);
  if (!ran) headline.verdict = "NOTHING RAN";
  if (fails) headline.verdict = "FAIL";
  if (results.incomplete()) {
    headline.verdict = "INTERRUPTED";
    headline.counts +=
        fmt::format(", after {} of {}", results.results_size(), Count(results.planned(), "test"));
  }
  headline.counts += CountGaps(results);
  return headline;
}

std::string CountGaps(const proto::Results& results) {
  std::map<std::string, int64_t> counts;
  std::vector<std::string> parts;
  for (const proto::Gap& gap : results.gaps()) {
    if (gap.kind() != proto::Gap::PART) {
      counts[GapNoun(gap.kind())] += gap.count();
    } else if (results.shard().count() > 1) {
      parts.push_back(
          fmt::format("all but shard {}/{}", results.shard().index(), results.shard().count()));
    } else {
      parts.emplace_back("missing results");
    }
  }
  for (const auto& [noun, count] : counts) parts.push_back(Count(count, noun));
  return parts.empty() ? "" : "; unchecked: " + Join(parts, ", ");
}

std::vector<std::string> DescribeGaps(const proto::Results& results) {
  constexpr size_t kMostLines = 20;
  std::vector<proto::Gap> gaps(results.gaps().begin(), results.gaps().end());
  std::ranges::stable_sort(
      gaps, {}, [](const proto::Gap& gap) { return std::pair(!gap.fails_run(), gap.kind()); });
  std::vector<std::string> lines;
  for (size_t i = 0; i < std::min(gaps.size(), kMostLines); ++i) lines.push_back(gaps[i].message());
  if (gaps.size() > kMostLines)
    lines.push_back(fmt::format("and {} more; --json has them all", gaps.size() - kMostLines));
  return lines;
}

std::string ChangeName(Change change, bool against_baseline) {
  constexpr std::array<const char*, kChanges> kNames = {
      "newly broken", "slower", "less accurate", "counter changed",        "fixed",
      "faster",       "added",  "removed",       "already failing before", "inconclusive"};
  if (!against_baseline && change == Change::kBroken) return "failing";
  if (!against_baseline && change == Change::kSlower) return "too slow";
  return kNames[static_cast<int>(change)];
}

std::string SectionTitle(const Comparison& comparison, Change change) {
  const std::span<const TestChange> items = comparison.Of(change);
  std::string title =
      fmt::format("{}: {}", ChangeName(change, comparison.results.has_baseline()), items.size());
  title[0] = static_cast<char>(title[0] - 'a' + 'A');
  if (change != Change::kCounter) return title;
  const auto lost = std::ranges::count(items, "N/A", &TestChange::after);
  const auto gained = std::ranges::count(items, "N/A", &TestChange::before);
  if (lost + gained == 0) return title;
  return fmt::format("{} ({} changed, {} lost, {} gained)", title,
                     std::ssize(items) - lost - gained, lost, gained);
}

HardwareNames::HardwareNames(const Comparison& comparison)
    : now_(PlaceNames(comparison.results)), old_(PlaceNames(comparison.results.baseline())) {}

const std::string& HardwareNames::On(const TestPair& pair) const {
  return pair.now != nullptr ? now_[pair.now->environment()] : old_[pair.old->environment()];
}

std::string HardwareNames::Name(const TestPair& pair) const {
  return (pair.now != nullptr ? pair.now : pair.old)->id() + On(pair);
}

std::vector<std::string> CostRemarks(const proto::Timing& timing) {
  std::vector<std::string> remarks;
  bool spinning = timing.spinning_threads() > 0;
  for (const proto::Against::Aspect& aspect : timing.against().aspects()) {
    if (!aspect.change().empty() && !aspect.slower()) remarks.push_back(aspect.change());
    if (aspect.slower() && FindAspect(aspect.name()) == Aspect::kSpinning) spinning = false;
  }
  if (spinning) {
    remarks.push_back(
        fmt::format("it leaves {} spinning after its last call, at a cost that its time lacks",
                    Count(std::lround(std::min(timing.spinning_threads(), 1e6)), "thread")));
  }
  return remarks;
}

std::string OnDevice(const std::string& device) {
  return KindOf(device).is_cpu ? "" : " on " + device;
}

std::string ShapeName(const proto::Result& result) {
  std::vector<std::string> parts = {result.op(), result.dtype(), result.case_name()};
  std::erase(parts, "");
  return Join(parts, " ");
}

std::string HardwareText(const proto::Environment& environment) {
  std::string text = environment.model().empty() ? environment.device() : environment.model();
  if (!environment.architecture().empty()) text += " (" + environment.architecture() + ")";
  for (const auto& [name, version] : SoftwareVersions(environment))
    text += ", " + name + " " + version;
  return text;
}

std::vector<Row> RowsOf(const Comparison& comparison, Change change) {
  std::vector<Row> rows;
  std::unordered_map<std::string, size_t> folded;
  for (const TestChange& item : comparison.Of(change)) {
    const proto::Result& test = item.test();
    Row row;
    row.item = &item;
    if (AboutTime(change)) {
      row.ratio = RatioText(test.timing());
      row.interval = IntervalText(test.timing());
    } else if (comparison.results.tool().empty() && change != Change::kCounter) {
      // One fault shows in many cases, and the smallest of them is the one to look at.
      const auto way = [](const proto::Result* side) {
        return side == nullptr ? -1 : side->verdict() * 1000 + side->cause();
      };
      const auto [place, first] = folded.emplace(
          fmt::format("{}\n{}\n{} {} {}\n{}", test.op(), test.kernel(), test.environment(),
                      way(item.pair.old), way(item.pair.now), item.subject),
          rows.size());
      if (!first) {
        Row& leader = rows[place->second];
        ++leader.count;
        if (item.subject.empty() && test.elements() < leader.item->test().elements()) {
          leader.item = &item;
        }
        continue;
      }
    }
    rows.push_back(std::move(row));
  }
  for (Row& row : rows) row.remarks = RowRemarks(comparison, row);
  return rows;
}

}  // namespace assay
