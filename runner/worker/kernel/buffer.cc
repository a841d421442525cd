#include "runner/worker/kernel/buffer.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "runner/base/fault.h"
#include "runner/base/handles.h"
#include "runner/base/problem.h"
#include "runner/base/text.h"

namespace assay {
namespace {

// The most memory that is kept for later tests.
constexpr size_t kMostSpareBytes = size_t{256} << 20U;

// The bytes of poison on each side of a buffer.
constexpr size_t kGuard = 16384;
// The elements between the rows of a padded layout. With this many, aligned rows stay aligned.
constexpr int64_t kGap = 64;

bool AllAre(std::span<const std::byte> bytes, std::byte value) {
  return bytes.empty() ||
         (bytes[0] == value && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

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

Buffer::Geometry Buffer::Place(const Spec& spec, size_t alignment) {
  const size_t rank = spec.dims.size();
  Geometry place = {std::vector<int64_t>(rank), 0, kGuard, 0};
  const bool transposed = spec.layout == proto::Variant::TRANSPOSED;
  const int64_t gap = spec.layout == proto::Variant::PADDED ? kGap : (transposed ? 3 : 0);
  int64_t stride = transposed ? 2 : 1;
  int64_t last = 0;
  for (size_t step = 0; step < rank; ++step) {
    const size_t axis = transposed ? step : rank - 1 - step;
    const bool repeats = (axis == 0 && spec.layout == proto::Variant::BROADCAST) ||
                         (spec.dims[axis] == 1 && spec.layout == proto::Variant::EXPANDED);
    place.strides[axis] = repeats ? 0 : stride;
    last += place.strides[axis] * (spec.dims[axis] - 1);
    stride = stride * std::max<int64_t>(spec.dims[axis], 1) + gap;
  }
  place.extent = Product(spec.dims) == 0 ? 0 : spec.dtype->Bytes(last + 1);
  const size_t shift = spec.layout == proto::Variant::UNALIGNED ? spec.dtype->Bytes(1) : 0;
  place.front += shift;
  place.back = RoundUp(shift + place.extent, alignment) - shift - place.extent +
               (spec.at_fence ? 0 : kGuard);
  return place;
}

Buffer::Buffer(DeviceResources& resources, Spec spec)
    : resources_(resources),
      spec_(std::move(spec)),
      geometry_(Place(spec_, resources.device().alignment())),
      block_(spec_.home.empty()
                 ? resources.Take(geometry_.front + geometry_.extent + geometry_.back)
                 : nullptr),
      watch_(spec_.name, data()) {}

Buffer::~Buffer() {
  if (block_ != nullptr) resources_.Return(std::move(block_));
}

size_t Buffer::Footprint(size_t bytes) { return RoundUp(bytes, 4096) + 2 * kGuard; }

AssayTensor Buffer::tensor() {
  return {data().data(),
          resources_.device().dlpack_type(),
          0,
          static_cast<int32_t>(spec_.dims.size()),
          spec_.dtype->abi,
          spec_.dims.data(),
          geometry_.strides.data(),
          0};
}

template <class Visit>
void Buffer::ForEachElement(const Visit& visit) const {
  const int64_t count = Product(spec_.dims);
  std::vector<int64_t> position(spec_.dims.size());
  int64_t offset = 0;
  for (int64_t index = 0; index < count; ++index) {
    visit(spec_.dtype->Bytes(index), spec_.dtype->Bytes(offset));
    for (size_t axis = position.size(); axis-- > 0;) {
      offset += geometry_.strides[axis];
      if (++position[axis] < spec_.dims[axis]) break;
      offset -= std::exchange(position[axis], 0) * geometry_.strides[axis];
    }
  }
}

void Buffer::PoisonGuards(std::byte poison) {
  poison_ = poison;
  resources_.device().Fill(whole().first(geometry_.front), poison);
  resources_.device().Fill(whole().last(geometry_.back), poison);
}

void Buffer::Poison(std::byte poison) {
  poison_ = poison;
  resources_.device().Fill(whole(), poison);
}

void Buffer::Write(std::span<const std::byte> dense, std::byte poison) {
  PoisonGuards(poison);
  if (!strided()) return resources_.device().Upload(dense, data().data());
  std::vector<std::byte> image(geometry_.extent, poison);
  ForEachElement([&](size_t from, size_t to) {
    std::memcpy(&image[to], &dense[from], spec_.dtype->Bytes(1));
  });
  resources_.device().Upload(image, data().data());
}

std::span<const std::byte> Buffer::Read() {
  const std::span<const std::byte> image = resources_.device().Read(data(), staging_);
  if (!strided()) return image;
  gathered_.resize(spec_.dtype->Bytes(Product(spec_.dims)));
  ForEachElement([&](size_t to, size_t from) {
    std::memcpy(&gathered_[to], &image[from], spec_.dtype->Bytes(1));
  });
  return gathered_;
}

void Buffer::CheckGuards() {
  const auto spoiled = [&](std::byte byte) { return byte != poison_; };
  const auto fail = [&](ptrdiff_t bytes, const char* where) {
    const auto elements =
        static_cast<int64_t>(RoundUp(8 * bytes, spec_.dtype->abi.bits) / spec_.dtype->abi.bits);
    throw Fault(proto::OUT_OF_BOUNDS, fmt::format("wrote as far as {} {} of `{}`",
                                                  Count(elements, "element"), where, spec_.name));
  };
  std::span<const std::byte> guard =
      resources_.device().Read(whole().last(geometry_.back), staging_);
  if (!AllAre(guard, poison_))
    fail(guard.rend() - std::find_if(guard.rbegin(), guard.rend(), spoiled), "past the end");
  guard = resources_.device().Read(whole().first(geometry_.front), staging_);
  if (!AllAre(guard, poison_))
    fail(guard.end() - std::ranges::find_if(guard, spoiled), "before the start");
  if (!strided()) return;

  const std::span<const std::byte> read = resources_.device().Read(data(), staging_);
  std::vector<std::byte> gaps(read.begin(), read.end());
  ForEachElement(
      [&](size_t /*dense*/, size_t at) { std::fill_n(&gaps[at], spec_.dtype->Bytes(1), poison_); });
  if (!AllAre(gaps, poison_)) {
    throw Fault(proto::OUT_OF_BOUNDS,
                fmt::format("wrote into the gaps that the strides of `{}` leave", spec_.name));
  }
}

}  // namespace assay
