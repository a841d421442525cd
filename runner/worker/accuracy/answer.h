// What the reference says of one output. See assay::RefOut.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_ANSWER_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_ANSWER_H_

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "runner/base/problem.h"
#include "runner/worker/accuracy/doubles.h"

namespace assay {

struct RowRange {
  int64_t begin;
  int64_t end;
};

// The rows to compute, for each output of an op. None means all.
using Sample = std::vector<std::vector<RowRange>>;

inline int64_t RowWidth(const proto::Tensor& tensor) {
  return tensor.dims().empty() ? 1 : *tensor.dims().rbegin();
}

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
