#include "runner/worker/accuracy/answer.h"

#include <malloc.h>

#include <new>

#include "runner/base/handles.h"
#include "runner/base/machine.h"

namespace assay {
namespace {

constexpr size_t kCacheLine = 64;

}  // namespace

Doubles::Doubles(int64_t count, bool sparse)
    : owned_(static_cast<double*>(std::calloc(count * sizeof(double) + kCacheLine, 1))) {
  if (owned_ == nullptr) throw std::bad_alloc();
  const auto address = reinterpret_cast<uintptr_t>(owned_.get());
  values_ = {owned_.get() + (RoundUp(address, kCacheLine) - address) / sizeof(double),
             static_cast<size_t>(count)};
  if (!sparse) PreferHugePages(std::as_writable_bytes(values_));
}

Doubles Doubles::Borrow() const {
  Doubles borrowed;
  borrowed.values_ = values_;
  return borrowed;
}

void KeepFreedArrays() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
}

}  // namespace assay
