// An Answer is what the reference says about one output of an op: the right value of each element,
// and the sizes from which its error limit follows. The reference fills it in through
// assay::RefOut, and docs/accuracy.md defines the sizes.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_ANSWER_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_ANSWER_H_

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "runner/base/handles.h"
#include "runner/base/problem.h"

namespace assay {

// An array of doubles that starts as zeros. The untouched pages of a large one cost nothing. It is
// aligned to a cache line, because the order in which a vectorised reference sums depends on that.
class Doubles {
 public:
  Doubles() = default;  // Its data is null.
  // A large array gets huge pages, which are several times cheaper to touch. Pass `sparse` if only
  // a few rows will be used.
  explicit Doubles(int64_t count, bool sparse = false);

  // Returns an array that holds anything, for a caller that writes all of it.
  static Doubles Unset(int64_t count);

  // Returns an array that shares this one's values, and must not outlive it.
  Doubles Borrow() const;

  std::span<double> span() const { return values_; }
  double* data() const { return values_.data(); }
  double& operator[](int64_t index) const { return values_[index]; }

 private:
  struct Free {
    void operator()(void* data) const { std::free(data); }
  };
  struct Spare {
    void operator()(Mapping* mapping) const;
  };
  void Allocate(int64_t count, bool sparse, bool zeros);

  // At most one of these holds the values.
  std::unique_ptr<void, Free> small_;
  std::unique_ptr<Mapping, Spare> large_;
  std::span<double> values_;
};

// Makes malloc keep freed arrays for the next case, where it would give them back to the system.
void KeepFreedArrays();

// `value`, or zero in place of a NaN or an infinity.
inline double FiniteOrZero(double value) { return std::isfinite(value) ? value : 0; }

// The rows [begin, end) of a tensor. A row runs along the last axis.
struct RowRange {
  int64_t begin;
  int64_t end;
};

// The rows that the reference computes, for each output of an op. An empty Sample means all rows.
using Sample = std::vector<std::vector<RowRange>>;

inline int64_t RowWidth(const proto::Tensor& tensor) {
  return tensor.dims().empty() ? 1 : *tensor.dims().rbegin();
}

// What the kernel wrote to one output in one run. Runs count from 1.
struct RunOutput {
  const std::byte* data;
  uint32_t run;
};

// The terms that an estimate assumes for an output that depends on few inputs.
inline constexpr int64_t kLocalTerms = 4;

struct Answer {
  explicit Answer(const Packing::Operand& output, bool sampled = false)
      : operand(output),
        width(RowWidth(*output.tensor)),
        values(output.elements, sampled),
        magnitude(output.elements, sampled),
        sensitivity(output.elements, sampled),
        staged(output.elements, sampled) {}

  std::array<const Doubles*, 4> arrays() const {
    return {&values, &magnitude, &sensitivity, &staged};
  }

  // Calls `visit` with the index of each element that was computed, in order.
  template <class Visit>
  void ForEachElement(const Visit& visit) const {
    for (const RowRange range : rows) {
      for (int64_t i = range.begin * width; i < range.end * width; ++i) visit(i);
    }
  }

  // Calls `visit(begin, end)` with the elements of each row that was computed, in order.
  template <class Visit>
  void ForEachRow(const Visit& visit) const {
    for (const RowRange range : rows) {
      for (int64_t row = range.begin; row < range.end && width > 0; ++row)
        visit(row * width, (row + 1) * width);
    }
  }

  bool traced() const { return (flags & kAssayTraced) != 0; }
  bool follows() const { return (flags & kAssayFollows) != 0; }

  const Doubles& TypicalStaged() const {
    return typical_staged.data() != nullptr ? typical_staged : staged;
  }

  Packing::Operand operand;
  int64_t width;               // The elements in a row. See SampledWidth.
  std::vector<RowRange> rows;  // The rows that were computed, in order. The others hold zeros.
  Doubles values;
  // These three are M, S and G of docs/accuracy.md: how far each element moves if its summed terms,
  // its other steps or its stored intermediates are off by their own size.
  Doubles magnitude;
  Doubles sensitivity;
  Doubles staged;
  Doubles typical_staged;  // What the statistics use in place of `staged`. Often null.
  // How many terms an element sums, or -1 if the reference did not say.
  int64_t terms = -1;
  // What the reference says of its sums, such as kAssayBounded or kAssayIntegerSum.
  uint32_t flags = 0;
  // The reference stated no sizes. The estimated `magnitude` is that of the partial sums.
  bool estimated = false;
  // Other values that the op accepts, and elements that may hold anything, both by index.
  std::multimap<int64_t, double> alternatives;
  std::set<int64_t> ignored;
};

// What a trace of the reference allows each element of one output. See AssayAllowance.
struct TracedLimits {
  Doubles limit;
  Doubles deviation;
  Doubles bias;
};

// Decodes the rows of `data` that `answer` has, and calls `visit(index, value)` for each element.
template <class Visit>
void ForEachValue(const Answer& answer, const std::byte* data, const Visit& visit) {
  std::array<double, 1024> values = {};
  for (const RowRange range : answer.rows) {
    const int64_t end = range.end * answer.width;
    for (int64_t first = range.begin * answer.width; first < end; first += std::ssize(values)) {
      const int64_t count = std::min(std::ssize(values), end - first);
      Decode(*answer.operand.dtype, data, first, std::span(values).first(count));
      for (int64_t i = 0; i < count; ++i) visit(first + i, values[i]);
    }
  }
}

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_ANSWER_H_
