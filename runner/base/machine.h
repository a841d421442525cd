// The cores and memory that this process may use.
#ifndef ASSAY_RUNNER_BASE_MACHINE_H_
#define ASSAY_RUNNER_BASE_MACHINE_H_

#include <sched.h>

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace assay {

// These two respect the limits of a container.
int UsableCores();
double UsableMemoryBytes();

// Asks for huge pages wherever one fits in private `memory`. The system may not have any.
void PreferHugePages(std::span<std::byte> memory);

// The cores that the calling thread may run on, in ascending order.
std::vector<int> AllowedCores();

// `count` of the allowed cores, or all if there are fewer. They start at the caller's own, which
// the system chose because it was free.
std::vector<int> ChooseCores(int count);

// The letter for a thread's state, such as R for running and T for stopped. `folder` is the
// thread's or a process's in /proc. It is X if that has gone.
char StateOfThread(const std::string& folder);

// Confines the thread `id`, or the caller for zero, to `cores`. Returns whether the system let it.
bool Confine(pid_t id, const std::vector<int>& cores);

// Confines the calling thread, and the processes that it starts, to `cores` while this object
// lives. Where the system forbids that, it does nothing.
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

#endif  // ASSAY_RUNNER_BASE_MACHINE_H_
