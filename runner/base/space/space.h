// An op's space is a list of sizes and a list of choices. A point gives each a value, and is
// written out as the name of a case, so the op's own code is what checks it.
#ifndef ASSAY_RUNNER_BASE_SPACE_SPACE_H_
#define ASSAY_RUNNER_BASE_SPACE_SPACE_H_

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "runner/base/random.h"
#include "runner/proto/catalogue.pb.h"

namespace assay {

struct Point {
  std::vector<int64_t> sizes;
  std::vector<int> levels;  // One for each choice.
};

// Every size at its first usual value, and every choice at its first level.
Point PlainPoint(const proto::Space& space);

// Gives each option its first level that says anything, and the shape any further dimension that
// leads it.
void TurnOptionsOn(const proto::Space& space, Point& point);

// The nearest value that `size` may take.
int64_t Snap(const proto::Size& size, int64_t value);

// Whether real kernels work on the size in tiles, as they do on a width and not on the heads.
inline bool IsWide(const proto::Size& size) { return size.usual(0) >= 16; }

// Whether the size appears in `text`, or in any level of the point.
bool Mentions(const std::string& text, const proto::Size& size);
bool Uses(const proto::Space& space, const Point& point, int size);

// As ParseCase reads it.
std::string PointText(const proto::Space& space, const Point& point);

// A name for each dimension of a shape that has `rank` of them.
std::vector<std::string> SizeNames(const proto::Space& space, int rank);

// Roughly in proportion to the time that a plain kernel and the reference take, in elements.
double CostOf(const proto::Case& instance);

// Random numbers in sequence. Only integer arithmetic uses them, so that every machine draws the
// same cases.
class Dice {
 public:
  explicit Dice(uint64_t key) : random_(key) {}

  int64_t Below(int64_t bound) {
    if (counter_ % ahead_.size() == 0) random_.Fill(counter_, ahead_);
    return static_cast<int64_t>(ahead_[counter_++ % ahead_.size()] % static_cast<uint64_t>(bound));
  }
  int Index(int count) { return static_cast<int>(Below(count)); }
  bool Percent(int chance) { return Below(100) < chance; }
  int64_t OneOf(std::initializer_list<int64_t> values) {
    return values.begin()[Below(static_cast<int64_t>(values.size()))];
  }

 private:
  Random random_;
  uint64_t counter_ = 0;
  std::array<uint64_t, 32> ahead_ = {};
};

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_SPACE_SPACE_H_
