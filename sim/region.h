// A stretch of memory that device code may use, with a record of who last wrote each part of it.
#ifndef ASSAY_SIM_REGION_H_
#define ASSAY_SIM_REGION_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace assay::sim {

enum class Access : uint8_t {
  kPlain,
  kVolatile,
  kAtomic,
  kFloatSum,     // An atomic addition of floating-point numbers.
  kBlockAtomic,  // Atomic only for the threads of its block.
  kCopy          // Of the runtime, such as cudaMemsetAsync.
};

// All zero means that nothing is known.
struct LastWrite {
  uint64_t time : 48;
  uint64_t thread : 10;
  Access access : 6;
  uint32_t block;
  int32_t code;  // The instruction, counted from the simulator's own code.
};

// A LastWrite for each cell of a region. Cells start as words, and split when a write needs it.
// Time never goes back, so what an earlier owner left is too old to matter.
class Shadow {
 public:
  Shadow() = default;
  Shadow(const Shadow&) = delete;
  Shadow& operator=(const Shadow&) = delete;
  ~Shadow();

  // Starts again, with no write known.
  void Reset() { used_ = 0; }
  bool empty() const { return used_ == 0; }
  size_t cell_bytes() const { return size_t{1} << shift_; }

  // The cells that hold any of these bytes, without those past the last that was written.
  std::span<const LastWrite> Known(size_t offset, size_t bytes) const {
    const size_t first = offset >> shift_;
    const size_t end = ((offset + bytes - 1) >> shift_) + 1;
    return {cells_ + first, first < used_ ? (end < used_ ? end : used_) - first : 0};
  }

  // The cells that hold just these bytes, in a region of `size`. Throws std::bad_alloc.
  std::span<LastWrite> Exactly(size_t offset, size_t bytes, size_t size) {
    if (empty() || ((offset | bytes) & (cell_bytes() - 1)) != 0) Fit(offset | bytes, size);
    const size_t end = (offset + bytes) >> shift_;
    if (end > used_) used_ = end;
    return {cells_ + (offset >> shift_), cells_ + end};
  }

 private:
  // Makes cells small enough to divide `multiple`.
  void Fit(size_t multiple, size_t size);

  LastWrite* cells_ = nullptr;
  size_t capacity_ = 0;
  size_t used_ = 0;
  unsigned shift_ = 0;
};

struct Region {
  enum class Space : uint8_t {
    kOperand,  // The runner's stream writes it before the call and reads it afterwards.
    kGlobal,
    kPinned,
    kShared,
    kProgram  // Variables and constants of a loaded file, or a launch's arguments.
  };

  bool Holds(uintptr_t address, size_t bytes) const {
    return address - begin < size && bytes <= size - (address - begin);
  }

  uintptr_t begin = 0;
  size_t size = 0;
  Shadow shadow;
  Space space = Space::kProgram;
  std::string name;  // As a message gives it, such as "`x`".
};

}  // namespace assay::sim

#endif  // ASSAY_SIM_REGION_H_
