#include "runner/measure/diagnosis/condition.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <map>

namespace assay {
namespace {

constexpr int64_t kLargestTile = 1024;

// The values that leave `rest` when divided by `period`, or with `others` those that do not.
struct Residues {
  bool Has(int64_t value) const { return (value % period == rest) != others; }
  std::string Clause(const std::string& name) const {
    if (period == 2) return name + (Has(1) ? " is odd" : " is even");
    if (rest == 0) return fmt::format("{} is {} multiple of {}", name, others ? "no" : "a", period);
    return fmt::format("{} is {} more than a multiple of {}", name, rest, period);
  }

  int64_t period = 1;
  int64_t rest = 0;
  bool others = false;
};

class ConditionFinder {
 public:
  ConditionFinder(const std::string& name, int64_t failing, const FailsAt& fails_at)
      : name_(name), first_(failing), fails_at_(fails_at), seen_{{failing, true}} {}

  Condition Find() {
    for (const int64_t value : {first_ - 1, first_ + 1, first_ + 2, first_ + 63, 2 * first_ + 65})
      Try(value);
    if (first_ <= 1 && Values(false).empty()) return {};
    if (first_ == 0) return {Values(true).size() == 1 ? Clauses{name_ + " = 0"} : Clauses{}};
    TryAround();
    if (Values(false).empty()) return {};
    std::vector<Residues> patterns = {{}};
    for (int64_t period = 2; period <= kLargestTile; period *= 2)
      patterns.insert(patterns.end(), {{period, 0, true}, {period, first_ % period, false}});
    patterns.insert(patterns.end(), {{3, 0, true}, {3, first_ % 3, false}});
    // A pattern that explains every pass is simpler than one that needs an upper bound as well.
    for (const bool bounded : {false, true}) {
      for (const Residues& pattern : patterns) {
        if (!Fits(pattern) || PassesAbove(pattern).has_value() != bounded) continue;
        RefineBounds(pattern);
        if (Fits(pattern)) return {Describe(pattern)};
      }
    }
    std::vector<int64_t> fails = Values(true);
    std::vector<int64_t> passes = Values(false);
    if (passes.back() > first_) std::erase_if(passes, [&](int64_t each) { return each < first_; });
    fails.resize(std::min<size_t>(fails.size(), 4));
    passes.resize(std::min<size_t>(passes.size(), 4));
    return {{},
            fmt::format("{} is for example {}, but not {}", name_, fmt::join(fails, ", "),
                        fmt::join(passes, ", "))};
  }

 private:
  using Clauses = std::vector<std::string>;

  std::optional<bool> Try(int64_t value) {
    if (value < 1) return std::nullopt;
    if (const auto known = seen_.find(value); known != seen_.end()) return known->second;
    const std::optional<bool> fails = fails_at_(value);
    if (fails) seen_[value] = *fails;
    return fails;
  }

  void TryAround() {
    for (const int64_t value :
         {int64_t{1}, first_ / 2, first_ - 2, first_ + 3, 2 * first_, 3 * first_, 4 * first_ + 1})
      Try(value);
    // A kernel that declines all those may still take the powers of two nearby.
    const auto power = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(first_)));
    for (const int64_t value : {power / 2, power, 2 * power}) Try(value);
    for (int64_t tile = 2; tile <= std::clamp<int64_t>(4 * first_, 256, kLargestTile); tile *= 2) {
      // The first odd multiple of the tile that lies above, and the same rest in other tiles.
      for (const int64_t value : {((first_ / tile + 1) | 1) * tile, first_ + tile, first_ - tile})
        Try(value);
    }
  }

  std::vector<int64_t> Values(bool failing) const {
    std::vector<int64_t> values;
    for (const auto& [value, fails] : seen_) {
      if (fails == failing) values.push_back(value);
    }
    return values;
  }

  // Whether, from the lowest failure to the highest, just the pattern's values fail.
  bool Fits(const Residues& pattern) const {
    const std::vector<int64_t> fails = Values(true);
    return (pattern.period == 1 || fails.size() > 2) &&
           std::all_of(seen_.find(fails.front()), seen_.upper_bound(fails.back()),
                       [&](const auto& entry) { return pattern.Has(entry.first) == entry.second; });
  }

  // The nearest passes beyond the failures that the pattern does not explain.
  std::optional<int64_t> PassesAbove(const Residues& pattern) const {
    const auto found = std::find_if(seen_.upper_bound(Values(true).back()), seen_.end(),
                                    [&](const auto& entry) { return pattern.Has(entry.first); });
    return found == seen_.end() ? std::nullopt : std::optional(found->first);
  }
  std::optional<int64_t> PassesBelow(const Residues& pattern) const {
    const auto found =
        std::find_if(std::make_reverse_iterator(seen_.find(Values(true).front())), seen_.rend(),
                     [&](const auto& entry) { return pattern.Has(entry.first); });
    return found == seen_.rend() ? std::nullopt : std::optional(found->first);
  }

  void RefineBounds(const Residues& pattern) {
    const auto bisect = [&](int64_t fails, int64_t passes) {
      while (true) {
        int64_t middle = (fails + passes) / 2;
        while (!pattern.Has(middle)) ++middle;
        if (middle <= std::min(fails, passes) || middle >= std::max(fails, passes)) return;
        const std::optional<bool> answer = Try(middle);
        if (!answer) return;
        (*answer ? fails : passes) = middle;
      }
    };
    if (const auto above = PassesAbove(pattern)) bisect(Values(true).back(), *above);
    if (const auto below = PassesBelow(pattern)) bisect(Values(true).front(), *below);
  }

  Clauses Describe(const Residues& pattern) const {
    const std::vector<int64_t> fails = Values(true);
    if (fails.size() == 1 && PassesAbove(pattern)) return {fmt::format("{} = {}", name_, first_)};
    Clauses clauses;
    if (PassesBelow(pattern)) {
      clauses.push_back(seen_.contains(fails.front() - 1)
                            ? fmt::format("{} > {}", name_, fails.front() - 1)
                            : fmt::format("{} ≥ {}", name_, fails.front()));
    }
    if (PassesAbove(pattern)) clauses.push_back(fmt::format("{} ≤ {}", name_, fails.back()));
    if (pattern.period > 1) clauses.push_back(pattern.Clause(name_));
    return clauses;
  }

  const std::string& name_;
  int64_t first_;
  const FailsAt& fails_at_;
  std::map<int64_t, bool> seen_;  // Whether it fails at each value that could be tried.
};

}  // namespace

Condition FindCondition(const std::string& name, int64_t failing, const FailsAt& fails_at) {
  return ConditionFinder(name, failing, fails_at).Find();
}

}  // namespace assay
