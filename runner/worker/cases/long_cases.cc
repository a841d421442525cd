#include "runner/worker/cases/long_cases.h"

#include <algorithm>
#include <array>

#include "runner/base/problem.h"
#include "runner/worker/cases/special_cases.h"

namespace assay {
namespace {

constexpr double kMostLongCost = 3.8e6;
constexpr double kMostAssumedLongCost = 6e5;
constexpr double kMostPairCost = 1.5e6;
constexpr double kMostMillionCost = 6e6;
// Past 2^23, a cheap size may have this many operands of that length, and any other a few more.
constexpr double kMostCheapCost = 3.3 * 0x1p23;
constexpr double kMostHugeCost = 8 * 0x1p23;

struct Stretch {
  int64_t length;
  // The wide sizes beside it. They are tiny, or just large enough to leave a path for small sizes.
  int64_t others;
  bool options;
  bool long_recipe;
};

// Lengths go an eighth past each limit, so that what lies beyond it weighs in a sum.
constexpr std::array<Stretch, 9> kStretches = {{
    {289, 2, false, false},
    {288, 16, true, false},
    {291, 17, false, false},
    {36864, 2, true, true},
    {36869, 16, true, false},
    {73731, 1, false, true},
    {73733, 17, false, true},
    {73728, 16, false, false},
    {(1 << 23) + 131, 1, false, true},
}};

// Changes a level if that is what brings the size into the case.
bool BringIn(const proto::Space& space, int size, Point& point) {
  for (int i = 0; i < space.choices_size() && !Uses(space, point, size); ++i) {
    const auto& levels = space.choices(i).levels();
    const auto found = std::ranges::find_if(
        levels, [&](const std::string& level) { return Mentions(level, space.sizes(size)); });
    if (found != levels.end()) point.levels[i] = static_cast<int>(found - levels.begin());
  }
  return Uses(space, point, size);
}

// A long size may need another to be as long, as a filter does its image, and an option may need
// the others to be no smaller than usual.
std::optional<proto::Case> ResolveLong(const CaseSet& set, int size, const std::string& recipe,
                                       Point& point) {
  const proto::Space& space = set.space();
  Point usual = point;
  for (int i = 0; i < space.sizes_size(); ++i)
    usual.sizes[i] = std::max(point.sizes[i],
                              Snap(space.sizes(i), std::min<int64_t>(space.sizes(i).usual(0), 8)));
  for (const Point& start : {Point(point), usual}) {
    for (int other = -1; other < space.sizes_size(); ++other) {
      point = start;
      if (other >= 0 && other != size)
        point.sizes[other] = Snap(space.sizes(other), 2 * point.sizes[size] + 1);
      if (std::optional<proto::Case> instance = set.Resolve(point, recipe)) return instance;
    }
  }
  return std::nullopt;
}

// Nothing tells whether the reference of an assumed space takes linear time.
void AddRehearsals(const CaseSet& set, int size, const Point& point, proto::Case& instance) {
  constexpr int64_t kShortest = 512;
  for (const int64_t divisor : {16384, 4096, 1024, 256, 64, 16, 4}) {
    Point shorter = point;
    shorter.sizes[size] = Snap(set.space().sizes(size), point.sizes[size] / divisor);
    if (shorter.sizes[size] < kShortest) continue;
    if (std::optional<proto::Case> rehearsal = set.Resolve(shorter))
      *instance.add_rehearsals() = std::move(*rehearsal);
  }
}

// Adds `instance`, which is the case of `point`, where the size `index` is long.
void AddLong(CaseSet& set, int index, const Point& point, proto::Case instance) {
  instance.set_costly(set.Cost(point, instance) > CaseSet::kCostly);
  if (set.space().assumed()) AddRehearsals(set, index, point, instance);
  set.Add(std::move(instance));
}

void AddLongCase(CaseSet& set, int index, const Stretch& stretch) {
  const proto::Space& space = set.space();
  const proto::Size& size = space.sizes(index);
  if (stretch.length <= size.most() || stretch.length > size.longest() || !size.only().empty())
    return;
  // A count of heads or images costs much more than its elements suggest, and is seldom tiled.
  if (!IsWide(size) && !size.cheap() && stretch.length > 1 << 15 && stretch.others > 2) return;
  Point point = PlainPoint(space);
  if (stretch.options) TurnOptionsOn(space, point);
  // With a prefix, nearly all rows of a long batch would have nothing before them.
  for (int i = 1; !size.prefix().empty() && i < space.choices_size(); ++i) {
    const auto& levels = space.choices(i).levels();
    if (levels[point.levels[i]] == size.prefix_when())
      point.levels[i] = (point.levels[i] + 1) % levels.size();
  }
  if (!BringIn(space, index, point)) return;
  const bool huge = stretch.length > 1 << 23;
  const double most =
      huge ? kMostHugeCost : (space.assumed() ? kMostAssumedLongCost : kMostLongCost);
  for (int64_t others = stretch.others; others > 0;
       others = others / 2 + (others > 2 ? others % 2 : 0)) {
    for (int i = 0; i < space.sizes_size(); ++i) {
      const proto::Size& other = space.sizes(i);
      const bool beside =
          IsWide(other) || (others > 2 && (space.sizes_size() <= 4 || stretch.length < 1 << 15));
      point.sizes[i] = Snap(other, beside ? (IsWide(other) ? others : 2) : 1);
    }
    point.sizes[index] = Snap(size, stretch.length);
    std::optional<proto::Case> instance =
        ResolveLong(set, index, stretch.long_recipe ? size.long_recipe() : "", point);
    if (!instance) return;
    const double cost = set.Cost(point, *instance);
    if (cost > most) continue;
    if (huge && (!size.cheap() || cost > kMostCheapCost)) instance->set_flags(kAssayOnRequest);
    AddLong(set, index, point, std::move(*instance));
    return;
  }
}

// Adds the point's case, unless the op rejects it or it costs more than `most`. Returns false only
// for the cost, since a smaller point may then do.
bool TryLong(CaseSet& set, int index, Point point, double most, const std::string& recipe = "") {
  std::optional<proto::Case> instance = ResolveLong(set, index, recipe, point);
  if (!instance) return true;
  if (set.Cost(point, *instance) > most) return false;
  AddLong(set, index, point, std::move(*instance));
  return true;
}

// If the case costs too much, each narrow size in turn is 1.
void AddCrowded(CaseSet& set, int index, const Point& point, const std::string& recipe = "") {
  const proto::Space& space = set.space();
  const double most = space.assumed() ? kMostAssumedLongCost : kMostLongCost;
  if (TryLong(set, index, point, most, recipe)) return;
  for (int i = 0; i < space.sizes_size(); ++i) {
    Point thinner = point;
    thinner.sizes[i] = Snap(space.sizes(i), 1);
    if (i != index && !IsWide(space.sizes(i))) TryLong(set, index, thinner, most, recipe);
  }
}

// The size `index` has `length`, each batch has `rows`, and all else is as small as it can be.
Point FewLongRows(const proto::Space& space, int index, int64_t rows, int64_t length) {
  Point point = PlainPoint(space);
  for (int i = 0; i < space.sizes_size(); ++i)
    point.sizes[i] = Snap(space.sizes(i), space.sizes(i).batch() ? rows : 1);
  point.sizes[index] = Snap(space.sizes(index), length);
  return point;
}

// A kernel's path for long rows has to cope with hard values too.
void AddLongWithEachRecipe(CaseSet& set, int index) {
  const Point point = FewLongRows(set.space(), index, 3, 73739);
  for (const std::string& recipe : set.space().choices().rbegin()->levels()) {
    const std::optional<proto::Case> instance = set.Resolve(point, recipe);
    if (!recipe.empty() && instance && !set.MayBeWeak(*instance))
      TryLong(set, index, point, kMostAssumedLongCost, recipe);
  }
}

// A kernel may split a long sum only where its other sizes are those that it was tuned for.
void AddLongAtUsualSizes(CaseSet& set, int index) {
  const proto::Space& space = set.space();
  Point point = PlainPoint(space);
  for (int i = 0; i < space.sizes_size(); ++i) {
    if (!IsWide(space.sizes(i))) point.sizes[i] = Snap(space.sizes(i), 1);
  }
  point.sizes[index] = Snap(space.sizes(index), 4099);
  AddEachOption(set, point);
  point.sizes[index] = Snap(space.sizes(index), 33797);
  TryLong(set, index, point, kMostMillionCost, space.sizes(index).long_recipe());
}

// Whether real models have the size in the hundreds, as they do an image's height.
bool MayHaveManyTiles(const proto::Space& space, const proto::Size& size) {
  const bool like_wide = std::ranges::any_of(space.sizes(), [&](const proto::Size& other) {
    return IsWide(other) && other.like() == size.name();
  });
  return size.only().empty() && size.same_as().empty() &&
         (IsWide(size) || like_wide || (size.batch() && size.cheap()) || space.sizes_size() <= 3);
}

void AddLongPair(CaseSet& set, int longer, int shorter) {
  const proto::Space& space = set.space();
  Point point = PlainPoint(space);
  if (longer > shorter) TurnOptionsOn(space, point);
  if (!BringIn(space, longer, point) || !BringIn(space, shorter, point)) return;
  for (int i = 0; i < space.sizes_size(); ++i) {
    const proto::Size& size = space.sizes(i);
    point.sizes[i] = Snap(size, IsWide(size) ? 2 : std::clamp<int64_t>(size.usual(0), 2, 4));
  }
  // A kernel that takes only whole tiles has no tiny sizes to make up for the two.
  const double most =
      space.assumed() ? kMostAssumedLongCost : std::max(kMostPairCost, 32 * set.LeastCost());
  constexpr std::array<std::array<int64_t, 2>, 4> kLengths = {
      {{1163, 1091}, {1163, 291}, {547, 147}, {291, 147}}};
  for (const auto [length, other] : kLengths) {
    point.sizes[longer] = Snap(space.sizes(longer), length);
    point.sizes[shorter] = Snap(space.sizes(shorter), other);
    if (TryLong(set, longer, point, most)) return;
  }
}

}  // namespace

void AddLongCases(CaseSet& set) {
  for (int i = 0; i < set.space().sizes_size(); ++i) {
    for (const Stretch& stretch : kStretches) AddLongCase(set, i, stretch);
  }
}

void AddCrowdedLongCases(CaseSet& set) {
  const proto::Space& space = set.space();
  for (int index = 0; index < space.sizes_size(); ++index) {
    const proto::Size& size = space.sizes(index);
    const bool last = space.assumed() && index + 1 == space.sizes_size();
    if ((size.long_recipe().empty() && !last) || !IsWide(size) || !size.only().empty()) continue;
    for (const bool options : {false, true}) {
      Point point = PlainPoint(space);
      if (options) TurnOptionsOn(space, point);
      for (int i = 0; i < space.sizes_size(); ++i) {
        const proto::Size& other = space.sizes(i);
        const int64_t narrow = other.times().empty() || options ? 2 : 8;
        point.sizes[i] = Snap(other, IsWide(other) && other.times().empty() ? 16 : narrow);
      }
      point.sizes[index] = Snap(size, options ? 9219 : 8320);
      AddCrowded(set, index, point);
      // A split sum then ends in a part of one term, whose loss the recipe shows.
      point.sizes[index] = Snap(size, 2049);
      AddCrowded(set, index, point, size.long_recipe());
    }
    AddLongWithEachRecipe(set, index);
    if (!space.assumed()) AddLongAtUsualSizes(set, index);
    // A scan or a reduction gains a level at about a million. Among so many values, the search for
    // the ties that an integer output may break would take minutes.
    if (std::ranges::any_of(set.op().description.operands(), [](const proto::Operand& operand) {
          return operand.output() && !operand.dtype().empty() &&
                 !GetDType(operand.dtype()).floating();
        }))
      continue;
    const Point point = FewLongRows(space, index, 2, (1 << 20) + 4099);
    if (space.assumed() || size.cheap()) {
      TryLong(set, index, point, kMostMillionCost,
              point.sizes[index] > 1 << 20 ? size.long_recipe() : "");
    }
  }
}

void AddLongPairs(CaseSet& set) {
  const proto::Space& space = set.space();
  for (int longer = 0; longer < space.sizes_size(); ++longer) {
    for (int shorter = 0; shorter < space.sizes_size(); ++shorter) {
      if (longer != shorter && MayHaveManyTiles(space, space.sizes(longer)) &&
          MayHaveManyTiles(space, space.sizes(shorter)))
        AddLongPair(set, longer, shorter);
    }
  }
}

}  // namespace assay
