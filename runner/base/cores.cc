#include "runner/base/cores.h"

#include <algorithm>

namespace assay {

std::vector<int> AllowedCores() {
  std::vector<int> cores;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

std::vector<int> ChooseCores(int count) {
  std::vector<int> cores = AllowedCores();
  std::rotate(cores.begin(), std::ranges::lower_bound(cores, sched_getcpu()), cores.end());
  cores.resize(std::min<size_t>(cores.size(), count));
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
