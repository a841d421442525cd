#include "runner/plan/quick.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <set>

#include "assay/abi.h"
#include "runner/base/case_name.h"
#include "runner/base/problem.h"
#include "runner/base/space/space.h"

namespace assay {
namespace {

constexpr size_t kMostQuickCases = 32;
// An interpreter pays for each program that it starts, and many kernels start one for each row.
constexpr double kCostOfRow = 500;
// Cases up to this weight are small. If too few are, this many of the lightest count as small.
constexpr double kMostQuickWeight = 4e4;
constexpr size_t kFewestSmall = 48;

double WeightOf(const proto::Case& instance) {
  const proto::Tensor& last =
      *std::find_if(instance.operands().rbegin(), instance.operands().rend(),
                    std::mem_fn(&proto::Tensor::present));
  const int64_t rows = last.dims().empty() ? 1 : Product(DimsOf(last).first(last.dims_size() - 1));
  return CostOf(instance) + kCostOfRow * static_cast<double>(rows);
}

// What a case would add to a set that lacks it.
std::set<std::string> KindsOf(const proto::Case& instance) {
  std::set<std::string> kinds = {"recipe " + instance.recipe_operand() + " " + instance.recipe()};
  for (const proto::Attribute& attribute : instance.attributes())
    kinds.insert(attribute.has_integer() || attribute.has_integers()
                     ? fmt::format("{} {}", attribute.name(), attribute.is_default())
                     : AttributeText(attribute));
  for (const proto::Tensor& tensor : instance.operands()) {
    kinds.insert(fmt::format("{} {}", tensor.name(), tensor.dims_size()));
    for (int axis = 0; axis < tensor.dims_size(); ++axis) {
      const auto size = static_cast<uint64_t>(tensor.dims(axis));
      kinds.insert(fmt::format("{} {} {} {}", tensor.name(), tensor.dims_size() - axis,
                               std::bit_width(size) / 2, size % 16 == 0));
    }
  }
  return kinds;
}

}  // namespace

void KeepQuickCases(const Options& options, std::vector<proto::Case>& cases) {
  std::vector<proto::Case*> lightest;
  lightest.reserve(cases.size());
  for (proto::Case& instance : cases) lightest.push_back(&instance);
  std::ranges::stable_sort(lightest, {}, [](const proto::Case* each) { return WeightOf(*each); });
  std::set<const proto::Case*> kept;
  const auto keep_lightest = [&](const auto& holds) {
    const auto found =
        std::ranges::find_if(lightest, [&](const auto* each) { return holds(*each); });
    if (found != lightest.end()) kept.insert(*found);
  };
  keep_lightest([](const proto::Case& each) { return (each.flags() & kAssayProbe) != 0; });
  keep_lightest([](const proto::Case& each) { return each.only_batches(); });
  if (options.performance)
    keep_lightest([](const proto::Case& each) { return (each.flags() & kAssayTimed) != 0; });

  std::vector<std::pair<const proto::Case*, std::set<std::string>>> small;
  for (const proto::Case* each : lightest) {
    if (small.size() >= kFewestSmall && WeightOf(*each) > kMostQuickWeight) break;
    const bool repeats = (each->flags() & kAssayProbe) != 0 || !each->previous_cases().empty();
    if (!repeats && !each->only_batches()) small.emplace_back(each, KindsOf(*each));
  }
  while (kept.size() < kMostQuickCases && !small.empty()) {
    // The heaviest of equals, as a tiny case may show nothing of its recipe.
    const auto best = std::ranges::max_element(
        small.rbegin(), small.rend(), {}, [](const auto& entry) { return entry.second.size(); });
    const std::set<std::string> kinds = best->second;
    if (kinds.empty()) break;
    kept.insert(best->first);
    for (auto& [instance, own] : small)
      std::erase_if(own, [&](const std::string& kind) { return kinds.contains(kind); });
  }
  std::vector<proto::Case> quick;
  for (proto::Case& instance : cases) {
    if (kept.contains(&instance)) quick.push_back(std::move(instance));
  }
  cases = std::move(quick);
}

}  // namespace assay
