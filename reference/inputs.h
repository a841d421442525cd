// What ops' MakeInputs share. All of it gives the same bits on every machine.
#ifndef ASSAY_REFERENCE_INPUTS_H_
#define ASSAY_REFERENCE_INPUTS_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <numeric>
#include <vector>

#include "assay/reference.h"
#include "reference/rounding.h"

namespace assay::reference {

using Tensor = InputMaker::Tensor;

// The case's random numbers in sequence. Draw at most once in an expression, as compilers order
// operands differently.
class Draws {
 public:
  explicit Draws(const InputMaker& maker) : maker_(maker) {}

  double Uniform() { return maker_.Uniform(counter_++); }
  bool Chance(double share) { return Uniform() < share; }
  int64_t Below(int64_t bound) {
    return static_cast<int64_t>(maker_.Random(counter_++) % std::max<int64_t>(bound, 1));
  }
  // Both ends are included.
  int64_t Between(int64_t least, int64_t most) { return least + Below(most - least + 1); }
  double PowerOfTwo(int least, int most) {
    return std::ldexp(1, static_cast<int>(Between(least, most)));
  }
  template <class T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(std::ssize(choices))];
  }
  // The numbers below `count`.
  std::vector<int64_t> Shuffled(int64_t count) {
    std::vector<int64_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    for (int64_t i = count; i > 1; --i) std::swap(order[i - 1], order[Below(i)]);
    return order;
  }

 private:
  const InputMaker& maker_;
  uint64_t counter_ = 0;
};

// Replaces each element by what `function` makes of it, in order.
template <class Function>
void Change(const Tensor& tensor, Function function) {
  const int64_t count = tensor.size();
  for (int64_t i = 0; i < count; ++i) tensor[i] = function(tensor[i]);
}

// The same, and then rounds as the runner will, so that other inputs can be derived from these.
// Subnormal numbers become zeros, since a kernel may read them so.
template <class Function>
void ChangeAndRound(const Tensor& tensor, Function function) {
  const Grid grid(tensor.dtype());
  Change(tensor, [&](double old) {
    const double value = function(old);
    if (std::abs(value) < grid.smallest_normal && tensor.dtype().bits >= 16) return 0.0;
    return std::isfinite(value) ? grid.Round(value) : value;
  });
}

inline void Scale(const Tensor& tensor, double factor) {
  ChangeAndRound(tensor, [&](double value) { return factor * value; });
}

}  // namespace assay::reference

#endif  // ASSAY_REFERENCE_INPUTS_H_
