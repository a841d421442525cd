// How the convolutions choose among cuDNN's algorithms.
#ifndef ASSAY_KERNELS_CUDNN_ALGORITHM_H_
#define ASSAY_KERNELS_CUDNN_ALGORITHM_H_

#include <algorithm>
#include <array>
#include <span>
#include <string>

#include "kernels/cudnn/library.h"

namespace assay::cudnn_backend {

inline constexpr size_t kMostWorkspaceBytes = size_t{1} << 30U;

template <class Id>
struct Algorithm {
  // `names` are those of all algorithms of this kind, in cuDNN's order.
  template <size_t kCount>
  std::string Describe(const std::array<const char*, kCount>& names) const {
    return names.at(id) + (", " + std::to_string(workspace_bytes) + " bytes of workspace");
  }

  Id id;
  size_t workspace_bytes;
  bool deterministic;
};

// The first of the heuristic's candidates that fits. Timing them instead would choose differently
// from run to run.
//
// A candidate's own math type is not adopted, since it may allow TF32; `workspace_of(id, &bytes)`
// says if it runs under ours. An algorithm may be listed once for each math type, and counts as
// deterministic only if cuDNN says so each time.
template <class Candidate, class WorkspaceOf>
auto FirstThatFits(std::span<Candidate> ranked, const WorkspaceOf& workspace_of) {
  for (const Candidate& candidate : ranked) {
    size_t bytes = 0;
    if (candidate.status != CUDNN_STATUS_SUCCESS ||
        workspace_of(candidate.algo, &bytes) != CUDNN_STATUS_SUCCESS ||
        bytes > kMostWorkspaceBytes) {
      continue;
    }
    const bool varies = std::ranges::any_of(ranked, [&](const Candidate& other) {
      return other.algo == candidate.algo && other.status == CUDNN_STATUS_SUCCESS &&
             other.determinism != CUDNN_DETERMINISTIC;
    });
    return Algorithm<decltype(candidate.algo)>{candidate.algo, bytes, !varies};
  }
  throw nvidia::Stop(Unsupported("cuDNN has no algorithm for it within 1 GiB of workspace"));
}

}  // namespace assay::cudnn_backend

#endif  // ASSAY_KERNELS_CUDNN_ALGORITHM_H_
