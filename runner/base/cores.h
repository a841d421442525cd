// Which cores a thread, and the processes that it starts, may run on.
#ifndef ASSAY_RUNNER_BASE_CORES_H_
#define ASSAY_RUNNER_BASE_CORES_H_

#include <sched.h>

#include <vector>

namespace assay {

// The calling thread's, in order.
std::vector<int> AllowedCores();

// `count` of the allowed cores, or all if there are fewer. They start at the caller's own, which
// the system chose because it was free.
std::vector<int> ChooseCores(int count);

// Confines the calling thread to `cores` while it lives. Where that is not allowed, it does
// nothing.
class Pinned {
 public:
  explicit Pinned(const std::vector<int>& cores);
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
  ~Pinned();

 private:
  cpu_set_t before_ = {};
  bool pinned_ = false;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_CORES_H_
