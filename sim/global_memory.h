// All memory that a GPU could reach but shared memory: the runner's buffers, what the plugin has
// allocated, and its variables.
#ifndef ASSAY_SIM_GLOBAL_MEMORY_H_
#define ASSAY_SIM_GLOBAL_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <vector>

#include "assay/abi.h"
#include "sim/region.h"

namespace assay::sim {

class GlobalMemory {
 public:
  // Takes this call's buffers in place of the last one's.
  void BeginCall(const AssayCall& call);
  // Takes those that Prepare has allocated since.
  void AddBuffers(const AssayCall& call);

  // Returns null if there is no room.
  void* Allocate(size_t bytes, Region::Space space, uint8_t poison);
  // Returns false if `memory` is not from Allocate.
  bool Free(void* memory);

  // Adds the runner's buffers and the allocations.
  void List(std::vector<Region*>& regions);
  // The segment of a loaded file that holds these bytes, or null.
  Region* InProgram(uintptr_t address, size_t bytes);

 private:
  std::deque<Region> buffers_;  // Kept from call to call for their shadows.
  size_t buffer_count_ = 0;
  std::list<Region> allocations_;
  std::list<Region> segments_;
};

// Memory that is aligned for any type, and so far from other memory that an overrun hits none.
// Returns null if there is no room.
void* AllocateApart(size_t bytes);

}  // namespace assay::sim

#endif  // ASSAY_SIM_GLOBAL_MEMORY_H_
