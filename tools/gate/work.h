// The work that tools/gate-benchmark times, through assay and through Google Benchmark alike.
//
// SLOWDOWN is the share of time to add. EDIT, if not zero, is the size of an edit that adds no
// work.
#ifndef ASSAY_TOOLS_GATE_WORK_H_
#define ASSAY_TOOLS_GATE_WORK_H_

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdlib>

#ifndef SLOWDOWN
#define SLOWDOWN 0
#endif
#ifndef EDIT
#define EDIT 0
#endif

namespace gate {

// Moves all the code and data that follow it.
[[gnu::used, gnu::noinline]] inline int Unrelated(int value) {
  static std::array<volatile int, 1 + 5 * EDIT> table = {1};
#pragma GCC unroll 1000
  for (int i = 0; i < EDIT; ++i) value += table[i];
  return value;
}

// Bound by memory.
[[gnu::noinline]] inline void Relu(const float* x, float* y, int64_t count) {
  if (EDIT > 0 && count < 0) std::exit(Unrelated(static_cast<int>(count)));
  for (int64_t i = 0; i < count; ++i) y[i] = x[i] < 0 ? 0 : x[i];
}

// Bound by arithmetic: `b` is 64 by 64, and stays in the first cache.
constexpr int64_t kSide = 64;
[[gnu::noinline]] inline void MatMul(const float* a, const float* b, float* c, int64_t rows) {
  if (EDIT > 0 && rows < 0) std::exit(Unrelated(static_cast<int>(rows)));
  for (int64_t row = 0; row < rows; ++row) {
    std::array<float, kSide> sums = {};
    for (int64_t k = 0; k < kSide; ++k) {
      for (int64_t n = 0; n < kSide; ++n) sums[n] += a[row * kSide + k] * b[k * kSide + n];
    }
    std::copy(sums.begin(), sums.end(), c + row * kSide);
  }
}

// Makes work take SLOWDOWN longer. To repeat a part of it would not, as that part would be in the
// cache. Every build reads the clock alike.
class Brake {
 public:
  template <class Work>
  void Run(int64_t size, const Work& work) {
    const double start = Now();
    work();
    double end = Now();
    if (size != size_) *this = {};
    size_ = size;
    // A wait for a core earns no delay.
    const double taken = std::min(end - start, 1.5 * usual_);
    usual_ = taken < usual_ / 2 ? taken : 0.8 * usual_ + 0.2 * taken;
    debt_ = std::max(debt_, -100.0) + share_ * taken;
    while (debt_ > 0) {
      const double now = Now();
      debt_ -= now - end;
      end = now;
    }
  }

 private:
  static double Now() {
    return std::chrono::duration<double, std::nano>(
               std::chrono::steady_clock::now().time_since_epoch())
        .count();
  }

  volatile double share_ = SLOWDOWN;
  int64_t size_ = 0;
  double usual_ = 1e18;
  double debt_ = 0;
};

}  // namespace gate

#endif  // ASSAY_TOOLS_GATE_WORK_H_
