#include "sim/region.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <new>

namespace assay::sim {

Shadow::~Shadow() {
  if (cells_ != nullptr) munmap(cells_, capacity_ * sizeof(LastWrite));
}

void Shadow::Fit(size_t multiple, size_t size) {
  const unsigned shift = std::min(std::countr_zero(multiple), 2);
  if (empty() && capacity_ < size) {
    // There is room for a cell for each byte, but pages cost nothing until they are touched.
    const size_t capacity = std::bit_ceil(size);
    void* memory = mmap(nullptr, capacity * sizeof(LastWrite), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    if (cells_ != nullptr) munmap(cells_, capacity_ * sizeof(LastWrite));
    cells_ = static_cast<LastWrite*>(memory);
    capacity_ = capacity;
  }
  if (!empty()) {
    const unsigned split = shift_ - shift;
    used_ <<= split;
    for (size_t i = used_; i-- > 0;) cells_[i] = cells_[i >> split];
  }
  shift_ = shift;
}

}  // namespace assay::sim
