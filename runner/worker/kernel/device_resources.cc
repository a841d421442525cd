#include "runner/worker/kernel/device_resources.h"

#include <bit>

namespace assay {
namespace {

constexpr size_t kMostSpareBytes = size_t{256} << 20U;

}  // namespace

std::unique_ptr<Block> DeviceResources::Take(size_t bytes) {
  if (bytes <= kMostSpareBytes / 4) bytes = std::bit_ceil(bytes);
  const auto found = spare_.lower_bound(bytes);
  if (found == spare_.end() || found->first >= 2 * bytes) return device_->Allocate(bytes);
  spare_bytes_ -= found->first;
  return std::move(spare_.extract(found).mapped());
}

void DeviceResources::Return(std::unique_ptr<Block> block) {
  const size_t bytes = block->bytes().size();
  if (spare_bytes_ + bytes > kMostSpareBytes) return;
  spare_bytes_ += bytes;
  spare_.emplace(bytes, std::move(block));
}

}  // namespace assay
