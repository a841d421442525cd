#include "runner/policy/skiplist/shadows.h"

#include <algorithm>

#include "runner/base/text.h"

namespace assay {
namespace {

auto EffectOf(const Entry& entry) {
  const proto::SkipListEntry& fields = entry.fields;
  return std::tuple(std::set<int>(fields.cause().begin(), fields.cause().end()), entry.strict(),
                    std::max(fields.scale(), 1.0), fields.atol(), fields.rtol(), fields.percent(),
                    fields.at_least(), fields.ms());
}

std::string HardwareOf(const Entry& entry) { return Lower(Trim(entry.fields.hardware())); }

bool LastsAsLong(const Entry& other, const Entry& entry) {
  return !other.fields.has_expires() ||
         (entry.fields.has_expires() && other.fields.expires() >= entry.fields.expires());
}

}  // namespace

Shadows::Shadows(const SkipLists& lists, const std::vector<std::string>& ids) : lists_(lists) {
  std::map<std::string, size_t> patterns;
  std::map<decltype(EffectOf(lists.entries()[0])), size_t> effects;
  PatternIndex index;
  for (const Entry& entry : lists.entries()) {
    const auto [pattern, added] = patterns.try_emplace(entry.pattern.written(), patterns.size());
    if (added) index.Add(entry.pattern, pattern->second);
    patterns_.resize(patterns.size());
    patterns_[pattern->second].entries[{entry.kind, entry.Subject(), HardwareOf(entry)}].push_back(
        &entry);
    facts_.push_back({pattern->second,
                      effects.try_emplace(EffectOf(entry), effects.size()).first->second,
                      entry.ExpiredOn(lists.today())});
  }
  for (Pattern& pattern : patterns_) {
    for (auto& [scope, entries] : pattern.entries)
      std::ranges::sort(entries, [](const Entry* a, const Entry* b) { return Outranks(*a, *b); });
  }
  for (size_t test = 0; test < ids.size(); ++test) {
    const std::vector<size_t>& group = *groups_.insert(index.Find(ids[test])).first;
    for (const size_t pattern : group) {
      patterns_[pattern].tests.push_back(test);
      patterns_[pattern].groups.insert(&group);
    }
  }
}

const std::vector<size_t>& Shadows::TestsOf(const Entry& entry) const {
  return patterns_[FactsOf(entry).pattern].tests;
}

const Entry* Shadows::Find(const Entry& entry) const {
  const Entry* best = nullptr;
  for (const std::vector<size_t>* group : patterns_[FactsOf(entry).pattern].groups) {
    const Entry* by = FindFor(entry, *group);
    if (by == nullptr) return nullptr;
    if (best == nullptr || Outranks(*by, *best)) best = by;
  }
  return best;
}

void Shadows::Withdraw(const Entry& entry) {
  facts_[&entry - lists_.entries().data()].withdrawn = true;
}

const Shadows::Facts& Shadows::FactsOf(const Entry& entry) const {
  return facts_[&entry - lists_.entries().data()];
}

const Entry* Shadows::FindFor(const Entry& entry, const std::vector<size_t>& group) const {
  const Entry* heir = nullptr;
  for (const size_t index : group) {
    for (const std::string& hardware : {std::string(), HardwareOf(entry)}) {
      const Pattern& pattern = patterns_[index];
      const Entry* skip = BestBeside(entry, pattern, {Entry::kSkip, "", hardware});
      if (skip != nullptr && entry.kind != Entry::kSkip) return skip;
      const Entry* alike = BestBeside(entry, pattern, {entry.kind, entry.Subject(), hardware});
      if (alike == nullptr) continue;
      if (Outranks(*alike, entry)) return alike;
      heir = alike;
    }
  }
  // `heir` would take over if `entry` were removed, so all that could must have the same effect.
  const auto contested = [&](size_t index) { return IsContested(entry, patterns_[index]); };
  return heir == nullptr || std::ranges::any_of(group, contested) ? nullptr : heir;
}

const Entry* Shadows::BestBeside(const Entry& entry, const Pattern& pattern,
                                 const Scope& scope) const {
  const auto found = pattern.entries.find(scope);
  if (found == pattern.entries.end()) return nullptr;
  for (const Entry* other : found->second) {
    if (other != &entry && !FactsOf(*other).withdrawn && LastsAsLong(*other, entry)) return other;
  }
  return nullptr;
}

bool Shadows::IsContested(const Entry& entry, const Pattern& pattern) const {
  const std::string subject = entry.Subject();
  for (auto scope = pattern.entries.lower_bound({entry.kind, subject, ""});
       scope != pattern.entries.end() && std::get<0>(scope->first) == entry.kind &&
       std::get<1>(scope->first) == subject;
       ++scope) {
    for (const Entry* other : scope->second) {
      if (FactsOf(*other).effect != FactsOf(entry).effect && !FactsOf(*other).withdrawn &&
          !Outranks(*other, entry))
        return true;
    }
  }
  return false;
}

}  // namespace assay
