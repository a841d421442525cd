#include "runner/policy/skiplist/check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <set>

#include "runner/base/dtype.h"
#include "runner/base/glob.h"
#include "runner/base/text.h"
#include "runner/policy/golden/golden_compare.h"
#include "runner/policy/skiplist/shadows.h"
#include "runner/worker/accuracy/compare.h"

namespace assay {
namespace {

// How the tests that an entry applies to did in some results.
struct Tally {
  int ran = 0;
  int right = 0;             // Within the limits.
  int steady = 0;            // Right, with the same bits each time.
  int clean = 0;             // Right, and failing nothing.
  double derived_ratio = 0;  // The largest error over its limit, had no tolerance applied.
  double ratio = 0;          // The same with the tolerance.
  bool complete = true;      // No test was skipped.
};

Tally TallyOf(const std::vector<const proto::Result*>& results) {
  Tally tally;
  for (const proto::Result* result : results) {
    const proto::Accuracy& accuracy = result->accuracy();
    if (Declined(accuracy)) continue;
    if (accuracy.measured_verdict() == proto::SKIP) {
      tally.complete = false;
      continue;
    }
    ++tally.ran;
    if (!PassedReference(accuracy)) continue;
    ++tally.right;
    if (accuracy.measured_verdict() == proto::PASS) ++tally.steady;
    if (!result->fails_run()) ++tally.clean;
    for (const proto::OutputAccuracy& output : accuracy.outputs()) {
      tally.derived_ratio = std::max(tally.derived_ratio, output.derived_ratio());
      tally.ratio = std::max(tally.ratio, WorstRatio(output));
    }
  }
  return tally;
}

std::optional<StaleEntry> WeighTolerance(const Entry& entry, const Tally& tally) {
  if (tally.right < tally.ran) return {};
  if (tally.derived_ratio <= 1) {
    return StaleEntry{
        &entry, fmt::format("is not needed: {} met the derived limits", Count(tally.ran, "test")),
        Edit{&entry}};
  }
  // Half as much again leaves room for another compiler or library.
  const double enough = std::ceil(1.5 * tally.derived_ratio);
  if (entry.fields.scale() >= 2 * enough) {
    return StaleEntry{&entry,
                      fmt::format("is looser than needed: errors reach {:.3g} times the derived "
                                  "limits, so `scale: {}` would do",
                                  tally.derived_ratio, enough),
                      Edit{&entry, enough}};
  }
  // Results do not say how atol and rtol share the work, so these are never rewritten.
  if (tally.ratio <= 0.25 && !entry.fields.has_scale()) {
    return StaleEntry{&entry,
                      fmt::format("is looser than needed: errors reach {:.2g} of what it allows; "
                                  "lower `atol` and `rtol`, or use `scale: {}`",
                                  tally.ratio, enough),
                      {}};
  }
  return {};
}

std::optional<StaleEntry> Weigh(const Entry& entry, const Tally& tally) {
  // A speed gate is meant to pass, so passing does not make it stale.
  if (entry.gates_speed()) return {};
  if (entry.kind == Entry::kTolerance) return WeighTolerance(entry, tally);
  // A quarantined test is expected to pass most of the time, and its entry expires.
  if (entry.kind == Entry::kXfail && !entry.strict()) return {};
  int passed = tally.right;
  if (entry.kind == Entry::kSkip) passed = tally.clean;
  if (entry.kind == Entry::kFlaky) passed = tally.steady;
  if (passed == tally.ran) {
    return StaleEntry{&entry, fmt::format("now passes in {}", Count(passed, "result")),
                      Edit{&entry}};
  }
  if (passed > 0 && entry.kind == Entry::kXfail) {
    return StaleEntry{
        &entry, fmt::format("now passes in {} of {} results; narrow it", passed, tally.ran), {}};
  }
  return {};
}

// Says whether results show that an entry is no longer needed. `results` are those that the entry
// applies to, and `complete` says that none of its tests is missing from them.
std::optional<StaleEntry> WeighEvidence(const Entry& entry,
                                        const std::vector<const proto::Result*>& results,
                                        bool complete) {
  const Tally tally = TallyOf(results);
  if (tally.ran == 0) return {};
  std::optional<StaleEntry> stale = Weigh(entry, tally);
  if (stale && stale->fix && !(complete && tally.complete)) {
    stale->why += ", but some of its tests did not run; check it against a run that has them all";
    stale->fix.reset();
  }
  return stale;
}

class Checker {
 public:
  Checker(const SkipLists& lists, KnownTests known, std::span<const proto::Results> runs)
      : lists_(lists),
        tests_(std::move(known.tests)),
        absent_backends_(std::move(known.absent_backends)),
        models_(std::move(known.models)),
        plugins_loaded_(known.plugins_loaded) {
    for (const proto::Results& run : runs) {
      for (const proto::Result& result : run.results()) {
        const proto::Environment& where = run.environments(static_cast<int>(result.environment()));
        tests_.push_back({result.id(), where.device()});
        seen_.insert(Lower(result.id()));
        for (const Entry* entry : lists.Find(result.id(), where)) {
          if (entry == nullptr) continue;
          results_[entry].push_back(&result);
          devices_[entry].insert(where.device());
        }
      }
    }
    std::vector<std::string> ids;
    for (KnownTest& test : tests_) {
      test.id = Lower(test.id);
      names_.Add(test.id);
      ids.push_back(test.id);
    }
    shadows_ = std::make_unique<Shadows>(lists, ids);
  }

  std::vector<StaleEntry> Check(int layer) {
    std::map<const Entry*, StaleEntry> stale;
    std::vector<const Entry*> kept;
    for (const Entry& entry : lists_.entries()) {
      if (entry.layer != layer) continue;
      std::optional<StaleEntry> found = CheckAlone(entry);
      if (found) stale.emplace(&entry, *found);
      if (found && found->fix) {
        shadows_->Withdraw(entry);
      } else {
        kept.push_back(&entry);
      }
    }
    // Of two entries that each make the other needless, the less specific one goes.
    std::ranges::sort(kept, [](const Entry* a, const Entry* b) { return Outranks(*b, *a); });
    for (const Entry* entry : kept) {
      const Entry* by = shadows_->Find(*entry);
      if (by == nullptr) continue;
      stale.insert_or_assign(entry, StaleEntry{entry, "is shadowed by " + by->Name(), Edit{entry}});
      shadows_->Withdraw(*entry);
    }
    std::vector<StaleEntry> in_order;
    in_order.reserve(stale.size());
    for (auto& [entry, found] : stale) in_order.push_back(std::move(found));
    return in_order;
  }

 private:
  std::optional<StaleEntry> CheckAlone(const Entry& entry) {
    if (entry.ExpiredOn(lists_.today())) {
      return StaleEntry{&entry, "expired on " + entry.fields.expires(), Edit{&entry}};
    }
    if (shadows_->TestsOf(entry).empty()) return Unmatched(entry);
    if (!results_.contains(&entry)) return {};
    bool complete = true;
    for (const size_t index : shadows_->TestsOf(entry)) {
      const KnownTest* test = &tests_[index];
      const bool its_device =
          Trim(entry.fields.hardware()).empty() || devices_[&entry].contains(test->device);
      if (test->usual && its_device && !seen_.contains(test->id)) complete = false;
    }
    // No results are complete for a wildcard over a model, which takes any shape and any kernels.
    if (HasWildcard(entry.fields.test()) &&
        (NamesModel(entry) || std::ranges::any_of(results_[&entry], &proto::Result::has_model))) {
      complete = false;
    }
    return WeighEvidence(entry, results_[&entry], complete);
  }

  bool NamesModel(const Entry& entry) const {
    const std::vector<std::string> parts = Split(entry.pattern.written() + "/", '/');
    // Only a model's backend has a plus in it.
    if (parts[0] == "*") return parts[1].find('+') != std::string::npos;
    return std::ranges::any_of(
        models_, [&](const std::string& model) { return GlobMatch(parts[0], Lower(model)); });
  }

  std::optional<StaleEntry> Unmatched(const Entry& entry) const {
    for (const std::string& backend : absent_backends_) {
      if (Lower(entry.fields.test()).find(backend) != std::string::npos) return {};
    }
    if (NamesModel(entry)) return {};
    const std::string hint = names_.Suggest(entry.pattern);
    const std::string why = "matches no test" + hint;
    // A pattern such as `*/eigen/f32/1x224` may be meant for a model, so it is not removed.
    const bool any_op =
        entry.pattern.written().starts_with("*/") && names_.HasKernel(entry.pattern);
    if (hint.empty() && (any_op || !names_.HasOp(entry.pattern)))
      return StaleEntry{
          &entry, why + " (if it is for a model, name that in the entry and with --model)", {}};
    if (plugins_loaded_ || names_.HasKernel(entry.pattern)) {
      return StaleEntry{&entry, why, Edit{&entry}};
    }
    return StaleEntry{&entry, why + " (no plugin is loaded; name its own with --plugin)", {}};
  }

  const SkipLists& lists_;
  std::vector<KnownTest> tests_;
  std::vector<std::string> absent_backends_;
  std::vector<std::string> models_;
  bool plugins_loaded_;
  TestNames names_;
  std::unique_ptr<Shadows> shadows_;
  std::set<std::string> seen_;
  std::map<const Entry*, std::vector<const proto::Result*>> results_;
  std::map<const Entry*, std::set<std::string>> devices_;
};

}  // namespace

void TestNames::Add(std::string_view id) {
  const std::vector<std::string> parts = Split(Lower(id), '/');
  for (size_t i = 0; i < std::min(parts.size(), names_.size()); ++i) names_[i].insert(parts[i]);
}

std::string TestNames::Suggest(const TestPattern& pattern) const {
  for (size_t part = 0; part < names_.size(); ++part) {
    if (Has(pattern, part)) continue;
    std::string word = Split(pattern.written(), '/')[part];
    std::erase(word, '*');
    return DidYouMean(word, {names_[part].begin(), names_[part].end()});
  }
  return "";
}

bool TestNames::Has(const TestPattern& pattern, size_t part) const {
  const std::vector<std::string> parts = Split(pattern.written(), '/');
  if (part >= parts.size() || names_[part].contains(parts[part])) return true;
  // A star also matches `/`, so the part after one may be a dtype or a case, and not a kernel.
  const bool anywhere = part == 1 && parts[0].find('*') != std::string::npos;
  if (anywhere && (FindDType(parts[1]) != nullptr || parts[1].find_first_of("0123456789*") == 0)) {
    return true;
  }
  return std::ranges::any_of(names_[part], [&](const std::string& name) {
    return GlobMatch(parts[part], name) || parts[part].starts_with('*');
  });
}

std::vector<StaleEntry> CheckSkipLists(const SkipLists& lists, int layer, KnownTests known,
                                       std::span<const proto::Results> runs) {
  return Checker(lists, std::move(known), runs).Check(layer);
}

}  // namespace assay
