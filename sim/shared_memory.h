// Shared memory. Each variable has one address for all blocks, and lies apart from the others, so
// that its bounds can be checked. A block that has to wait for another puts its values aside.
#ifndef ASSAY_SIM_SHARED_MEMORY_H_
#define ASSAY_SIM_SHARED_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "sim/region.h"

namespace assay::sim {

class SharedMemory {
 public:
  // One block's bytes and records, for each variable that was in use.
  struct Values {
    std::vector<uint8_t> bytes;
    std::vector<LastWrite> writes;
  };
  using Saved = std::vector<Values>;

  // A variable that is `always` in use needs no Announce. Both throw std::bad_alloc.
  void* New(const char* name, size_t bytes, bool always);
  void* dynamic();

  void BeginLaunch(size_t dynamic_bytes, uint8_t poison);
  // Makes the variable at `address` one of this launch's.
  void Announce(uintptr_t address) {
    for (const Region* region : in_use_) {
      if (region->begin == address) return;
    }
    Add(address);
  }
  const std::vector<Region*>& in_use() const { return in_use_; }
  bool StartsAt(uintptr_t address) const;
  bool IsStatic(const Region& region) const {
    return region.space == Region::Space::kShared && &region != &dynamic_;
  }

  // Poisons all that is in use, for a new block.
  void Poison();
  Saved Save() const;
  void Restore(const Saved& saved);

 private:
  void Add(uintptr_t address);
  void Poison(const Region& region) const;

  Region dynamic_;
  std::deque<Region> variables_;
  std::vector<Region*> always_;
  std::vector<Region*> in_use_;
  uint8_t poison_ = 0;
};

}  // namespace assay::sim

#endif  // ASSAY_SIM_SHARED_MEMORY_H_
