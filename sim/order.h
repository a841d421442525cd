// The order of work whose order CUDA leaves open.
#ifndef ASSAY_SIM_ORDER_H_
#define ASSAY_SIM_ORDER_H_

#include <bit>
#include <cstdint>
#include <numeric>

namespace assay::sim {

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

  uint64_t NextBlock() {
    const uint64_t block = next_;
    next_ = (next_ + step_) % count_;
    return block;
  }

  // One of the set bits.
  int Pick(uint32_t bits) {
    if (schedule_ == 0) return std::countr_zero(bits);
    if (schedule_ == 1) return 31 - std::countl_zero(bits);
    const int start = static_cast<int>(Random() % 32);
    return (start + std::countr_zero(std::rotr(bits, start))) % 32;
  }

  // For memory that nothing has written. The first is NaN in every floating-point type, and the
  // second a large number, which a maximum does not drop.
  uint8_t poison() const { return schedule_ == 0 ? 0xFF : 0x7B; }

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
};

}  // namespace assay::sim

#endif  // ASSAY_SIM_ORDER_H_
