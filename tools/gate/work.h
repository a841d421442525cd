// The work that tools/gate-benchmark times, through assay and through other tools alike.
//
// SLOWDOWN is the share of time to add, and it is added to one call in EVERY. EDIT, if not zero, is
// the size of an edit that adds no work.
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
#ifndef EVERY
#define EVERY 1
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
// cache. Each thread waits for itself, inside the work: a wait after it would overlap with the
// threads' way back to rest, and cost less than it lasts. Every build reads the clock alike.
class Brake {
 public:
  // `work` calls Wait once on each of its threads.
  template <class Work>
  void Run(int64_t size, const Work& work) {
    if (size != size_) {
      size_ = size;
      usual_ = kUnknown;
      owed_ = 0;
      for (Thread& thread : threads_) thread.debt = thread.waited = 0;
    }
    const double start = Now();
    work();
    // A wait for a core earns no delay.
    const double taken = std::min(Now() - start - threads_[0].waited, 1.5 * usual_);
    usual_ = taken < usual_ / 2 ? taken : 0.8 * usual_ + 0.2 * taken;
    owed_ = share_ * taken;
  }

  void Wait(bool first_thread) {
    Thread& own = threads_[first_thread ? 0 : 1];
    own.debt = std::max(own.debt, -100.0) + owed_;
    own.waited = 0;
    const double start = Now();
    if (++own.calls % every_ != 0) return;
    while (own.waited < own.debt) own.waited = Now() - start;
    own.debt -= own.waited;
  }

 private:
  static constexpr double kUnknown = 1e18;

  struct Thread {
    std::array<char, 128> gap = {};  // The threads share no cache line.
    double debt = 0;
    double waited = 0;
    int64_t calls = 0;
  };

  static double Now() {
    return std::chrono::duration<double, std::nano>(
               std::chrono::steady_clock::now().time_since_epoch())
        .count();
  }

  volatile double share_ = SLOWDOWN;
  volatile int64_t every_ = EVERY;
  int64_t size_ = 0;
  double usual_ = kUnknown;
  double owed_ = 0;
  std::array<Thread, 2> threads_ = {};
};

// One call on the caller's thread. `size` counts elements for Relu, and rows for MatMul.
inline void Call(Brake& brake, bool relu, int64_t size, const float* x, const float* b, float* y) {
  brake.Run(size, [&] {
    relu ? Relu(x, y, size) : MatMul(x, b, y, size);
    brake.Wait(true);
  });
}

}  // namespace gate

#endif  // ASSAY_TOOLS_GATE_WORK_H_
