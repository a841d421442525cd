#include "runner/worker/cases/coverage.h"

#include <algorithm>
#include <bit>

#include "runner/base/problem.h"

namespace assay {
namespace {

enum Form { kPowerOfTwo, kOverTile, kUnderTile, kTiles, kVectors, kEven, kOdd, kForms };

constexpr int64_t kTile = 32;
// Triples are hashed into a table of this size.
constexpr size_t kTripleSlots = size_t{1} << 22U;

// Features count a size in its steps, so that multiples of 128 vary as plain numbers do.
int64_t MostSteps(const proto::Size& size) { return size.most() / size.step(); }

// Octave n holds the numbers above 2^(n - 1), up to 2^n.
int OctaveOf(int64_t steps) {
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(steps - 1)));
}

bool HasForms(const proto::Size& size) { return MostSteps(size) > kTile && size.only().empty(); }

// Each value of a list is a band by itself, since a kernel has code of its own for each.
int BandOf(const proto::Size& size, int64_t steps) {
  const auto& only = size.only();
  if (!only.empty()) {
    const auto above = std::ranges::upper_bound(only, steps * size.step()) - only.begin();
    return std::max(static_cast<int>(above) - 1, 0);
  }
  return HasForms(size) ? (OctaveOf(steps) + 1) / 2 : OctaveOf(steps);
}

int FormOf(int64_t steps) {
  const auto is_power = [](int64_t n) { return std::has_single_bit(static_cast<uint64_t>(n)); };
  if (is_power(steps)) return kPowerOfTwo;
  if (steps % 2 == 0) return steps % kTile == 0 ? kTiles : (steps % 8 == 0 ? kVectors : kEven);
  if (steps % kTile == 1 || is_power(steps - 1)) return kOverTile;
  return steps % kTile == kTile - 1 || is_power(steps + 1) ? kUnderTile : kOdd;
}

// Has the form, unless the octave holds no such number.
int64_t DrawSize(Dice& dice, const proto::Size& size, int octave, int form) {
  constexpr int kTries = 12;
  const int64_t low = (int64_t{1} << octave) / 2 + 1;
  const int64_t high = std::max(std::min(int64_t{1} << octave, MostSteps(size)), low);
  int64_t steps = high;
  for (int i = 0; i < kTries && form != kPowerOfTwo; ++i) {
    const int64_t any = low + dice.Below(high - low + 1);
    const int64_t tile = std::min(kTile << dice.Index(std::max(octave - 5, 1)), high);
    const int64_t tiles = dice.Percent(30) ? low - 1 : any / tile * tile;
    const std::array<int64_t, kForms> forms = {high,        tiles + 1,   tiles + tile - 1, tiles,
                                               any / 8 * 8, any / 2 * 2, any / 2 * 2 + 1};
    steps = HasForms(size) && forms[form] >= low && forms[form] <= high ? forms[form] : any;
    if (!HasForms(size) || FormOf(steps) == form) break;
  }
  return Snap(size, steps * size.step());
}

// What a goal asks of one size. Each is -1 if it asks nothing.
struct Wish {
  int octave = -1;
  int band = -1;
  int form = -1;
};

int64_t DrawWished(Dice& dice, const proto::Size& size, Wish wish) {
  if (wish.band >= 0 && !size.only().empty()) return size.only(wish.band);
  const int top = OctaveOf(MostSteps(size));
  if (wish.band >= 0)
    wish.octave = HasForms(size) ? std::clamp(2 * wish.band - dice.Index(2), 0, top) : wish.band;
  if (wish.octave < 0) {
    // Small sizes are cheap, and so come more often.
    wish.octave = dice.Index(top + 1);
    if (wish.octave > 8 || !IsWide(size)) wish.octave = std::min(wish.octave, dice.Index(top + 1));
    if (wish.form >= 0) wish.octave = std::max(wish.octave, std::min(top, 4 + dice.Index(4)));
  }
  return DrawSize(dice, size, wish.octave, wish.form >= 0 ? wish.form : dice.Index(kForms));
}

}  // namespace

Coverage::Coverage(const proto::Space& space) : space_(space), triples_(kTripleSlots) {
  const auto add = [&](Level::Kind kind, int index, int count) {
    const auto first = static_cast<int>(levels_.size());
    for (int value = 0; value < count; ++value) levels_.push_back({kind, index, value});
    return first;
  };
  for (int i = 0; i < space.choices_size(); ++i)
    first_of_choice_.push_back(add(Level::kChoice, i, space.choices(i).levels_size()));
  for (int i = 0; i < space.sizes_size(); ++i) {
    const proto::Size& size = space.sizes(i);
    const int top = OctaveOf(MostSteps(size));
    first_of_size_.push_back({add(Level::kOctave, i, HasForms(size) ? top + 1 : 0),
                              add(Level::kBand, i, BandOf(size, MostSteps(size)) + 1),
                              add(Level::kForm, i, HasForms(size) ? kForms : 0)});
  }
  pairs_.resize(levels_.size() * levels_.size());
}

bool Coverage::Pairs(int a, int b) const {
  const Level& first = levels_[a];
  const Level& second = levels_[b];
  if (first.kind == Level::kOctave)
    return second.kind == Level::kForm && first.index == second.index;
  return second.kind != Level::kOctave &&
         (first.kind != second.kind || first.index != second.index);
}

std::vector<Goal> Coverage::Goals() const {
  std::vector<Goal> goals;
  for (int a = 0; a < std::ssize(levels_); ++a) {
    for (int b = a + 1; b < std::ssize(levels_); ++b) {
      if (Pairs(a, b)) goals.push_back({a, b});
    }
  }
  return goals;
}

Point Coverage::Draw(Dice& dice, const Goal* goal) const {
  Point point;
  for (const proto::Choice& choice : space_.choices())
    point.levels.push_back(dice.Percent(25) ? 0 : dice.Index(choice.levels_size()));
  std::vector<Wish> wishes(space_.sizes_size());
  for (size_t i = 0; goal != nullptr && i < goal->size(); ++i) {
    const auto [kind, index, value] = levels_[(*goal)[i]];
    if (kind == Level::kChoice) point.levels[index] = value;
    if (kind == Level::kOctave) wishes[index].octave = value;
    if (kind == Level::kBand) wishes[index].band = value;
    if (kind == Level::kForm) wishes[index].form = value;
  }
  for (int i = 0; i < space_.sizes_size(); ++i) {
    const proto::Size& size = space_.sizes(i);
    const bool free = std::max({wishes[i].octave, wishes[i].band, wishes[i].form}) < 0;
    // Any two sizes are equal now and then.
    const int like = size.like().empty() ? i - 1 : IndexOf(space_.sizes(), size.like());
    if (free && like >= 0 && dice.Percent(size.like().empty() ? 5 : 45)) {
      point.sizes.push_back(Snap(size, std::min(point.sizes[like], size.most())));
    } else if (free && dice.Percent(40)) {
      point.sizes.push_back(Snap(size, size.usual(dice.Index(size.usual_size()))));
    } else {
      point.sizes.push_back(DrawWished(dice, size, wishes[i]));
    }
  }
  return point;
}

int64_t Coverage::Halved(Dice& dice, int size, int64_t value) const {
  const proto::Size& of = space_.sizes(size);
  if (!of.only().empty()) {
    const auto at = std::ranges::lower_bound(of.only(), value);
    return at == of.only().begin() ? value : at[-1];
  }
  const int64_t steps = value / of.step();
  return DrawSize(dice, of, std::max(OctaveOf(std::min(steps, MostSteps(of))) - 1, 0),
                  FormOf(steps));
}

std::vector<int> Coverage::LevelsOf(const Point& point) const {
  std::vector<int> levels;
  levels.reserve(point.levels.size() + 3 * point.sizes.size());
  for (size_t i = 0; i < point.levels.size(); ++i)
    levels.push_back(first_of_choice_[i] + point.levels[i]);
  for (int i = 0; i < space_.sizes_size(); ++i) {
    if (!Uses(space_, point, i)) continue;
    const proto::Size& size = space_.sizes(i);
    const int64_t steps = std::min(point.sizes[i] / size.step(), MostSteps(size));
    const auto [octaves, bands, forms] = first_of_size_[i];
    if (HasForms(size)) levels.push_back(octaves + OctaveOf(steps));
    levels.push_back(bands + BandOf(size, steps));
    if (HasForms(size)) levels.push_back(forms + FormOf(steps));
  }
  return levels;
}

template <class Visit>
void Coverage::ForEachTriple(const std::vector<int>& levels, const Visit& visit) const {
  std::vector<size_t> coarse;
  for (const int number : levels) {
    if (levels_[number].kind != Level::kOctave) coarse.push_back(number);
  }
  const size_t count = levels_.size();
  for (auto a = coarse.begin(); a != coarse.end(); ++a) {
    for (auto b = a + 1; b != coarse.end(); ++b) {
      for (auto c = b + 1; c != coarse.end(); ++c)
        visit(((*a * count + *b) * count + *c) % kTripleSlots);
    }
  }
}

int Coverage::NewPairs(const std::vector<int>& levels) const {
  int count = 0;
  for (auto a = levels.begin(); a != levels.end(); ++a) {
    for (auto b = a + 1; b != levels.end(); ++b)
      count += !Covers({*a, *b}) && Pairs(*a, *b) ? 1 : 0;
  }
  return count;
}

int Coverage::NewTriples(const std::vector<int>& levels) const {
  int count = 0;
  ForEachTriple(levels, [&](size_t slot) { count += triples_[slot] ? 0 : 1; });
  return count;
}

void Coverage::Add(const std::vector<int>& levels) {
  for (const int a : levels) {
    for (const int b : levels) pairs_[a * levels_.size() + b] = true;
  }
  ForEachTriple(levels, [&](size_t slot) { triples_[slot] = true; });
}

}  // namespace assay
