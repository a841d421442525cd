#include "runner/policy/skiplist/check.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "runner/base/text.h"
#include "runner/policy/skiplist/evidence.h"

namespace assay {
namespace {

bool SameEffect(const Entry& a, const Entry& b) {
  const auto effect = [](const Entry& entry) {
    const proto::SkipListEntry& fields = entry.fields;
    return std::tuple(std::set<int>(fields.cause().begin(), fields.cause().end()), entry.strict(),
                      std::max(fields.scale(), 1.0), fields.atol(), fields.rtol(), fields.percent(),
                      fields.at_least(), fields.ms());
  };
  return effect(a) == effect(b);
}

// Whether `other` is in force wherever and for as long as `entry` is.
bool AlwaysBeside(const Entry& other, const Entry& entry) {
  const std::string hardware = Lower(Trim(other.fields.hardware()));
  return (hardware.empty() || hardware == Lower(Trim(entry.fields.hardware()))) &&
         (!other.fields.has_expires() ||
          (entry.fields.has_expires() && other.fields.expires() >= entry.fields.expires()));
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
    for (KnownTest& test : tests_) {
      test.id = Lower(test.id);
      names_.Add(test.id);
      for (const Entry* entry : lists.Matching(test.id)) matched_[entry].push_back(&test);
    }
  }

  std::vector<StaleEntry> Check(int layer) {
    std::map<const Entry*, StaleEntry> stale;
    std::vector<const Entry*> kept;
    for (const Entry& entry : lists_.entries()) {
      if (entry.layer != layer) continue;
      std::optional<StaleEntry> found = CheckAlone(entry);
      if (found) stale.emplace(&entry, *found);
      if (found && found->fix) {
        changing_.insert(&entry);
      } else {
        kept.push_back(&entry);
      }
    }
    // Of two entries that each make the other needless, the less specific one goes.
    std::ranges::sort(kept, [](const Entry* a, const Entry* b) { return Outranks(*b, *a); });
    for (const Entry* entry : kept) {
      const Entry* by = Shadow(*entry);
      if (by == nullptr) continue;
      stale.insert_or_assign(entry, StaleEntry{entry, "is shadowed by " + by->Name(), Edit{entry}});
      changing_.insert(entry);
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
    if (!matched_.contains(&entry)) return Unmatched(entry);
    bool complete = true;
    for (const KnownTest* test : matched_.at(&entry)) {
      const bool its_device =
          Trim(entry.fields.hardware()).empty() || devices_[&entry].contains(test->device);
      if (test->usual && its_device && !seen_.contains(test->id)) complete = false;
    }
    // A model has more shapes and bindings than any results show.
    if (entry.fields.test().find_first_of("*?") != std::string::npos &&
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
    // After a star for the op, what follows a kernel that exists may be a model's shape.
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

  // The entry that makes `entry` needless for this test, on any hardware.
  const Entry* ShadowFor(const Entry& entry, const std::string& id) const {
    const Entry* twin = nullptr;
    bool contested = false;
    for (const Entry* matching : lists_.Matching(id)) {
      const Entry& other = *matching;
      const bool skips = other.kind == Entry::kSkip && entry.kind != Entry::kSkip;
      const bool alike =
          other.kind == entry.kind && Lower(other.fields.over()) == Lower(entry.fields.over());
      if (&other == &entry || (!alike && !skips) || other.ExpiredOn(lists_.today()) ||
          changing_.contains(&other)) {
        continue;
      }
      const bool always = AlwaysBeside(other, entry);
      if (always && (skips || Outranks(other, entry))) return &other;
      if (skips || Outranks(other, entry)) continue;
      // Without `entry`, one of those that it outranks would apply.
      if (!SameEffect(other, entry)) contested = true;
      if (always) twin = &other;
    }
    return contested ? nullptr : twin;
  }

  const Entry* Shadow(const Entry& entry) const {
    if (!matched_.contains(&entry)) return nullptr;
    const Entry* by = nullptr;
    for (const KnownTest* test : matched_.at(&entry)) {
      by = ShadowFor(entry, test->id);
      if (by == nullptr) break;
    }
    return by;
  }

  const SkipLists& lists_;
  std::vector<KnownTest> tests_;
  std::vector<std::string> absent_backends_;
  std::vector<std::string> models_;
  bool plugins_loaded_;
  TestNames names_;
  std::map<const Entry*, std::vector<const KnownTest*>> matched_;
  std::set<std::string> seen_;
  std::map<const Entry*, std::vector<const proto::Result*>> results_;
  std::map<const Entry*, std::set<std::string>> devices_;
  std::set<const Entry*> changing_;  // Nothing may rest on these.
};

}  // namespace

std::vector<StaleEntry> CheckSkipLists(const SkipLists& lists, int layer, KnownTests known,
                                       std::span<const proto::Results> runs) {
  return Checker(lists, std::move(known), runs).Check(layer);
}

}  // namespace assay
