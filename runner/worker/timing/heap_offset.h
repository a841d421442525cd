// Moves whatever is allocated after it by a random amount.
//
// Otherwise alignment, and which objects share a cache line, would follow from such things as the
// length of a plugin's path, and favour the same side in every pair.
#ifndef ASSAY_RUNNER_WORKER_TIMING_HEAP_OFFSET_H_
#define ASSAY_RUNNER_WORKER_TIMING_HEAP_OFFSET_H_

#include <cstdint>
#include <vector>

namespace assay {

// A worker that is started with a number in this variable offsets its heap before it loads
// anything.
inline constexpr const char* kHeapOffsetVariable = "ASSAY_BALLAST";

class HeapOffset {
 public:
  explicit HeapOffset(uint64_t seed);

 private:
  std::vector<std::vector<char>> pieces_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_TIMING_HEAP_OFFSET_H_
