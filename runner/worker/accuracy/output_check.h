// Checks one run's values of one output against the reference.
//
// Most outputs are settled by one comparison. One that misses its limits gets a closer look, for
// each reason that it might still be right, and one that passes loose limits is held against the
// ceiling. Those steps run the reference again, so each is taken only when it could change the
// result. They depend on the case, the traits and the values alone.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_OUTPUT_CHECK_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_OUTPUT_CHECK_H_

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runner/worker/accuracy/compare.h"

namespace assay {

// A solution with its inputs, which are decoded only if something needs them.
class SolvedCase {
 public:
  // Borrows both.
  SolvedCase(const Solution& solution, std::span<const std::byte> packed)
      : solution_(solution), packed_(packed) {}

  const Solution& solution() const { return solution_; }
  const std::vector<Doubles>& inputs();
  InputPerturber Perturber(std::string_view purpose) {
    return solution_.Perturber(inputs(), purpose);
  }

  // The traced limits of one output, or null if there are none. See Solution::Trace.
  const TracedLimits* Traced(size_t output, const proto::Traits& traits, bool closer);
  // These three give what perturb/ finds about one output.
  const Answer& Refined(size_t output);
  const Doubles& Conditioning(size_t output);
  const Doubles& Quantization(size_t output, const proto::Traits& traits, bool half_scales);

 private:
  const Solution& solution_;
  std::span<const std::byte> packed_;
  std::vector<Doubles> inputs_;
  std::map<std::string, std::vector<Doubles>> quantization_;
};

class OutputCheck {
 public:
  // Borrows all but `traits`. `data` holds the whole of output number `output`. A `hasty` check
  // looks for no ties behind floating-point values, which is the slowest step.
  OutputCheck(SolvedCase& solved, size_t output, proto::Traits traits,
              const proto::Tolerance& tolerance, const std::byte* data, bool hasty = false);
  OutputCheck(const OutputCheck&) = delete;
  OutputCheck& operator=(const OutputCheck&) = delete;

  const proto::OutputAccuracy& facts() const { return facts_; }
  bool right() const { return WorstRatio(facts_) <= 1; }
  // The limits that `facts` refer to. They borrow from this object.
  DerivedLimits Limits() const { return {solved_.solution(), *answer_, traits_, &leeway_}; }

 private:
  void Compare() { facts_ = Comparator(Limits(), tolerance_).Compare(data_); }
  std::vector<Miss> Misses() const;
  void LookCloser(bool hasty);
  void TryTrace();
  void HoldToCeiling();
  bool HasLooseTraits() const;
  // An output within 2%, or within the ordinary limits, is really checked, however weak its
  // kernel's own limits are.
  bool PassesWithoutTraits() const;

  SolvedCase& solved_;
  size_t output_;
  proto::Traits traits_;
  const proto::Tolerance& tolerance_;
  const std::byte* data_;
  const Answer* answer_;
  Leeway leeway_;
  proto::OutputAccuracy facts_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_OUTPUT_CHECK_H_
