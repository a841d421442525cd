#include "runner/base/machine.h"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>

#include "runner/base/handles.h"

namespace assay {

int UsableCores() {
  cpu_set_t allowed;
  int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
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

}  // namespace assay
