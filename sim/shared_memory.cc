#include "sim/shared_memory.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "sim/global_memory.h"
#include "sim/gpu.h"

namespace assay::sim {
namespace {

// NOLINTNEXTLINE(performance-no-int-to-ptr): regions are compared as numbers.
uint8_t* DataOf(const Region& region) { return reinterpret_cast<uint8_t*>(region.begin); }

void Place(Region& region, std::string name, size_t bytes) {
  region.begin = reinterpret_cast<uintptr_t>(AllocateApart(bytes));
  if (region.begin == 0) throw std::bad_alloc();
  region.size = bytes;
  region.space = Region::Space::kShared;
  region.name = std::move(name);
}

}  // namespace

void* SharedMemory::New(const char* name, size_t bytes, bool always) {
  Region& region = variables_.emplace_back();
  Place(region, std::string("the shared variable `") + name + "`", bytes);
  if (always) always_.push_back(&region);
  return DataOf(region);
}

void* SharedMemory::dynamic() {
  if (dynamic_.begin == 0) Place(dynamic_, "dynamic shared memory", MaxSharedBytes());
  return DataOf(dynamic_);
}

void SharedMemory::BeginLaunch(size_t dynamic_bytes, uint8_t poison) {
  poison_ = poison;
  dynamic();
  dynamic_.size = dynamic_bytes;
  in_use_ = always_;
  in_use_.push_back(&dynamic_);
  for (Region* region : in_use_) region->shadow.Reset();
}

bool SharedMemory::StartsAt(uintptr_t address) const {
  return address == dynamic_.begin || std::ranges::count(variables_, address, &Region::begin) > 0;
}

void SharedMemory::Add(uintptr_t address) {
  Region& region = *std::ranges::find(variables_, address, &Region::begin);
  in_use_.push_back(&region);
  region.shadow.Reset();
  Poison(region);
}

void SharedMemory::Poison(const Region& region) const {
  std::memset(DataOf(region), poison_, region.size);
}

void SharedMemory::Poison() {
  for (const Region* region : in_use_) Poison(*region);
}

// Cells may split while a block is away, so its records are kept for each byte.
SharedMemory::Saved SharedMemory::Save() const {
  Saved saved;
  for (const Region* region : in_use_) {
    Values& values = saved.emplace_back();
    values.bytes.assign(DataOf(*region), DataOf(*region) + region->size);
    if (region->shadow.empty()) continue;
    for (const LastWrite& write : region->shadow.Known(0, region->size))
      values.writes.insert(values.writes.end(), region->shadow.cell_bytes(), write);
  }
  return saved;
}

void SharedMemory::Restore(const Saved& saved) {
  Poison();
  for (size_t i = 0; i < saved.size(); ++i) {
    Region& region = *in_use_[i];
    std::ranges::copy(saved[i].bytes, DataOf(region));
    if (saved[i].writes.empty()) continue;
    const auto cells = region.shadow.Exactly(0, saved[i].writes.size(), region.size);
    for (size_t cell = 0; cell < cells.size(); ++cell)
      cells[cell] = saved[i].writes[cell * region.shadow.cell_bytes()];
  }
}

}  // namespace assay::sim
