#include "sim/shared_memory.h"

#include <link.h>

#include <algorithm>
#include <cstring>

namespace assay::sim {
namespace {

// Poisoning more than this for each of very many blocks would take most of the time.
constexpr size_t kCheapBytes = 4096;
constexpr uint64_t kPoisonPeriod = 64;

// The calling thread's storage for the module that holds this code.
std::span<uint8_t> ThreadLocalStorage() {
  thread_local uint8_t anchor = 0;
  std::span<uint8_t> found(&anchor, 1);
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t /*size*/, void* result) {
        auto& span = *static_cast<std::span<uint8_t>*>(result);
        auto* start = static_cast<uint8_t*>(module->dlpi_tls_data);
        for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
          if (segment.p_type != PT_TLS || start == nullptr) continue;
          if (span.data() < start || span.data() >= start + segment.p_memsz) continue;
          span = {start, segment.p_memsz};
          return 1;
        }
        return 0;
      },
      &found);
  return found;
}

}  // namespace

SharedMemory::SharedMemory(size_t dynamic_bytes, uint8_t poison)
    : dynamic_bytes_(dynamic_bytes),
      poison_(poison),
      dynamic_((dynamic_bytes + 2 * kGuardBytes) / sizeof(Line) + 1),
      static_(ThreadLocalStorage()),
      saved_(static_.begin(), static_.end()) {
  std::memset(dynamic_.data(), poison, dynamic_.size() * sizeof(Line));
}

SharedMemory::~SharedMemory() { std::ranges::copy(saved_, static_.begin()); }

void SharedMemory::BeginBlock() {
  const bool thorough = blocks_ < kPoisonPeriod || blocks_ % kPoisonPeriod == 0;
  ++blocks_;
  if (thorough || static_.size() <= kCheapBytes) {
    std::memset(static_.data(), poison_, static_.size());
  }
  if (thorough || dynamic_bytes_ <= kCheapBytes) std::memset(dynamic(), poison_, dynamic_bytes_);
}

std::optional<ptrdiff_t> SharedMemory::Overrun() {
  const auto* start = static_cast<const uint8_t*>(dynamic());
  for (const uint8_t* guard : {start + dynamic_bytes_, start - kGuardBytes}) {
    if (*guard == poison_ && std::memcmp(guard, guard + 1, kGuardBytes - 1) == 0) continue;
    while (*guard == poison_) ++guard;
    return guard - start;
  }
  return std::nullopt;
}

}  // namespace assay::sim
