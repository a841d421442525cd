// Checks each access of one launch or copy: that it lies in memory that a GPU could reach, and that
// it races with no write.
//
// Only writes are recorded. A read that races with a later write comes after that write when the
// threads run in the opposite order, and every test runs in both. A write that changes nothing
// races with nothing, so many threads may store one value. The compiler reports a write before it
// happens, so it is judged at the thread's next write or pause.
//
// Real kernels read values that they never use, for instance through a clamped index. So a read
// that races gets poison, and the runner reports the race if the test then goes wrong.
#ifndef ASSAY_SIM_CHECKER_H_
#define ASSAY_SIM_CHECKER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <set>
#include <string>
#include <vector>

#include "sim/history.h"
#include "sim/region.h"

namespace assay::sim {

struct Simulator;

class Checker {
 public:
  // For the work that is current in the simulator's streams.
  explicit Checker(Simulator& owner);

  // Adds memory that may be read, such as a launch's arguments.
  void Allow(const void* memory, size_t bytes);
  // Device code has allocated memory, so an unknown address may be right.
  void AllowAll() { strict_ = false; }

  // Who makes the accesses from now on. The last write must have been settled.
  void SetThread(BlockHistory& block, unsigned thread) {
    block_ = &block;
    thread_ = thread;
  }
  GridHistory& grid() { return grid_; }

  // `code` is the return address of the call that reported the access.
  [[gnu::always_inline]] void Read(uintptr_t address, size_t bytes, Access access,
                                   const void* code) {
    if (!poisoned_.empty()) Unpoison();
    const Region* region = Find(address, bytes, access, "reads", code);
    if (region == nullptr) return;
    if (region == pending_.region && address < pending_.address + pending_.bytes &&
        pending_.address < address + bytes)
      Settle();
    if (region->shadow.empty() && region->space != Region::Space::kShared) return;
    const auto writes = region->shadow.Known(address - region->begin, bytes);
    bool plain = !writes.empty() || region->space != Region::Space::kShared;
    const uint64_t least = region->space == Region::Space::kShared ? block_->began : 0;
    for (const LastWrite& write : writes) plain = plain && write.time >= least && IsPast(write);
    if (!plain) ReadClosely(*region, address, bytes, access, code);
  }

  [[gnu::always_inline]] void Write(uintptr_t address, size_t bytes, Access access,
                                    const void* code) {
    Settle();
    Region* region = Find(address, bytes, access, "writes", code);
    if (region == nullptr) return;
    pending_ = {region, address, bytes, access, code};
    if (bytes > before_.size()) before_.resize(bytes);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    std::memcpy(before_.data(), reinterpret_cast<const void*>(address), bytes);
  }

  // Judges the last write, which has happened by now.
  void Settle() {
    if (!poisoned_.empty()) Unpoison();
    if (pending_.region != nullptr) Record();
  }

  // For the runtime's copies, where unknown memory is the host's. Returns the region, if any.
  const Region* Copy(const void* memory, size_t bytes, bool writes);

  // How many writes have changed memory.
  uint64_t changes() const { return changes_; }
  // Of the static shared variables that have been accessed.
  size_t StaticSharedBytes() const;

 private:
  struct Guess {
    uintptr_t begin = 0;
    size_t size = 0;
    Region* region = nullptr;
    const void* code = nullptr;
  };

  struct Pending {
    Region* region = nullptr;
    uintptr_t address = 0;
    size_t bytes = 0;
    Access access = Access::kPlain;
    const void* code = nullptr;
  };

  // An instruction nearly always stays in one region. Returns null for memory that is not checked.
  [[gnu::always_inline]] Region* Find(uintptr_t address, size_t bytes, Access access,
                                      const char* verb, const void* code) {
    Guess& guess = guesses_[reinterpret_cast<uintptr_t>(code) / 4 % guesses_.size()];
    if (address - guess.begin < guess.size && address - guess.begin + bytes <= guess.size)
      return guess.region;
    return Search({nullptr, address, bytes, access, code}, verb, guess);
  }
  Region* Search(const Pending& access, const char* verb, Guess& guess);
  Region* Holding(uintptr_t address, size_t bytes);
  void Enter(Region& region);

  // A quick test that passes most writes that are ordered before the running thread.
  bool IsPast(const LastWrite& write) const {
    return write.time < settled_ || (write.block == block_->index && write.time >= grid_.began &&
                                     (write.time < block_->barrier || write.thread == thread_));
  }
  bool IsOrdered(const LastWrite& write, const Region& region) const;
  bool Conflicts(const LastWrite& write, const Region& region, Access access, bool writes) const;
  void ReadClosely(const Region& region, uintptr_t address, size_t bytes, Access access,
                   const void* code);
  void Record();
  // Spoils these bytes until the next access.
  void Poison(uintptr_t begin, uintptr_t end);
  void Unpoison();

  // Such as "thread (1,0,0) of block (0,0,0) reads 4 bytes at norm.cu:12".
  std::string Who(const std::string& does, const void* code) const;
  [[noreturn]] void FailOutside(const Pending& access, const char* verb, const Region* usual);
  std::string DescribeRace(const Region& region, uintptr_t address, const LastWrite& write,
                           const char* verb, const void* code) const;

  Simulator& simulator_;
  uint64_t settled_;  // All work before this time is ordered before this.
  bool strict_;
  std::vector<Region*> global_;
  Region arguments_;
  std::set<const Region*> entered_;
  std::array<Guess, 509> guesses_;

  GridHistory grid_;
  BlockHistory* block_ = nullptr;  // Null for a copy.
  unsigned thread_ = 0;

  Pending pending_;
  std::vector<uint8_t> before_;                         // What the pending write replaces.
  std::vector<std::pair<uint8_t*, uint8_t>> poisoned_;  // Each byte, with its real value.
  uint8_t poison_ = 0;
  uint64_t changes_ = 0;
  uint64_t first_writes_ = 0;
};

}  // namespace assay::sim

#endif  // ASSAY_SIM_CHECKER_H_
