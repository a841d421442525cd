// Compares one result with its goldens, and says what has changed: the inputs, the reference, the
// kernel's error or its bits. Which of those changes fail a run is decided in verdict/.
#ifndef ASSAY_RUNNER_POLICY_GOLDEN_GOLDEN_COMPARE_H_
#define ASSAY_RUNNER_POLICY_GOLDEN_GOLDEN_COMPARE_H_

#include <string>
#include <vector>

#include "runner/policy/golden/golden_store.h"
#include "runner/proto/result.pb.h"

namespace assay {

// Goldens describe the inputs of this seed only.
inline constexpr uint32_t kGoldenSeed = 0;

// Whether an error level has really grown. Smaller changes come from the compiler, the library or
// the number of threads.
constexpr bool ClearlyLarger(double level, double than) { return level > 2 * than + 0.5; }

struct GoldenDifference {
  // NONE, INPUTS_CHANGED, REFERENCE_CHANGED, ERROR_GREW, DECLINED, UNAVAILABLE, NO_GOLDEN or
  // BITS_CHANGED.
  proto::Cause cause = proto::NONE;
  std::string message;
  bool excused = false;  // It fails no run, whatever the flags.
};

// Whether the kernel ran to its end, and its outputs were within the limits.
bool PassedReference(const proto::Accuracy& accuracy);
// Whether the kernel said that it does not support the case.
bool Declined(const proto::Accuracy& accuracy);
// Whether a `flaky` entry of a skip list applies to the test.
bool ListedFlaky(const proto::Result& result);

// The cause is NONE if the inputs and the reference are still those of the golden.
GoldenDifference CompareCase(const proto::CaseGolden& golden, const proto::ReferenceDigest& digest);

// Returns every difference, so it is empty if nothing has changed. Bits are compared only with
// `same_bits_expected`.
std::vector<GoldenDifference> CompareGoldens(const GoldenStore& store,
                                             const proto::Environment& environment,
                                             const proto::Result& result, bool same_bits_expected);

}  // namespace assay

#endif  // ASSAY_RUNNER_POLICY_GOLDEN_GOLDEN_COMPARE_H_
