// Moves whatever is allocated after it by a random amount.
//
// Otherwise alignment, and which objects share a cache line, would follow from such things as the
// length of a plugin's path, and favour the same side in every pair.
#ifndef ASSAY_RUNNER_WORKER_IPC_BALLAST_H_
#define ASSAY_RUNNER_WORKER_IPC_BALLAST_H_

#include <cstdint>
#include <vector>

namespace assay {

// A worker that is started with a number in this variable takes ballast before it loads anything.
inline constexpr const char* kBallastVariable = "ASSAY_BALLAST";

class Ballast {
 public:
  explicit Ballast(uint64_t seed);

 private:
  std::vector<std::vector<char>> pieces_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_IPC_BALLAST_H_
