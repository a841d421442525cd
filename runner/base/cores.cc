#include "runner/base/cores.h"

#include <algorithm>

namespace assay {

std::vector<int> ChooseCores(int count) {
  std::vector<int> cores;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return cores;
  const int first = std::max(sched_getcpu(), 0);
  for (int step = 0; step < CPU_SETSIZE && std::ssize(cores) < count; ++step) {
    const int core = (first + step) % CPU_SETSIZE;
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

Pinned::Pinned(const std::vector<int>& cores) {
  cpu_set_t wanted = {};
  for (const int core : cores) CPU_SET(core, &wanted);
  pinned_ = sched_getaffinity(0, sizeof before_, &before_) == 0 &&
            sched_setaffinity(0, sizeof wanted, &wanted) == 0;
}

Pinned::~Pinned() {
  if (pinned_) sched_setaffinity(0, sizeof before_, &before_);
}

}  // namespace assay
