// Says which part of a result differs from its goldens.
#ifndef ASSAY_RUNNER_POLICY_GOLDEN_GOLDEN_COMPARE_H_
#define ASSAY_RUNNER_POLICY_GOLDEN_GOLDEN_COMPARE_H_

#include <string>
#include <vector>

#include "runner/policy/golden/golden_store.h"
#include "runner/proto/result.pb.h"

namespace assay {

// Goldens describe the inputs of this seed only.
inline constexpr uint32_t kGoldenSeed = 0;

// Error levels move this much with the compiler, the library and the number of threads.
constexpr bool ClearlyLarger(double level, double than) { return level > 2 * than + 0.5; }

struct GoldenDifference {
  // NONE, INPUTS_CHANGED, REFERENCE_CHANGED, ERROR_GREW, DECLINED, NO_GOLDEN or BITS_CHANGED.
  proto::Cause cause = proto::NONE;
  std::string message;
  bool excused = false;  // It fails no run, whatever the flags.
};

// Whether the kernel ran to its end, within the limits.
bool PassedReference(const proto::Accuracy& accuracy);
bool Declined(const proto::Accuracy& accuracy);
bool ListedFlaky(const proto::Result& result);

GoldenDifference CompareCase(const proto::CaseGolden& golden, const proto::ReferenceDigest& digest);

// Empty when nothing differs. Bits are compared only with `same_bits_expected`.
std::vector<GoldenDifference> CompareGoldens(const GoldenStore& store,
                                             const proto::Environment& environment,
                                             const proto::Result& result, bool same_bits_expected);

}  // namespace assay

#endif  // ASSAY_RUNNER_POLICY_GOLDEN_GOLDEN_COMPARE_H_
