#include "runner/worker/cases/case_set.h"

#include <algorithm>

#include "runner/base/case_name.h"
#include "runner/base/error.h"
#include "runner/base/problem.h"
#include "runner/worker/cases/op_cases.h"

namespace assay {
namespace {

// Whether the recipe treats each element by itself.
bool IsTame(const std::string& recipe) {
  return recipe.empty() || recipe == "positive" || recipe == "integers";
}

// Whether a row's values all have one sign, so that their sum cannot cancel.
bool KeepsSign(const std::string& recipe) {
  return recipe == "positive" || recipe == "negative" || recipe == "offset" || recipe == "rising" ||
         recipe == "falling";
}

}  // namespace

std::optional<proto::Case> CaseSet::Resolve(const Point& point, const std::string& more) const {
  proto::CaseSpec spec;
  try {
    spec = ParseCase(op_.description, PointText(space_, point) + (more.empty() ? "" : "-" + more));
  } catch (const InputError&) {
    return std::nullopt;  // Two of its levels set one attribute.
  }
  spec.clear_flags();
  std::optional<proto::Case> instance = TryCase(op_, spec);
  if (!instance) return std::nullopt;
  const proto::Tensor& target =
      instance->operands(std::max(IndexOf(instance->operands(), spec.recipe_operand()), 0));
  // A recipe for an operand that is left out would give the plain case under another name. And
  // most recipes shape a row, as with one NaN among numbers, which a row of one cannot hold.
  if (!spec.recipe_operand().empty() && !target.present()) return std::nullopt;
  if (!IsTame(spec.recipe()) && (target.dims().empty() || *target.dims().rbegin() == 1))
    return std::nullopt;
  instance->mutable_point_sizes()->mutable_dims()->Add(point.sizes.begin(), point.sizes.end());
  instance->mutable_point_levels()->Add(point.levels.begin(), point.levels.end());
  return instance;
}

bool CaseSet::MayBeWeak(const proto::Case& instance) const {
  constexpr int64_t kFewOutputs = 16;
  constexpr int64_t kFewRows = 3;
  constexpr int64_t kLongSum = 1024;
  constexpr int64_t kLongRow = 8192;
  const auto& operands = op_.description.operands();
  const auto output = std::ranges::find_if(operands, &proto::Operand::output) - operands.begin();
  const proto::Tensor& y = instance.operands(static_cast<int>(output));
  int64_t largest = 0;
  for (int i = 0; i < output; ++i) largest = std::max(largest, Elements(instance.operands(i)));
  // All the outputs of an op such as a loss are few.
  if (y.dims().empty() || (space_.assumed() && Elements(y) == 1)) return false;
  const std::string& recipe = instance.recipe();
  if (Elements(y) < kFewOutputs && largest > kLongSum && !KeepsSign(recipe)) return true;
  // The limit on a mean grows with the row's length, until it is as large as the row's spread.
  if (recipe == "offset" && *y.dims().rbegin() > kLongRow) return true;
  // These two vary by row, and a first row alone may leave nothing to check.
  return (recipe == "offset" || recipe == "constant") && y.dims().size() > 1 &&
         Product(DimsOf(y).first(y.dims_size() - 1)) < kFewRows;
}

double CaseSet::Cost(const Point& point, const proto::Case& instance) const {
  if (instance.flops() > 0) return CostOf(instance);
  // As in a matrix product, there may be an operation for each combination of indices.
  constexpr double kCombinationsPerElement = 16;
  double combinations = 1;
  for (const int64_t size : point.sizes) combinations *= static_cast<double>(size);
  return CostOf(instance) + combinations / kCombinationsPerElement;
}

double CaseSet::LeastCost() const {
  Point point = PlainPoint(space_);
  for (int i = 0; i < space_.sizes_size(); ++i) point.sizes[i] = space_.sizes(i).least();
  const std::optional<proto::Case> instance = Resolve(point);
  return instance ? Cost(point, *instance) : 0;
}

proto::Case& CaseSet::Add(proto::Case instance) {
  proto::Case*& held = by_name_[instance.name()];
  if (held == nullptr) held = &cases_.emplace_back(std::move(instance));
  return *held;
}

}  // namespace assay
