#include "runner/worker/accuracy/perturb/estimate.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace assay {
namespace {

// For the first estimate, inputs move by about this fraction of themselves, in this many trials.
constexpr double kFirstStep = 0x1p-30;
constexpr int kFirstTrials = 4;
// It counts an element's movement up to this many times its size, and for staged values up to this
// many. So a tie loosens nothing, and an ill-conditioned case still shows that a kernel is right.
constexpr double kMostMovement = 64;
constexpr double kMostStagedMovement = 4;

// The second estimate takes three steps along each of this many directions. The steps are
// irregular, so that the reference's roundings at them are independent.
constexpr int kDirections = 6;
constexpr double kSecondStep = 0x1p-24;
constexpr std::array kSteps = {1.0, 1.713, 2.897};
// A reading of noise that is this many times any value in sight is a jump or a kink.
constexpr double kMostNoise = 1024;
constexpr double kMostPooledNoise = 3;
// In 1 - tanh(9), so small a step changes nothing. Where an output has values that small, this many
// more directions take a longer one. Below kLeastSeen not even those see the cancellation.
constexpr int kLongDirections = 3;
constexpr double kLongStep = 0x1p-16;
constexpr double kLeastSeen = 0x1p-39;

// An element this many times smaller than is usual may be a difference of terms that are as many
// times larger, in a kernel's formula though not in the reference's.
constexpr double kLargerTerms = 8;

// A row of this many elements may be small by chance, by up to this factor. That is tried this many
// times, with changes of the inputs that make any row grow by about kUsualGrowth.
constexpr int64_t kLeastLuckyRow = 16;
constexpr double kMostLuck = 8;
constexpr int kLuckTrials = 4;
constexpr double kUsualGrowth = 1.4;

// To find out whether an output depends on few inputs, one input in kFewInputs is moved, and small
// cases are repeated until enough elements have been seen.
constexpr uint64_t kFewInputs = 64;
constexpr int64_t kLeastMovable = 32;
constexpr int64_t kMostRepeatedInputs = 1 << 16;

// A rounding of f32 that the root of a small epsilon has then divided, as a share of the terms.
constexpr double kResidue = 0x1p-16;

double FiniteSize(double value) { return std::abs(FiniteOrZero(value)); }

bool NeedsTrials(const Answer& answer) {
  return answer.estimated && answer.operand.dtype->floating();
}

// Calls `visit(answer, k, moved)` for each answer that needs trials, unless the trial was refused.
template <class Answers, class Visit>
void ForEachMoved(Answers& answers, const std::vector<Answer>& moved, const Visit& visit) {
  for (size_t k = 0; k < moved.size(); ++k) {
    if (NeedsTrials(answers[k])) visit(answers[k], k, moved[k].values);
  }
}

// The sums that the shapes suggest.
struct SumLengths {
  SumLengths(const Packing& packing, const Answer& answer) {
    for (const Packing::Operand& operand : packing.operands()) {
      if (operand.declared->output() || operand.elements == 0) continue;
      for (const int64_t dim : operand.tensor->dims()) along_axis = std::max(along_axis, dim);
      if (operand.declared->constant() && operand.tensor->dims_size() > 2)
        along_axis = std::max(along_axis, operand.elements / operand.tensor->dims(0));
      whole = std::max(whole, operand.elements / std::max<int64_t>(answer.operand.elements, 1));
    }
    whole = std::max(whole, along_axis);
  }

  int64_t along_axis = 1;  // A dimension, or a weight's slice.
  int64_t whole = 1;       // All the inputs that there are for each output.
};

// A mean of row losses and a mean of squares both reduce all of their input, but only the second is
// one long sum. n like terms show themselves by moving their sum by 1/√n of its size.
int64_t LikelyTerms(const Packing& packing, const Answer& answer, const Doubles& movement) {
  const SumLengths lengths(packing, answer);
  double sizes = 0;
  double moves = 0;
  answer.ForEachElement([&](int64_t i) {
    sizes += FiniteSize(answer.values[i]);
    moves += movement[i];
  });
  const auto whole = static_cast<double>(lengths.whole);
  const double like_terms = moves > 0 ? 16 * std::pow(sizes / moves, 2) : 0;
  const double terms = std::min(whole, std::max(like_terms, 64 * std::sqrt(whole)));
  return std::max(lengths.along_axis, static_cast<int64_t>(terms));
}

// For each answer, whether most elements that move with all inputs stay put when only a few do.
std::vector<bool> FindLocal(const InputPerturber& perturber, const std::vector<Answer>& answers,
                            const std::vector<Doubles>& movement) {
  int64_t inputs = 1;
  for (const Doubles& input : perturber.inputs()) inputs += std::ssize(input.span());
  std::vector<int64_t> movable(answers.size());
  std::vector<int64_t> changed(answers.size());
  bool more = true;
  for (int64_t trial = 1; more; ++trial) {
    const auto moved = perturber.Run(kFirstTrials + trial, [](const InputElement& x) {
      return x.value * (x.own % kFewInputs == 0 ? 1 + kFirstStep * (1 + ToUniform(x.own)) : 1);
    });
    more = false;
    ForEachMoved(answers, moved, [&](const Answer& answer, size_t k, const Doubles& values) {
      answer.ForEachElement([&](int64_t i) {
        movable[k] += movement[k][i] > 0 ? 1 : 0;
        changed[k] += movement[k][i] > 0 && values[i] != answer.values[i] ? 1 : 0;
      });
      more |= movable[k] > 0 && movable[k] < 8 * kLeastMovable;
    });
    more &= trial < kLeastMovable && trial * inputs < kMostRepeatedInputs;
  }
  std::vector<bool> local(answers.size());
  for (size_t k = 0; k < answers.size(); ++k)
    local[k] = movable[k] >= kLeastMovable && 8 * changed[k] < movable[k];
  return local;
}

// What the trials found about one element, per unit of relative change in the inputs.
struct Readings {
  double random;      // Each input moved in its own way.
  double coherent;    // Each input moved as a whole.
  double noise = 0;   // The reference's own rounding error, in units of its roundoff.
  double nearby = 0;  // What another formula's intermediates may add.
  double luck = 1;    // How many times larger its row would usually be.
  double stored = 0;  // What they may add to the movement if they are stored in 16 bits.
};

// The part of `noise` that shows intermediates larger than the element. The rest is the
// accumulator's, which no ordinary kernel narrows.
double Cancelled(const Answer& answer, int64_t index, double random, double noise) {
  const double root = std::sqrt(static_cast<double>(answer.terms));
  return noise - (1 + root) * (FiniteSize(answer.values[index]) + random);
}

// Raises the sizes of `answer` to what `read(index)` calls for.
template <class Read>
void SetSizes(const InputPerturber& perturber, bool first, Answer& answer, const Read& read) {
  // An f32 output gets an f32 limit, whatever the inputs are.
  const bool stages = answer.operand.dtype->abi.bits <= 16;
  const bool stages_inputs = stages && perturber.HasNarrowInput();
  if (stages && first) answer.typical_staged = Doubles(answer.operand.elements, true);
  double total = 0;
  double total_terms = 0;
  double count = 0;
  answer.ForEachElement([&](int64_t i) {
    total += FiniteSize(answer.values[i]);
    if (!first) total_terms += std::max(FiniteSize(answer.values[i]), read(i).random);
    ++count;
  });
  const auto raise = [](double& size, double to) { size = std::max(size, FiniteOrZero(to)); };
  answer.ForEachRow([&](int64_t begin, int64_t end) {
    double row = 0;
    for (int64_t i = begin; i < end; ++i) row += FiniteSize(answer.values[i]);
    row /= static_cast<double>(end - begin);
    // A kernel's formula may cancel where the reference's does not, as log(1 + exp(x)) does. This
    // admits a few roundings of f32 at the usual size, and nothing coarser.
    const double usual = std::max(row, std::min(total / count, 1.0));
    // A row of zeros may cancel by an identity, whose terms are the largest of all.
    const double terms =
        first ? 0
              : std::max(row, std::min(total_terms / count, 1.0)) * (row == 0 ? kLargerTerms : 1);
    for (int64_t i = begin; i < end; ++i) {
      const double size = FiniteSize(answer.values[i]);
      const Readings found = read(i);
      const double most = first ? kMostMovement * (size + usual) : HUGE_VAL;
      const double random = std::min(found.random, most);
      raise(answer.magnitude[i], std::max({size, random, std::min(found.coherent, most)}));
      raise(answer.sensitivity[i], std::max({random, found.noise, found.nearby, usual}));
      raise(answer.sensitivity[i], kLargerTerms * (terms - kLargerTerms * size));
      if (!stages) continue;
      const double cancelled = Cancelled(answer, i, random, found.noise);
      double moves =
          std::max({std::max(found.luck, 1.0) * random, found.coherent / 2, 2 * cancelled});
      if (!stages_inputs) moves = 0;
      if (first) moves = std::min(moves, kMostStagedMovement * std::max(size, row));
      raise(answer.staged[i], 2 * size + 3 * std::max(moves, stages_inputs ? found.stored : 0));
      raise(answer.typical_staged[i], std::hypot(size, moves));
    }
  });
}

// Reads the movement and the noise of one element along one direction.
class Line {
 public:
  // `changes` are from the unmoved value, at kSteps.
  explicit Line(const std::array<double, 3>& changes)
      : slope_(std::abs(changes[0])), bend_(std::abs(changes[2] / kSteps[2] - changes[0])) {
    // The third divided difference cancels all that is smooth, and leaves the roundings.
    for (size_t i = 0; i < kSteps.size(); ++i) rough_ += kWeights[i] * changes[i];
    rough_ = std::abs(rough_);
  }

  // Zero at a jump.
  double Movement() const { return Straight() ? slope_ / kSecondStep : 0; }
  double Noise() const {
    // Each difference of an exponential is a like multiple of the one before.
    const bool smooth = Straight() && rough_ * slope_ < 8 * bend_ * bend_;
    return smooth ? 0 : FiniteOrZero(rough_ * 0x1p53);
  }
  // The same from a long step, at which a smooth formula would seem noisy too.
  double HiddenNoise() const {
    return kMostNoise * rough_ > slope_ ? FiniteOrZero(rough_ * 0x1p53) : 0;
  }

 private:
  bool Straight() const { return bend_ < slope_ / 4; }

  static constexpr std::array<double, 3> kWeights = [] {
    std::array<double, 3> weights = {};
    for (size_t i = 0; i < kSteps.size(); ++i) {
      weights[i] = 2 / kSteps[i];  // This factor makes one rounding of a value near 1 read as 1.
      for (size_t j = 0; j < kSteps.size(); ++j) weights[i] /= i == j ? 1 : kSteps[i] - kSteps[j];
    }
    return weights;
  }();

  double slope_;
  double bend_;
  double rough_ = 0;
};

double MedianOf(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

// Returns what another formula's intermediates may add to each element's sensitivity. A softmax's
// largest element hardly moves with its inputs, yet exp(x - lse) rounds it as coarsely as the
// others. So each element gets the median relative movement of its row, or of the median row.
Doubles OtherFormulas(const Answer& answer, const Doubles& movement, const Doubles& noise) {
  Doubles added(answer.operand.elements, true);
  std::vector<double> rows;
  answer.ForEachRow([&](int64_t begin, int64_t end) {
    std::vector<double> relative;
    for (int64_t i = begin; i < end; ++i) {
      if (FiniteSize(movement[i] / answer.values[i]) > 0)
        relative.push_back(movement[i] / std::abs(answer.values[i]));
    }
    rows.push_back(MedianOf(std::move(relative)));
  });
  const double least = MedianOf(rows);
  double largest = 0;
  answer.ForEachElement(
      [&](int64_t i) { largest = std::max(largest, FiniteSize(answer.values[i])); });
  const double reach = 4 * (1 + std::sqrt(static_cast<double>(answer.terms)));
  auto row = rows.begin();
  answer.ForEachRow([&](int64_t begin, int64_t end) {
    const double relative = std::max(*row++, least);
    for (int64_t i = begin; i < end; ++i) {
      // The noise of p - 1 shows the size of p. Noise from inputs that cancel shows no such value.
      const double hidden = std::min(noise[i], std::max(largest, noise[i] - reach * movement[i]));
      added[i] = (FiniteSize(answer.values[i]) + hidden) * relative / 4;
    }
  });
  return added;
}

// Returns how far each element may move with intermediates that it shares with others, as a row of
// attention's gradient does with the stored output. Its own readings may be low by chance.
Doubles SharedIntermediates(const Answer& answer, const Doubles& movement, const Doubles& noise) {
  Doubles shared(answer.operand.elements, true);
  if (answer.operand.dtype->abi.bits > 16) return shared;
  std::vector<double> cancelled;
  answer.ForEachElement([&](int64_t i) {
    shared[i] = movement[i];
    cancelled.push_back(Cancelled(answer, i, movement[i], noise[i]));
  });
  if (answer.terms > kLocalTerms) PoolByRows(answer, 2, shared);
  const double usual = 2 * MedianOf(std::move(cancelled));
  answer.ForEachElement([&](int64_t i) { shared[i] = std::max(shared[i], usual); });
  return shared;
}

// For each row of each answer, how many times larger it is on quite different inputs. A row that is
// small by chance still has the usual intermediates, whose roundings show in a 16-bit output.
std::vector<Doubles> MeasureLuck(const InputPerturber& perturber,
                                 const std::vector<Answer>& answers) {
  const auto applies = [](const Answer& answer) {
    return answer.operand.dtype->abi.bits <= 16 && answer.width >= kLeastLuckyRow &&
           answer.terms > kLocalTerms;
  };
  std::vector<Doubles> luck;
  luck.reserve(answers.size());
  for (const Answer& answer : answers)
    luck.emplace_back(answer.operand.elements / std::max<int64_t>(answer.width, 1), true);
  for (int trial = 0; trial < kLuckTrials && std::ranges::any_of(answers, applies); ++trial) {
    const auto moved =
        perturber.Run(kDirections + kLongDirections + trial,
                      [](const InputElement& x) { return x.value * (1 + ToSigned(x.own)); });
    ForEachMoved(answers, moved, [&](const Answer& answer, size_t k, const Doubles& values) {
      if (!applies(answer)) return;
      answer.ForEachRow([&](int64_t begin, int64_t end) {
        double own = 0;
        double other = 0;
        for (int64_t i = begin; i < end; ++i) {
          own += FiniteSize(answer.values[i]);
          other += FiniteSize(values[i]);
        }
        double& most = luck[k][begin / answer.width];
        most = std::max(most, std::min(FiniteOrZero(other / own) / kUsualGrowth, kMostLuck));
      });
    });
  }
  return luck;
}

// Calls `visit(k, index, line)` for each element that needs trials, along one direction.
template <class Visit>
void FollowLine(const InputPerturber& perturber, const std::vector<Answer>& answers, int direction,
                double length, const Visit& visit) {
  std::array<std::vector<Answer>, 3> moved;
  for (size_t step = 0; step < kSteps.size(); ++step) {
    // The part that an operand's elements share shows sums of one sign.
    moved[step] = perturber.Run(direction, [&](const InputElement& x) {
      return x.value * (1 + length * kSteps[step] * (ToBell(x.own) + ToSigned(x.shared)));
    });
    if (moved[step].empty()) return;
  }
  ForEachMoved(answers, moved[2], [&](const Answer& answer, size_t k, const Doubles& last) {
    answer.ForEachElement([&](int64_t i) {
      const double value = answer.values[i];
      visit(k, i,
            Line({moved[0][k].values[i] - value, moved[1][k].values[i] - value, last[i] - value}));
    });
  });
}

bool HasValueBelow(const std::vector<Answer>& answers, double size) {
  return std::ranges::any_of(answers, [&](const Answer& answer) {
    bool found = false;
    answer.ForEachElement(
        [&](int64_t i) { found |= answer.values[i] != 0 && std::abs(answer.values[i]) < size; });
    return found && NeedsTrials(answer);
  });
}

// Weights that differ, so that a quotient of two inputs moves too.
std::vector<Answer> MoveEachAsAWhole(const InputPerturber& perturber) {
  return perturber.Run(0, [](const InputElement& x) {
    return x.value * (1 + kFirstStep / static_cast<double>(x.operand + 1));
  });
}

Answer CopyOf(const Answer& answer) {
  Answer copy(answer.operand, true);
  copy.width = answer.width;
  copy.rows = answer.rows;
  copy.terms = answer.terms;
  copy.flags = answer.flags;
  copy.estimated = answer.estimated;
  copy.alternatives = answer.alternatives;
  copy.ignored = answer.ignored;
  if (!NeedsTrials(answer)) return copy;
  const bool typical = answer.typical_staged.data() != nullptr;
  if (typical) copy.typical_staged = Doubles(answer.operand.elements, true);
  answer.ForEachElement([&](int64_t i) {
    for (size_t k = 0; k < copy.arrays().size(); ++k)
      (*copy.arrays()[k])[i] = (*answer.arrays()[k])[i];
    if (typical) copy.typical_staged[i] = answer.typical_staged[i];
  });
  return copy;
}

}  // namespace

void EstimateErrorTerms(const InputPerturber& perturber, std::vector<Answer>& answers) {
  for (Answer& answer : answers) {
    answer.estimated = (answer.flags & kAssayBounded) == 0 && answer.operand.elements > 0;
    if (answer.terms < 0 && !NeedsTrials(answer))
      answer.terms = SumLengths(perturber.packing(), answer).whole;
  }
  if (std::ranges::none_of(answers, NeedsTrials)) return;

  const std::vector<Doubles> movement = MeasureMovement(answers, kFirstTrials, [&](int trial) {
    return perturber.Run(
        trial, [](const InputElement& x) { return x.value * (1 + kFirstStep * ToBell(x.own)); });
  });
  for (size_t k = 0; k < answers.size(); ++k) {
    answers[k].ForEachElement(
        [&](int64_t i) { movement[k][i] = FiniteOrZero(movement[k][i]) / kFirstStep; });
  }
  const std::vector<bool> local = FindLocal(perturber, answers, movement);
  const std::vector<Answer> coherent = MoveEachAsAWhole(perturber);
  for (size_t k = 0; k < answers.size(); ++k) {
    Answer& answer = answers[k];
    if (!NeedsTrials(answer)) continue;
    if (answer.terms < 0) {
      answer.terms = LikelyTerms(perturber.packing(), answer, movement[k]);
      if (local[k]) answer.terms = kLocalTerms;
    }
    SetSizes(perturber, true, answer, [&](int64_t i) {
      const double change = coherent.empty() ? 0 : coherent[k].values[i] - answer.values[i];
      return Readings{movement[k][i], FiniteSize(change) / kFirstStep};
    });
  }
}

std::vector<Answer> RefineErrorTerms(const InputPerturber& perturber,
                                     const std::vector<Answer>& answers,
                                     const std::vector<Doubles>& parameters) {
  std::vector<Answer> refined;
  std::vector<Doubles> movement;
  std::vector<Doubles> noise;
  for (const Answer& answer : answers) {
    refined.push_back(CopyOf(answer));
    movement.emplace_back(answer.operand.elements, true);
    noise.emplace_back(answer.operand.elements, true);
  }
  const std::vector<double> sizes = perturber.InputSizes();
  const double largest = sizes.empty() ? 1 : std::max(std::ranges::max(sizes), 1.0);
  const double smallest = sizes.empty() ? 1 : std::min(std::ranges::min(sizes), 1.0);
  const auto add_noise = [&](size_t k, int64_t i, double reading, double moves) {
    if (reading <= kMostNoise * std::max(largest, std::abs(answers[k].values[i]) + moves))
      noise[k][i] = std::max(noise[k][i], reading);
  };
  for (int direction = 0; direction < kDirections; ++direction) {
    FollowLine(
        perturber, answers, direction, kSecondStep, [&](size_t k, int64_t i, const Line& line) {
          movement[k][i] = std::hypot(movement[k][i], line.Movement() / std::sqrt(kDirections));
          add_noise(k, i, line.Noise(), line.Movement());
        });
  }
  const int more = HasValueBelow(answers, kSecondStep) ? kLongDirections : 0;
  for (int direction = kDirections; direction < kDirections + more; ++direction) {
    FollowLine(
        perturber, answers, direction, kLongStep,
        [&](size_t k, int64_t i, const Line& line) { add_noise(k, i, line.HiddenNoise(), 0); });
  }
  const std::vector<Doubles> luck = MeasureLuck(perturber, answers);
  for (size_t k = 0; k < refined.size(); ++k) {
    Answer& answer = refined[k];
    if (!NeedsTrials(answer)) continue;
    // What is only the reference's own noise is a zero.
    answer.ForEachElement([&](int64_t i) {
      if (std::abs(answer.values[i]) < 0x1p-50 * noise[k][i]) answer.values[i] = 0;
    });
    // The limit is 2^-20 of a sensitivity.
    const double unseen = 0x1p20 * kLeastSeen * smallest * smallest;
    const Doubles other = OtherFormulas(answer, movement[k], noise[k]);
    PoolByRows(answer, kMostPooledNoise, noise[k]);
    const Doubles shared = SharedIntermediates(answer, movement[k], noise[k]);
    SetSizes(perturber, false, answer, [&](int64_t i) {
      return Readings{movement[k][i],
                      0,
                      noise[k][i],
                      std::max({other[i], unseen, parameters[k][i]}),
                      luck[k][i / answer.width],
                      shared[i]};
    });
  }
  return refined;
}

Doubles ResidueOfIdentity(const InputPerturber& perturber, const Answer& answer) {
  bool zeros = true;
  answer.ForEachElement([&](int64_t i) { zeros = zeros && answer.values[i] == 0; });
  if (!zeros) return {};
  double terms = 1;
  for (const double size : perturber.InputSizes()) terms *= std::max(size, 1.0);
  Doubles residue(answer.operand.elements, true);
  answer.ForEachElement([&](int64_t i) { residue[i] = kResidue * terms; });
  return residue;
}

}  // namespace assay
