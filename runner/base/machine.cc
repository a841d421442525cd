#include "runner/base/machine.h"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>

#include "runner/base/handles.h"

namespace assay {

int UsableCores() {
  int cores = static_cast<int>(AllowedCores().size());
  double quota = 0;
  double period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    cores = std::min(cores, static_cast<int>(std::ceil(quota / period)));
  }
  return std::max(cores, 1);
}

double UsableMemoryBytes() {
  double bytes = HUGE_VAL;
  std::ifstream info("/proc/meminfo");
  for (std::string word; info >> word;) {
    double kib = 0;
    if (word == "MemAvailable:" && info >> kib) bytes = 1024 * kib;
  }
  for (const char* file :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (double limit = 0; std::ifstream(file) >> limit) bytes = std::min(bytes, limit);
  }
  return bytes;
}

void PreferHugePages(std::span<std::byte> memory) {
  constexpr size_t kHugePage = size_t{2} << 20U;
  const auto address = reinterpret_cast<uintptr_t>(memory.data());
  const size_t skipped = RoundUp(address, kHugePage) - address;
  if (memory.size() < skipped + kHugePage) return;
  madvise(memory.data() + skipped, (memory.size() - skipped) / kHugePage * kHugePage,
          MADV_HUGEPAGE);
}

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

char StateOfThread(const std::string& folder) {
  std::string line;
  std::getline(std::ifstream(folder + "/stat"), line, '\0');
  // The state follows the program's name, which is in brackets and may hold any character.
  const size_t name_end = line.rfind(") ");
  return name_end == std::string::npos ? 'X' : line[name_end + 2];
}

bool Confine(pid_t id, const std::vector<int>& cores) {
  cpu_set_t wanted = {};
  for (const int core : cores) CPU_SET(core, &wanted);
  return sched_setaffinity(id, sizeof wanted, &wanted) == 0;
}

Pinned::Pinned(const std::vector<int>& cores) {
  pinned_ = sched_getaffinity(0, sizeof before_, &before_) == 0 && Confine(0, cores);
}

Pinned::~Pinned() {
  if (pinned_) sched_setaffinity(0, sizeof before_, &before_);
}

}  // namespace assay
