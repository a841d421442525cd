#include "sim/global_memory.h"

#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <span>

namespace assay::sim {
namespace {

constexpr size_t kMargin = size_t{16} << 10U;

}  // namespace

void* AllocateApart(size_t bytes) {
  void* memory = nullptr;
  if (bytes > SIZE_MAX / 2 || posix_memalign(&memory, 1024, bytes + 2 * kMargin) != 0)
    return nullptr;
  return static_cast<char*>(memory) + kMargin;
}

void GlobalMemory::BeginCall(const AssayCall& call) {
  for (Region& region : allocations_) region.shadow.Reset();
  buffer_count_ = 0;
  AddBuffers(call);
}

void GlobalMemory::AddBuffers(const AssayCall& call) {
  for (AssayBuffer buffer = {};
       call.buffer != nullptr && call.buffer(call.host, buffer_count_, &buffer) != 0;) {
    Region& region =
        buffer_count_ < buffers_.size() ? buffers_[buffer_count_] : buffers_.emplace_back();
    ++buffer_count_;
    region.begin = reinterpret_cast<uintptr_t>(buffer.data);
    region.size = buffer.bytes;
    region.space = buffer.persistent != 0 ? Region::Space::kGlobal : Region::Space::kOperand;
    region.name.assign("`").append(buffer.name).append("`");
    region.shadow.Reset();
  }
}

void* GlobalMemory::Allocate(size_t bytes, Region::Space space, uint8_t poison) {
  void* memory = AllocateApart(bytes);
  if (memory == nullptr) return nullptr;
  Region& region = allocations_.emplace_back();
  region.begin = reinterpret_cast<uintptr_t>(memory);
  region.size = bytes;
  region.space = space;
  region.name = "an allocation of " + std::to_string(bytes) + " bytes";
  return std::memset(memory, poison, bytes);
}

bool GlobalMemory::Free(void* memory) {
  const auto found =
      std::ranges::find(allocations_, reinterpret_cast<uintptr_t>(memory), &Region::begin);
  if (found == allocations_.end()) return false;
  allocations_.erase(found);
  std::free(static_cast<char*>(memory) - kMargin);
  return true;
}

void GlobalMemory::List(std::vector<Region*>& regions) {
  for (size_t i = 0; i < buffer_count_; ++i) regions.push_back(&buffers_[i]);
  for (Region& region : allocations_) regions.push_back(&region);
}

Region* GlobalMemory::InProgram(uintptr_t address, size_t bytes) {
  for (Region& segment : segments_) {
    if (segment.Holds(address, 1)) return segment.Holds(address, bytes) ? &segment : nullptr;
  }
  std::pair<uintptr_t, size_t> found = {address, 0};
  dl_iterate_phdr(
      [](dl_phdr_info* file, size_t /*size*/, void* result) {
        auto& [begin, size] = *static_cast<std::pair<uintptr_t, size_t>*>(result);
        for (const auto& segment : std::span(file->dlpi_phdr, file->dlpi_phnum)) {
          const uintptr_t start = file->dlpi_addr + segment.p_vaddr;
          if (segment.p_type != PT_LOAD || begin - start >= segment.p_memsz) continue;
          begin = start;
          size = segment.p_memsz;
          return 1;
        }
        return 0;
      },
      &found);
  if (found.second == 0) return nullptr;
  Region& segment = segments_.emplace_back();
  segment.begin = found.first;
  segment.size = found.second;
  segment.name = "a __device__ variable";
  return InProgram(address, bytes);
}

}  // namespace assay::sim
