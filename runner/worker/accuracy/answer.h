// What the reference says of one output. See assay::RefOut.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_ANSWER_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_ANSWER_H_

#include <array>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "runner/base/problem.h"

namespace assay {

// Zeros, of which a large array's untouched pages cost nothing. They are aligned to a cache line,
// because the order in which a vectorised reference sums depends on that.
class Doubles {
 public:
  Doubles() = default;  // Its data is null.
  // A large array gets huge pages, which are several times cheaper to touch, unless it is `sparse`.
  explicit Doubles(int64_t count, bool sparse = false);

  // The same values, for as long as this array lives.
  Doubles Borrow() const;

  std::span<double> span() const { return values_; }
  double* data() const { return values_.data(); }
  double& operator[](int64_t index) const { return values_[index]; }

 private:
  struct Free {
    void operator()(double* data) const { std::free(data); }
  };
  std::unique_ptr<double, Free> owned_;
  std::span<double> values_;
};

// Makes this process keep the arrays that it frees, for the next case.
void KeepFreedArrays();

// `value`, or zero in place of a NaN or an infinity.
inline double FiniteOrZero(double value) { return std::isfinite(value) ? value : 0; }

struct RowRange {
  int64_t begin;
  int64_t end;
};

// The rows to compute, for each output of an op. None means all.
using Sample = std::vector<std::vector<RowRange>>;

inline int64_t RowWidth(const proto::Tensor& tensor) {
  return tensor.dims().empty() ? 1 : *tensor.dims().rbegin();
}

// One run's copy of one output.
struct RunOutput {
  const std::byte* data;
  uint32_t run;
};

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

  Packing::Operand operand;
  int64_t width;               // Of a row. See SampledWidth.
  std::vector<RowRange> rows;  // Those computed, in order.
  Doubles values;
  Doubles magnitude;
  Doubles sensitivity;
  Doubles staged;
  int64_t terms = -1;
  uint32_t flags = 0;
  std::multimap<int64_t, double> alternatives;
  std::set<int64_t> ignored;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_ANSWER_H_
