// The shared memory of one launch.
#ifndef ASSAY_SIM_SHARED_MEMORY_H_
#define ASSAY_SIM_SHARED_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace assay::sim {

// Static shared memory is the plugin's thread-local storage. The host code's own variables are in
// there too, so it is put back as it was when the launch ends.
class SharedMemory {
 public:
  SharedMemory(size_t dynamic_bytes, uint8_t poison);
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  void* dynamic() { return reinterpret_cast<uint8_t*>(dynamic_.data()) + kGuardBytes; }

  void BeginBlock();
  // The offset of a byte outside the dynamic memory that has been written.
  std::optional<ptrdiff_t> Overrun();

 private:
  static constexpr size_t kGuardBytes = size_t{48} << 10U;
  // Aligned as static shared memory is, or verdicts would depend on what malloc returns.
  struct alignas(128) Line {
    uint8_t first;
  };

  size_t dynamic_bytes_;
  uint8_t poison_;
  uint64_t blocks_ = 0;
  std::vector<Line> dynamic_;
  std::span<uint8_t> static_;
  std::vector<uint8_t> saved_;
};

}  // namespace assay::sim

#endif  // ASSAY_SIM_SHARED_MEMORY_H_
