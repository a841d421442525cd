#include "runner/worker/timing/placement.h"

#include "runner/base/random.h"
#include "runner/worker/kernel/buffer.h"

namespace assay {

Placement::Placement(Device& device, const Packing& packing, const proto::TimeRequest& request,
                     MemoryFile& pages) {
  constexpr size_t kPage = 4096;
  constexpr int64_t kMostSkippedPages = 512;
  std::vector<size_t> sizes;
  size_t total = 0;
  for (const Packing::Operand& operand : packing.operands()) {
    total += sizes.emplace_back(RoundUp(Buffer::Footprint(operand.bytes), kPage));
  }
  const Random random(device.is_host() ? request.shared_seed() : request.own_seed());
  const size_t offset = kPage * random.Below(0, kMostSkippedPages);
  if (device.is_host()) {
    shared_ = pages.Edit(offset + total).subspan(offset);
    // One call is far cheaper than a fault for each page. Linux before 5.14 refuses it.
    constexpr int kPopulateWrite = 23;
    madvise(shared_.data(), shared_.size(), kPopulateWrite);
  } else {
    own_ = device.Allocate(offset + total);
  }
  std::span<std::byte> rest = own_ == nullptr ? shared_ : own_->bytes().subspan(offset);
  for (const size_t size : sizes) {
    homes_.push_back(rest.first(size));
    rest = rest.subspan(size);
  }
}

}  // namespace assay
