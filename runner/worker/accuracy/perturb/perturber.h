// Runs an op's reference on changed copies of a case's inputs. How far the outputs then move is all
// that the runner can learn about a formula that it cannot see. The other files here each ask one
// question in that way.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_PERTURBER_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_PERTURBER_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "runner/base/random.h"
#include "runner/worker/accuracy/answer.h"

namespace assay {

// One element of a floating-point input, with random bits for moving it.
struct InputElement {
  size_t operand;
  int64_t index;
  double value;
  uint64_t own;     // For this element alone.
  uint64_t shared;  // The same for all elements of the operand.
};

// A uniform number between -1 and 1.
inline double ToSigned(uint64_t bits) { return 2 * ToUniform(bits) - 1; }

class InputPerturber {
 public:
  using Evaluator = std::function<std::vector<Answer>(const std::vector<Doubles>& inputs)>;

  // Borrows `packing` and `inputs`.
  InputPerturber(const Packing& packing, const std::vector<Doubles>& inputs, Random random,
                 Evaluator evaluate)
      : packing_(packing), inputs_(inputs), random_(random), evaluate_(std::move(evaluate)) {}

  // Replaces each InputElement by what `move` returns, and gives the answers, or none if the
  // reference refuses those inputs. Equal `draw`s have the same random bits.
  template <class Move>
  std::vector<Answer> Run(uint64_t draw, const Move& move) const {
    std::vector<Doubles> moved;
    std::array<uint64_t, 512> bits = {};
    for (size_t k = 0; k < inputs_.size(); ++k) {
      const Packing::Operand& operand = packing_.operands()[k];
      if (!operand.dtype->floating()) {
        moved.push_back(inputs_[k].Borrow());
        continue;
      }
      const Doubles& to = moved.emplace_back(operand.elements);
      const Random random = random_.Fork(draw).Fork(k);
      const uint64_t shared = random.Fork(0).Bits(0);
      for (int64_t first = 0; first < operand.elements; first += std::ssize(bits)) {
        const int64_t count = std::min(std::ssize(bits), operand.elements - first);
        random.Fill(first, std::span(bits).first(count));
        for (int64_t i = first; i < first + count; ++i)
          to[i] = move(InputElement{k, i, inputs_[k][i], bits[i - first], shared});
      }
    }
    return Evaluate(moved);
  }

  // The same for inputs that the caller has changed.
  std::vector<Answer> Evaluate(const std::vector<Doubles>& moved) const;

  // Whether `holds` is true of the value of some floating-point input.
  bool AnyInput(const std::function<bool(double)>& holds) const;
  // The largest finite size in each floating-point input that is not all zeros.
  std::vector<double> InputSizes() const;
  // Whether a floating-point input has at most 16 bits.
  bool HasNarrowInput() const;

  const Packing& packing() const { return packing_; }
  const std::vector<Doubles>& inputs() const { return inputs_; }

 private:
  const Packing& packing_;
  const std::vector<Doubles>& inputs_;
  Random random_;
  Evaluator evaluate_;
};

// For each of `answers`, a zero for each element.
std::vector<Doubles> ZerosFor(const std::vector<Answer>& answers);

// For each of `answers`, the RMS distance of each element from its values in `trials` calls of
// `run`. An element that a trial leaves without a finite value is infinitely far.
std::vector<Doubles> MeasureMovement(const std::vector<Answer>& answers, int trials,
                                     const std::function<std::vector<Answer>(int trial)>& run);

// A few trials may all miss by chance. This raises each of `errors` to the mean of its row, but to
// no more than `most` times itself. One that is not finite becomes zero.
void PoolByRows(const Answer& answer, double most, const Doubles& errors);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_PERTURBER_H_
