// Compares an output with the values that are expected of it. Every check of values goes through
// here: a kernel's output, a model's output, a data set's stored output and a timed model's
// samples. They differ only in their limits, so a new rule is a new kind of Limits.
//
// The result states facts and no verdict. Each ratio in it is an error divided by its limit, so 0.5
// means that half of the allowed error was used, and anything above 1 is wrong.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_COMPARE_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_COMPARE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <variant>

#include "runner/proto/model.pb.h"
#include "runner/proto/worker.pb.h"
#include "runner/worker/accuracy/limits.h"

namespace assay {

// What an output should hold. The spans are borrowed.
struct Expected {
  std::string name;
  const DType* dtype;
  std::span<const int64_t> dims;
  std::span<const double> values;
};

// The limits for an output that an ONNX data set has stored. Each element may be off by what ONNX
// allows in its own tests, plus a few roundings of the largest value, which sums that cancel need.
// Integers must be equal.
struct StoredLimits {
  const std::byte* bytes;  // The stored output itself, since doubles cannot hold every i64.
};

// One limit on the RMS error of a whole output. Elements whose expected value is not finite are
// left out.
struct RmsLimit {
  double error;
  double signal;  // The RMS of the expected values, to which a tolerance's `rtol` refers.
};

// With DerivedLimits, only the rows that the reference computed are compared.
using Limits = std::variant<DerivedLimits, StoredLimits, RmsLimit>;

// One element, and how far off it is.
struct Miss {
  int64_t index;
  double got;
  double expected;
  double limit;
  double ratio;
};
using MissHandler = std::function<void(const Miss&)>;

class Comparator {
 public:
  Comparator(Expected expected, const Limits& limits, proto::Tolerance tolerance);
  // Compares with the answer that `limits` are for.
  Comparator(const DerivedLimits& limits, const proto::Tolerance& tolerance);

  // `data` holds the whole output, densely and in the expected dtype. `on_miss` is called, in
  // order, for each element whose ratio is above `least`, which is at most 1.
  proto::OutputAccuracy Compare(const std::byte* data, const MissHandler& on_miss = {},
                                double least = 1) const;

 private:
  Expected expected_;
  Limits limits_;
  proto::Tolerance tolerance_;
};

// The largest of an output's ratios. The output passes when this is at most 1.
double WorstRatio(const proto::OutputAccuracy& facts);

// What a user's tolerance entry makes of `limit`, for an expected value of `size`.
double Widen(double limit, double size, const proto::Tolerance& tolerance);

// Compares the samples of a timed model's outputs with those of the run that was `checked`, and
// returns what is wrong, or an empty string. An RMS error of `share` of the signal is always
// allowed. This calls no plugin, so the parent may use it.
std::string CompareTimedSamples(const proto::ModelFacts& checked, const proto::ModelFacts& got,
                                double share);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_COMPARE_H_
