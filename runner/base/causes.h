// A check ends with a cause, which is a fact about what happened: the output was wrong, the kernel
// crashed, it declined the case. These sort the causes, so that measuring can decide what to do
// next without giving a verdict.
#ifndef ASSAY_RUNNER_BASE_CAUSES_H_
#define ASSAY_RUNNER_BASE_CAUSES_H_

#include "runner/proto/result.pb.h"

namespace assay {

// The test was not run, or its kernel would not take it.
constexpr bool DidNotRun(proto::Cause cause) {
  return cause == proto::DECLINED || cause == proto::UNAVAILABLE || cause == proto::LISTED ||
         cause == proto::CUDNN_OFF || cause == proto::TOO_LARGE || cause == proto::ABANDONED ||
         cause == proto::NO_REFERENCE;
}

// Every run finished within its limits, though perhaps not with the same bits.
constexpr bool WasRight(proto::Cause cause) {
  return cause == proto::NONE || cause == proto::NONDETERMINISTIC;
}

constexpr bool WentWrong(proto::Cause cause) { return !DidNotRun(cause) && !WasRight(cause); }

// The output was right, as far as a check could tell that would have missed much.
constexpr bool IsThinPass(proto::Cause cause) {
  return cause == proto::WEAK || cause == proto::SAMPLED;
}

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_CAUSES_H_
