#include "runner/worker/cases/special_cases.h"

#include <algorithm>

#include "runner/base/case_name.h"
#include "runner/base/problem.h"
#include "runner/worker/cases/batch_cuts.h"

namespace assay {
namespace {

constexpr double kMostBusyCost = 7e5;
constexpr double kMostBatchCost = 9e6;

void AddStateProbe(CaseSet& set, const Point& point, bool vary_sizes) {
  const proto::Space& space = set.space();
  std::optional<proto::Case> resolved = set.Resolve(point);
  if (!resolved) return;
  proto::Case& probe = set.Add(std::move(*resolved));
  probe.set_costly(false);
  const auto add = [&](const Point& other) {
    std::optional<proto::Case> previous = set.Resolve(other);
    if (previous && previous->name() != probe.name() &&
        IndexOf(probe.previous_cases(), previous->name()) < 0)
      *probe.add_previous_cases() = std::move(*previous);
  };
  for (int i = 0; vary_sizes && i < space.sizes_size(); ++i) {
    Point other = point;
    other.sizes[i] = Snap(space.sizes(i), point.sizes[i] / 2);
    if (other.sizes[i] == point.sizes[i]) other.sizes[i] = Snap(space.sizes(i), 2 * point.sizes[i]);
    add(other);
    if (i + 1 == space.sizes_size()) continue;
    // The next size makes up for it, since a cache may be keyed on the number of elements.
    other.sizes[i + 1] =
        Snap(space.sizes(i + 1), point.sizes[i + 1] * point.sizes[i] / other.sizes[i]);
    add(other);
  }
  constexpr int kMostOtherLevels = 4;
  for (int i = 1; i + 1 < space.choices_size(); ++i) {
    Point other = point;
    const int count = std::min(space.choices(i).levels_size(), vary_sizes ? kMostOtherLevels : 3);
    for (other.levels[i] = 0; other.levels[i] < count; ++other.levels[i]) add(other);
  }
}

// Takes the most rows that the cost allows. With `prefix`, the size that goes with them is as long.
void AddBatchCase(CaseSet& set, int index, Point point, bool prefix) {
  const proto::Space& space = set.space();
  const proto::Size& size = space.sizes(index);
  const std::string when = prefix ? size.prefix_when() : "";
  for (const int64_t rows : {4104, 1032, 264, 136, 72, 12}) {
    point.sizes[index] = Snap(size, rows);
    if (prefix) point.sizes[IndexOf(space.sizes(), size.prefix())] = point.sizes[index];
    std::optional<proto::Case> instance = set.Resolve(point, when);
    if (!instance) return;
    const double cost = set.Cost(point, *instance);
    if (cost > kMostBatchCost * (space.assumed() ? 0.125 : 1) / (prefix ? 3 : 1)) continue;
    AddBatchCut(set.op(), space, index, ParseCase(set.op().description, instance->name()),
                *instance);
    instance->set_only_batches(true);
    instance->set_costly(cost > 2 * CaseSet::kCostly);
    if (!instance->batches().empty()) set.Add(std::move(*instance));
    return;
  }
}

}  // namespace

void AddEachOption(CaseSet& set, const Point& point) {
  const proto::Space& space = set.space();
  for (int i = 1; i + 1 < space.choices_size(); ++i) {
    Point other = point;
    for (int& level = other.levels[i]; level < space.choices(i).levels_size(); ++level) {
      std::optional<proto::Case> instance = set.Resolve(other);
      if (!instance || set.Cost(other, *instance) > kMostBusyCost) continue;
      instance->set_costly(set.Cost(other, *instance) > CaseSet::kCostly);
      set.Add(std::move(*instance));
    }
  }
}

void AddBusyCases(CaseSet& set, int usual) {
  const proto::Space& space = set.space();
  Point point = PlainPoint(space);
  for (int i = 0, narrow = 0; i < space.sizes_size(); ++i) {
    const proto::Size& size = space.sizes(i);
    point.sizes[i] = Snap(
        size, IsWide(size) ? size.usual(std::min(usual, size.usual_size() - 1)) : 3 - narrow++ % 2);
  }
  AddEachOption(set, point);
}

void AddStateProbes(CaseSet& set) {
  const proto::Space& space = set.space();
  Point point = PlainPoint(space);
  // A wide size keeps its usual value unless that is costly, and the others leave room to halve.
  for (int i = 0; i < space.sizes_size(); ++i) {
    const proto::Size& size = space.sizes(i);
    point.sizes[i] = Snap(size, IsWide(size) ? std::min<int64_t>(size.usual(0), 64)
                                             : std::max<int64_t>(size.usual(0), 2));
  }
  AddStateProbe(set, point, /*vary_sizes=*/true);
  TurnOptionsOn(space, point);
  AddStateProbe(set, point, /*vary_sizes=*/false);
  // With equal sizes, a transposed or broadcast operand has as many elements in either form.
  for (int i = 0; i < space.sizes_size(); ++i) point.sizes[i] = Snap(space.sizes(i), 4);
  AddStateProbe(set, point, /*vary_sizes=*/false);
}

void AddBatchCases(CaseSet& set) {
  const proto::Space& space = set.space();
  for (int index = 0; index < space.sizes_size(); ++index) {
    if (!space.sizes(index).batch()) continue;
    const auto with_sizes = [&](int64_t wide, int64_t narrow, int64_t batches) {
      Point point = PlainPoint(space);
      for (int i = 0; i < space.sizes_size(); ++i) {
        const proto::Size& size = space.sizes(i);
        point.sizes[i] = Snap(
            size, IsWide(size) ? (size.batch() ? batches : wide) : (size.batch() ? 1 : narrow));
      }
      return point;
    };
    // Odd rows start at every alignment, and long sums are the ones that kernels split.
    std::vector<Point> points = {with_sizes(64, 1, 64), with_sizes(37, 1, 37)};
    for (int i = 0; i < space.sizes_size(); ++i) {
      const proto::Size& other = space.sizes(i);
      for (const int64_t length : {256, 1024, 4096, 16384}) {
        if (i != index && IsWide(other) && !other.batch() && length <= other.most())
          points.emplace_back(with_sizes(32, 1, 1)).sizes[i] = Snap(other, length);
      }
    }
    for (const Point& point : points) AddBatchCase(set, index, point, false);
    if (space.sizes(index).prefix().empty()) continue;
    // Few rows are decoded, so each needs many heads for a 16-bit output to show another order.
    for (const Point& point : {with_sizes(64, 4, 1), with_sizes(64, 1, 1), with_sizes(16, 1, 1)})
      AddBatchCase(set, index, point, true);
  }
}

}  // namespace assay
