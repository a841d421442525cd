#include "runner/device/cpu/cpu_device.h"

#include <algorithm>

#include "runner/base/handles.h"
#include "runner/base/machine.h"
#include "runner/device/cpu/cpu_identity.h"

namespace assay {
namespace {

// Pages between two wide stretches that cannot be touched.
class FencedPages : public Block {
 public:
  explicit FencedPages(size_t bytes)
      : size_(RoundUp(std::max<size_t>(bytes, 1), sysconf(_SC_PAGESIZE))),
        mapping_(size_ + 2 * kFence, PROT_NONE) {
    if (mprotect(mapping_.data() + kFence, size_, PROT_READ | PROT_WRITE) != 0) {
      throw std::bad_alloc();
    }
    PreferHugePages({mapping_.data() + kFence, size_});
  }

  std::span<std::byte> bytes() const override { return {mapping_.data() + kFence, size_}; }

 private:
  static constexpr size_t kFence = size_t{4} << 20U;

  size_t size_;
  Mapping mapping_;
};

}  // namespace

proto::Environment CpuDevice::Identify() { return IdentifyCpu(); }

std::unique_ptr<Block> CpuDevice::Allocate(size_t bytes) {
  return std::make_unique<FencedPages>(bytes);
}

void CpuDevice::Fill(std::span<std::byte> memory, std::byte value) {
  std::fill_n(memory.data(), memory.size(), value);
}

void CpuDevice::Upload(std::span<const std::byte> from, std::byte* to) {
  std::copy_n(from.data(), from.size(), to);
}

std::span<const std::byte> CpuDevice::Read(std::span<const std::byte> memory,
                                           std::vector<std::byte>& /*staging*/) {
  return memory;
}

}  // namespace assay
