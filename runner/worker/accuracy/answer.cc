#include "runner/worker/accuracy/answer.h"

#include <malloc.h>

#include <cstring>
#include <mutex>
#include <new>

#include "runner/base/machine.h"

namespace assay {
namespace {

constexpr size_t kCacheLine = 64;
// The largest array that malloc can be made to keep.
constexpr size_t kMostSmallBytes = size_t{32} << 20U;

// Keeps larger arrays for the next case, since a virtual machine may take many times as long to
// give new memory as it takes to clear old. Like malloc's heap, there is one in a process.
class SpareArrays {
 public:
  static SpareArrays& Get() {
    static SpareArrays spare;
    return spare;
  }

  // Returns null if none is large enough, and then frees them all, so that they never add to a
  // worker's peak.
  std::unique_ptr<Mapping> Take(size_t bytes) {
    const std::lock_guard lock(mutex_);
    const auto found = by_size_.lower_bound(bytes);
    if (found != by_size_.end()) return std::move(by_size_.extract(found).mapped());
    by_size_.clear();
    return nullptr;
  }

  void Keep(std::unique_ptr<Mapping> mapping) {
    constexpr size_t kMostBytes = size_t{384} << 20U;
    const std::lock_guard lock(mutex_);
    size_t bytes = mapping->size();
    for (const auto& [size, other] : by_size_) bytes += size;
    if (bytes <= kMostBytes) by_size_.emplace(mapping->size(), std::move(mapping));
  }

 private:
  std::mutex mutex_;
  std::multimap<size_t, std::unique_ptr<Mapping>> by_size_;
};

}  // namespace

void Doubles::Spare::operator()(Mapping* mapping) const {
  SpareArrays::Get().Keep(std::unique_ptr<Mapping>(mapping));
}

Doubles::Doubles(int64_t count, bool sparse) { Allocate(count, sparse, /*zeros=*/true); }

Doubles Doubles::Unset(int64_t count) {
  Doubles unset;
  unset.Allocate(count, /*sparse=*/false, /*zeros=*/false);
  return unset;
}

void Doubles::Allocate(int64_t count, bool sparse, bool zeros) {
  const size_t bytes = count * sizeof(double);
  void* data = nullptr;
  if (bytes >= kMostSmallBytes && !sparse) {
    std::unique_ptr<Mapping> mapping = SpareArrays::Get().Take(bytes);
    if (mapping != nullptr && zeros) std::memset(mapping->data(), 0, bytes);
    if (mapping == nullptr) mapping = std::make_unique<Mapping>(bytes);
    data = mapping->data();
    large_.reset(mapping.release());
  } else {
    size_t room = bytes + kCacheLine;
    small_.reset(zeros ? std::calloc(room, 1) : std::malloc(room));
    data = small_.get();
    if (data == nullptr) throw std::bad_alloc();
    std::align(kCacheLine, bytes, data, room);
  }
  values_ = {static_cast<double*>(data), static_cast<size_t>(count)};
  if (!sparse) PreferHugePages(std::as_writable_bytes(values_));
}

Doubles Doubles::Borrow() const {
  Doubles borrowed;
  borrowed.values_ = values_;
  return borrowed;
}

void KeepFreedArrays() {
  mallopt(M_MMAP_THRESHOLD, kMostSmallBytes);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
}

}  // namespace assay
