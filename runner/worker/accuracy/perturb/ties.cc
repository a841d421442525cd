#include "runner/worker/accuracy/perturb/ties.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

namespace assay {
namespace {

// Each round moves the inputs one way and then the opposite way, so a tie of two shows at once.
constexpr int kMostRounds = 32;
// The search ends after this many rounds in a row that explain nothing, unless all that is left
// are integers that do move.
constexpr int kMostIdleRounds = 8;
// Two rounds explain most of a right kernel's misses. So among this many, the search also ends when
// two rounds explain fewer than one in eight.
constexpr size_t kManyMisses = 16;
// An integer that takes more values than this has ties too many to list.
constexpr size_t kMostListed = 3;

enum class Trial {
  kFine,    // Inputs move by the errors of f32 arithmetic, and by what the traits add.
  kCoarse,  // They move by two roundings of their 16-bit type.
  kZeros,   // Zeros alone move, all to one side.
};

// What the trials have made of one element that missed its limit.
struct Range {
  explicit Range(const Miss& of)
      : miss(of), low(of.expected), high(of.expected), listed{of.expected} {}

  void Add(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
    if (count > kMostListed || Lists(value)) return;
    if (count < kMostListed) listed[count] = value;
    ++count;
  }
  bool Lists(double value) const {
    return std::ranges::any_of(std::span(listed).first(std::min(count, kMostListed)),
                               [&](double each) { return std::abs(each - value) <= 0.5; });
  }
  bool Moved() const { return low < high; }
  double Reach() const { return std::max(miss.expected - low, high - miss.expected); }

  Miss miss;
  double low;
  double high;
  std::array<double, kMostListed> listed;
  size_t count = 1;
  // The first value with zeros moved down, and with zeros moved up.
  std::array<double, 2> beside_zero = {NAN, NAN};
  double limit = 0;  // One that admits the kernel's value, once it is explained.
};

// The values of a row, if most of them have jumped. Arithmetic in f32 then says nothing about it,
// as for a softmax of logits in the billions.
struct LostRow {
  void Find(const Answer& answer, const Doubles& moved, int64_t index) {
    if (index / answer.width == row) return;
    *this = {index / answer.width};
    int64_t jumped = 0;
    for (int64_t i = row * answer.width; i < (row + 1) * answer.width; ++i) {
      const double value = answer.values[i];
      jumped +=
          2 * std::abs(moved[i] - value) > std::max(std::abs(value), std::abs(moved[i])) ? 1 : 0;
      low = std::min(low, moved[i]);
      high = std::max(high, moved[i]);
    }
    lost = 2 * jumped > answer.width && std::isfinite(high - low);
  }

  int64_t row = -1;
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  bool lost = false;
};

// Whether half of a row of codes has moved by one. Their shared zero point is then at a rounding
// boundary, so a code that stayed put may be at one too, and have rounded the other way.
struct ShiftedRow {
  void Find(const Answer& answer, const Doubles& moved, int64_t index) {
    if (index / answer.width == row) return;
    row = index / answer.width;
    int64_t up = 0;
    int64_t down = 0;
    for (int64_t i = row * answer.width; i < (row + 1) * answer.width; ++i) {
      up += moved[i] == answer.values[i] + 1 ? 1 : 0;
      down += moved[i] == answer.values[i] - 1 ? 1 : 0;
    }
    shifted = 2 * std::max(up, down) >= answer.width && std::max(up, down) > 1;
  }

  int64_t row = -1;
  bool shifted = false;
};

class TieSearch {
 public:
  TieSearch(const InputPerturber& perturber, const DerivedLimits& limits, size_t output,
            std::span<const Miss> misses)
      : perturber_(perturber),
        limits_(limits),
        answer_(limits.answer()),
        output_(output),
        floating_(answer_.operand.dtype->floating()),
        open_(misses.begin(), misses.end()),
        fine_((16 + 2 * std::sqrt(static_cast<double>(answer_.terms))) * 0x1p-24 *
                  limits.narrowing() +
              limits.loose_step()),
        drift_(floating_ ? static_cast<double>(answer_.terms) * 0x1p-24 * limits.narrowing() : 0),
        coarse_(std::ldexp(2, -StagingType(perturber.packing()).precision)) {
    const bool narrow_output = !floating_ || answer_.operand.dtype->abi.bits <= 16;
    if (narrow_output && perturber.HasNarrowInput() && coarse_ > fine_)
      trials_.push_back(Trial::kCoarse);
    if (perturber.AnyInput([](double value) { return value == 0; }))
      trials_.push_back(Trial::kZeros);
  }

  void Run(Leeway& leeway) {
    size_t two_rounds_ago = open_.size();
    for (int round = 0, idle = 0; round < kMostRounds && !open_.empty(); ++round) {
      const size_t before = open_.size();
      for (const Trial trial : trials_) {
        for (const double sign : {1.0, -1.0}) {
          if (!open_.empty()) Try(trial, round, sign);
          std::erase_if(open_, [&](const Range& range) {
            if (range.limit > 0) leeway.widened[range.miss.index] = range.limit;
            return range.limit > 0;
          });
        }
      }
      idle = open_.size() < before ? 0 : idle + 1;
      const bool moving = !floating_ && std::ranges::all_of(open_, &Range::Moved);
      // Rounds 1 and 2 are not random, and need not explain anything.
      const bool slow = (round == 1 || round > 3) && !moving && open_.size() >= kManyMisses &&
                        8 * open_.size() > 7 * two_rounds_ago;
      if (slow || (idle >= kMostIdleRounds && !moving)) return;
      two_rounds_ago = before;
    }
  }

 private:
  // Round 1 favours later elements, or earlier ones, which is how most kernels break ties. Round 2
  // moves all alike, past any threshold that they lie on. The others are random.
  double Share(const InputElement& x, int round, Trial trial) const {
    const auto elements = static_cast<double>(perturber_.packing().operands()[x.operand].elements);
    if (round == 1) return static_cast<double>(x.index + 1) / elements;
    if (round == 2) return 1;
    return trial == Trial::kZeros ? ToUniform(x.own) : ToSigned(x.own) + ToSigned(x.shared) / 2;
  }

  bool IsInRun(const InputElement& x) const {
    const Doubles& input = perturber_.inputs()[x.operand];
    return x.index > 1 && input[x.index - 1] == x.value && input[x.index - 2] == x.value;
  }

  void Try(Trial trial, int round, double sign) {
    const double usual = trial == Trial::kCoarse ? coarse_ : fine_;
    const auto moved =
        perturber_.Run(3 * round + static_cast<int>(trial), [&](const InputElement& x) {
          const double share = Share(x, round, trial);
          if (trial == Trial::kZeros) return x.value == 0 ? sign * share * 0x1p-40 : x.value;
          const double step = sign * (IsInRun(x) ? std::max(usual, drift_) : usual);
          return x.value + step * share * std::abs(FiniteOrZero(x.value));
        });
    if (moved.empty()) return;
    const Doubles& values = moved[output_].values;
    LostRow row;
    ShiftedRow codes;
    for (Range& range : open_) {
      const double value = values[range.miss.index];
      if (!std::isfinite(value + range.miss.expected + range.miss.got)) {
        if (trial == Trial::kFine) AddUndefined(value, range);
        continue;
      }
      Add(trial, sign, value, range);
      if (floating_ && trial == Trial::kFine) row.Find(answer_, values, range.miss.index);
      if (row.lost) {
        range.Add(row.low);
        range.Add(row.high);
      }
      if (!floating_ && trial == Trial::kFine && value == range.miss.expected) {
        codes.Find(answer_, values, range.miss.index);
        if (codes.shifted && std::abs(range.miss.got - value) == 1) range.Add(range.miss.got);
      }
      Settle(range);
    }
  }

  // At the edge of the op's domain, as at 0/0, a rounding decides whether there is a value at all.
  static void AddUndefined(double value, Range& range) {
    const bool finite = std::isfinite(value);
    if (finite != std::isfinite(range.miss.expected) && finite == std::isfinite(range.miss.got))
      range.limit = HUGE_VAL;
  }

  void Add(Trial trial, double sign, double value, Range& range) const {
    if (trial == Trial::kZeros) {
      // Zeros that tie with each other give varying answers. A test such as x > 0 gives one answer
      // for each side, and is exact.
      double& first = range.beside_zero[sign > 0 ? 1 : 0];
      if (std::isnan(first)) first = value;
      if (std::abs(value - first) <= range.miss.limit) return;
      range.Add(first);
    }
    // A rounding to 16 bits may change a code by one. It must not reorder the inputs themselves.
    if (trial == Trial::kCoarse && !floating_ && std::abs(value - range.miss.expected) > 1) return;
    range.Add(value);
  }

  void Settle(Range& range) const {
    const double got = range.miss.got;
    double slack = 0.5;
    if (floating_) {
      slack = limits_.Around(range.miss.index, got < range.low ? range.low : range.high);
      if (!range.Moved()) return;
    } else if (range.count > kMostListed) {
      slack += range.high - range.low;
    } else if (!range.Lists(got)) {
      return;
    }
    if (got >= range.low - slack && got <= range.high + slack) range.limit = range.Reach() + slack;
  }

  const InputPerturber& perturber_;
  const DerivedLimits& limits_;
  const Answer& answer_;
  size_t output_;
  bool floating_;
  std::vector<Range> open_;  // The misses that are not yet explained.
  double fine_;
  double drift_;  // The errors of summing a run of equal inputs all go one way.
  double coarse_;
  std::vector<Trial> trials_ = {Trial::kFine};
};

}  // namespace

void ExcuseTies(const InputPerturber& perturber, const DerivedLimits& limits, size_t output,
                std::span<const Miss> misses, Leeway& leeway) {
  TieSearch(perturber, limits, output, misses).Run(leeway);
}

}  // namespace assay
