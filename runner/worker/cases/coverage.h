// What a set of cases has covered of a space. Each choice is a feature, and each size is three: its
// octave, its band, which is a few octaves, and its form, such as one more than a tile. A level is
// one value of one feature.
#ifndef ASSAY_RUNNER_WORKER_CASES_COVERAGE_H_
#define ASSAY_RUNNER_WORKER_CASES_COVERAGE_H_

#include <array>
#include <vector>

#include "runner/base/space/space.h"

namespace assay {

struct Level {
  enum Kind { kChoice, kOctave, kBand, kForm };

  Kind kind;
  int index;  // Of the choice or the size.
  int value;
};

// Two levels that some case should have together.
using Goal = std::array<int, 2>;

class Coverage {
 public:
  // Borrows `space`.
  explicit Coverage(const proto::Space& space);

  // Every pair of levels. An octave is paired only with its own size's form.
  std::vector<Goal> Goals() const;
  bool Covers(Goal goal) const { return pairs_[goal[0] * levels_.size() + goal[1]]; }
  const Level& level(int number) const { return levels_[number]; }

  // A random point. It has the levels of `goal` if a draw can give them.
  Point Draw(Dice& dice, const Goal* goal = nullptr) const;
  // A value of the size that is about half of `value`, and has its form where that can be.
  int64_t Halved(Dice& dice, int size, int64_t value) const;

  // The numbers of a point's levels, in rising order.
  std::vector<int> LevelsOf(const Point& point) const;
  int NewPairs(const std::vector<int>& levels) const;
  int NewTriples(const std::vector<int>& levels) const;
  void Add(const std::vector<int>& levels);

 private:
  bool Pairs(int a, int b) const;
  template <class Visit>
  void ForEachTriple(const std::vector<int>& levels, const Visit& visit) const;

  const proto::Space& space_;
  std::vector<Level> levels_;
  std::vector<int> first_of_choice_;
  std::vector<std::array<int, 3>> first_of_size_;  // Of its octaves, bands and forms.
  std::vector<bool> pairs_;
  std::vector<bool> triples_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_CASES_COVERAGE_H_
