// The order of work whose order CUDA leaves open.
#ifndef ASSAY_SIM_ORDER_H_
#define ASSAY_SIM_ORDER_H_

#include <bit>
#include <cstdint>
#include <numeric>
#include <set>
#include <utility>

namespace assay::sim {

// For memory that nothing has written. The first is NaN in every floating-point type, and the
// second a large number, which a maximum does not drop.
constexpr uint8_t PoisonOf(uint64_t schedule) { return schedule == 0 ? 0xFF : 0x7B; }

class Order {
 public:
  // `schedule` is 0 for forward, 1 for reverse, or else a seed.
  Order(uint64_t schedule, uint64_t blocks)
      : schedule_(schedule), state_(schedule), count_(blocks) {
    if (schedule == 1) next_ = step_ = blocks - 1;
    if (schedule <= 1) return;
    // A step with no factor in common with the count visits every block once.
    next_ = Random() % blocks;
    for (step_ = Random() % blocks; std::gcd(step_, blocks) != 1;) ++step_;
  }

  bool done() const { return taken_ == count_; }

  uint64_t NextBlock() {
    ++taken_;
    uint64_t block = 0;
    do {
      block = std::exchange(next_, (next_ + step_) % count_);
    } while (!early_.empty() && early_.contains(block));
    return block;
  }

  // Takes the other blocks from the first on, as a GPU starts them. A block may count on that when
  // it waits for another.
  void GoForward() {
    if (std::exchange(forward_, true)) return;
    for (uint64_t i = 0; i < taken_; ++i) early_.insert(next_ = (next_ + count_ - step_) % count_);
    next_ = 0;
    step_ = 1;
  }

  // One of the set bits.
  int Pick(uint32_t bits) {
    if (schedule_ == 0) return std::countr_zero(bits);
    if (schedule_ == 1) return 31 - std::countl_zero(bits);
    const int start = static_cast<int>(Random() % 32);
    return (start + std::countr_zero(std::rotr(bits, start))) % 32;
  }

 private:
  // SplitMix64.
  uint64_t Random() {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30U) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27U) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31U;
  }

  uint64_t schedule_;
  uint64_t state_;
  uint64_t count_;
  uint64_t next_ = 0;
  uint64_t step_ = 1;
  uint64_t taken_ = 0;
  bool forward_ = false;
  std::set<uint64_t> early_;  // Taken before GoForward.
};

}  // namespace assay::sim

#endif  // ASSAY_SIM_ORDER_H_
