#include "runner/base/space/narrow.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

namespace assay {
namespace {

constexpr int kRandomAnchors = 400;

// Common tiles, head sizes, models' widths and limits, and a few sizes that are none of those.
constexpr std::array kLadder = {
    1,    2,    3,    4,    5,    7,    8,    12,   16,    17,    24,    32,    40,
    48,   63,   64,   65,   72,   80,   96,   112,  128,   129,   160,   192,   256,
    320,  384,  512,  640,  768,  896,  1024, 1025, 1280,  1536,  2048,  2304,  2560,
    2880, 3072, 3584, 4096, 5120, 6144, 7168, 8192, 11008, 12288, 14336, 16384, 65536};

// Points that a picky kernel is likely to take, the plainest first.
std::vector<Point> Anchors(const proto::Space& space) {
  std::vector<Point> anchors;
  const auto aligned = [&](int64_t tile) {
    Point point = PlainPoint(space);
    for (int i = 0; i < space.sizes_size(); ++i) {
      if (IsWide(space.sizes(i))) point.sizes[i] = Snap(space.sizes(i), tile);
    }
    return point;
  };
  for (const int64_t tile : {64, 128, 256, 16}) {
    anchors.push_back(aligned(tile));
    for (int i = 0; i + 1 < space.choices_size(); ++i) {
      for (int level = 1; level < space.choices(i).levels_size(); ++level)
        anchors.emplace_back(aligned(tile)).levels[i] = level;
    }
  }
  Dice dice(0);
  for (int count = 0; count < kRandomAnchors; ++count) {
    const int64_t tile = dice.OneOf({8, 16, 32, 64, 64, 128, 128, 128, 256, 1024, 4096});
    Point& point = anchors.emplace_back(PlainPoint(space));
    for (int i = 0; i < space.sizes_size(); ++i) {
      const proto::Size& size = space.sizes(i);
      const int64_t usual = size.usual(dice.Index(size.usual_size()));
      const bool tiled = tile <= size.most() && dice.Percent(IsWide(size) ? 75 : 30);
      point.sizes[i] = Snap(size, tiled ? tile : dice.OneOf({1, usual, usual}));
    }
    for (int i = 1; i + 1 < space.choices_size(); ++i) {
      if (dice.Percent(50)) point.levels[i] = dice.Index(space.choices(i).levels_size());
    }
  }
  return anchors;
}

class Narrower {
 public:
  Narrower(const proto::Space& space, const Acceptance& accepts, Point anchor)
      : space_(space), accepts_(accepts), anchor_(std::move(anchor)), narrowed_(space) {}

  proto::Space Learn() {
    // A kernel cannot see the recipe, which is the last choice.
    for (int i = 0; i + 1 < space_.choices_size(); ++i) LearnChoice(i);
    for (int i = 0; i < space_.sizes_size(); ++i) LearnSize({i});
    for (int later = 0; later < space_.sizes_size(); ++later) {
      for (int earlier = 0; earlier < later; ++earlier) LearnTie(earlier, later);
    }
    return std::move(narrowed_);
  }

 private:
  // The anchor's level comes first, as the one that is known to go with all the others.
  void LearnChoice(int index) {
    const proto::Choice& choice = space_.choices(index);
    proto::Choice& kept = *narrowed_.mutable_choices(index);
    kept.clear_levels();
    kept.add_levels(choice.levels(anchor_.levels[index]));
    for (int level = 0; level < choice.levels_size(); ++level) {
      Point point = anchor_;
      point.levels[index] = level;
      if (level == anchor_.levels[index] || !accepts_(point).value_or(true)) continue;
      kept.add_levels(choice.levels(level));
      variations_.push_back(std::move(point));
    }
  }

  // Varies the sizes together, and narrows the first.
  void LearnSize(std::initializer_list<int> indices) {
    const int index = *indices.begin();
    const auto uses = [&](const Point& each) { return Uses(space_, each, index); };
    const auto variation = std::ranges::find_if(variations_, uses);
    if (!uses(anchor_) && variation == variations_.end()) return;
    Point point = uses(anchor_) ? anchor_ : *variation;
    const auto accepts = [&](int64_t value) {
      for (const int each : indices) point.sizes[each] = value;
      return accepts_(point);
    };
    proto::Size& size = *narrowed_.mutable_sizes(index) = space_.sizes(index);
    std::set<int64_t> taken = {point.sizes[index]};
    std::set<int64_t> refused;
    for (const int64_t value : kLadder) {
      if (value != Snap(size, value)) continue;
      if (const std::optional<bool> answer = accepts(value))
        (*answer ? taken : refused).insert(value);
    }
    if (refused.empty()) return;

    const int64_t step = std::accumulate(taken.begin(), taken.end(), int64_t{0},
                                         [](int64_t a, int64_t b) { return std::gcd(a, b); });
    std::erase_if(refused,
                  [&](int64_t value) { return value % step != 0 || value < *taken.begin(); });
    int64_t highest = *taken.rbegin();
    if (!refused.empty() && (*refused.begin() < highest || taken.size() == 1)) {
      size.mutable_only()->Assign(taken.begin(), taken.end());
      size.set_most(std::clamp(size.most(), *taken.begin(), highest));
      size.set_least(*taken.begin());
      return size.set_longest(highest);
    }
    size.set_step(step);
    size.set_least(*taken.begin());
    size.set_most(std::max(size.most(), 4 * size.least()));
    if (refused.empty()) return;
    // The largest size that is taken often has a fault of its own.
    for (int64_t above = *refused.begin(); above - highest > step;) {
      const int64_t middle = (highest + above) / 2 / step * step;
      (accepts(middle).value_or(false) ? highest : above) = middle;
    }
    size.set_longest(highest);
    size.set_most(std::min(size.most(), highest));
    size.add_usual(highest);
  }

  void LearnTie(int earlier, int later) {
    const auto pinned = [&](int index) {
      return narrowed_.sizes(index).only_size() == 1 && narrowed_.sizes(index).same_as().empty();
    };
    if (!pinned(earlier) || !pinned(later) || anchor_.sizes[earlier] != anchor_.sizes[later])
      return;
    LearnSize({earlier, later});
    if (!pinned(earlier)) narrowed_.mutable_sizes(later)->set_same_as(space_.sizes(earlier).name());
  }

  const proto::Space& space_;
  const Acceptance& accepts_;
  Point anchor_;
  std::vector<Point> variations_;  // The anchor with one other level that is accepted.
  proto::Space narrowed_;
};

}  // namespace

std::optional<proto::Space> Narrow(const proto::Space& space, const Acceptance& accepts,
                                   const std::vector<Point>& more) {
  std::vector<Point> anchors = Anchors(space);
  anchors.insert(anchors.end(), more.begin(), more.end());
  for (Point& anchor : anchors) {
    if (accepts(anchor).value_or(false)) return Narrower(space, accepts, std::move(anchor)).Learn();
  }
  return std::nullopt;
}

}  // namespace assay
