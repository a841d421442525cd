#include "runner/worker/cases/case_set.h"

#include <algorithm>

#include "runner/base/case_name.h"
#include "runner/base/error.h"
#include "runner/base/problem.h"
#include "runner/worker/cases/op_cases.h"

namespace assay {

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
  // `nan` means one NaN among numbers, which a row of one cannot hold.
  if (!spec.recipe_operand().empty() && !target.present()) return std::nullopt;
  if (spec.recipe() == "nan" && (target.dims().empty() || *target.dims().rbegin() == 1))
    return std::nullopt;
  return instance;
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
