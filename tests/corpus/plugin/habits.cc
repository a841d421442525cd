// Faults of memory, state, layout and threads, which any op can have. All are shown on reduce_sum.
#include <mutex>

#include "tests/corpus/plugin/corpus.h"

namespace assay::test {
namespace {

float RowSum(const In<float>& x, int64_t row, int64_t begin, int64_t end) {
  const float* data = x.data() + row * x.dim(-1);
  return Sum(
      Order::kForward, end - begin, [&](int64_t i) { return data[i]; }, begin);
}

Status Plain(Cpu& /*cpu*/, const ReduceSum& /*op*/, In<float> x, Out<float> y) {
  for (int64_t row = 0; row < y.size(); ++row) y.data()[row] = RowSum(x, row, 0, x.dim(-1));
  return Ok();
}

Status Strided(Cpu& /*cpu*/, const ReduceSum& /*op*/, In<float> x, Out<float> y) {
  if (x.rank() != 2) return Unsupported("rank 2 only");
  for (int64_t row = 0; row < y.size(); ++row) {
    y.data()[row * y.stride(0)] = Sum(Order::kForward, x.dim(1), [&](int64_t i) {
      return x.data()[row * x.stride(0) + i * x.stride(1)];
    });
  }
  return Ok();
}

// Adds the chunks' sums in whatever order they finish.
Status Atomics(Cpu& cpu, const ReduceSum& /*op*/, In<float> x, Out<float> y) {
  std::fill_n(y.data(), y.size(), 0);
  std::mutex mutex;
  cpu.ParallelFor(x.dim(-1), [&](int64_t begin, int64_t end) {
    const std::lock_guard lock(mutex);
    for (int64_t row = 0; row < y.size(); ++row) y.data()[row] += RowSum(x, row, begin, end);
  });
  return Ok();
}

template <int kMostThreads, bool kDropsRemainder>
Status SplitsRows(Cpu& cpu, const ReduceSum& /*op*/, In<float> x, Out<float> y) {
  const int64_t share = (y.size() + (kDropsRemainder ? 0 : cpu.threads() - 1)) / cpu.threads();
  cpu.ParallelFor(std::min(cpu.threads(), kMostThreads), [&](int64_t thread) {
    for (int64_t row = thread * share; row < std::min(y.size(), (thread + 1) * share); ++row)
      y.data()[row] = RowSum(x, row, 0, x.dim(-1));
  });
  return Ok();
}

// All chunks stage their rows in one buffer.
Status SharesARow(Cpu& cpu, const ReduceSum& /*op*/, In<float> x, Out<float> y) {
  const int64_t width = x.dim(-1);
  std::vector<float> staged(width);
  cpu.ParallelFor(y.size(), [&](int64_t row) {
    std::copy_n(x.data() + row * width, width, staged.begin());
    y.data()[row] = Sum(Order::kForward, width, [&](int64_t i) { return staged[i]; });
  });
  return Ok();
}

Status SumsInItsInput(Cpu& cpu, const ReduceSum& op, In<float> x, Out<float> y) {
  Status status = Plain(cpu, op, x, y);
  if (x.size() > 0) const_cast<float*>(x.data())[x.size() - 1] = y.data()[y.size() - 1];
  return status;
}

Status AssumesAlignment(Cpu& cpu, const ReduceSum& op, In<float> x, Out<float> y) {
  AssayTensor rounded = x.tensor();
  rounded.data = static_cast<char*>(rounded.data) - reinterpret_cast<uintptr_t>(rounded.data) % 16;
  return Plain(cpu, op, In<float>(rounded), y);
}

template <bool kClears>
class WithScratch {
 public:
  Status Prepare(Planner& planner, Cpu& /*cpu*/, const ReduceSum& /*op*/, In<float> /*x*/,
                 Out<float> y) {
    sums_ = planner.Scratch<float>(y.size());
    return Ok();
  }
  Status Run(Cpu& /*cpu*/, const ReduceSum& /*op*/, In<float> x, Out<float> y) {
    if (kClears) std::fill_n(sums_, y.size(), 0);
    for (int64_t row = 0; row < y.size(); ++row)
      y.data()[row] = sums_[row] += RowSum(x, row, 0, x.dim(-1));
    return Ok();
  }

 private:
  float* sums_ = nullptr;
};

// Counts in persistent memory, and forgets to reset the count for the next call.
class StaleCounter {
 public:
  Status Prepare(Planner& planner, Cpu& /*cpu*/, const ReduceSum& /*op*/, In<float> /*x*/,
                 Out<float> /*y*/) {
    next_row_ = planner.Persistent<int64_t>(1);
    return Ok();
  }
  Status Run(Cpu& /*cpu*/, const ReduceSum& /*op*/, In<float> x, Out<float> y) {
    for (int64_t& row = *next_row_; row < y.size(); ++row)
      y.data()[row] = RowSum(x, row, 0, x.dim(-1));
    return Ok();
  }

 private:
  int64_t* next_row_ = nullptr;
};

void AddStateful(Registry& registry) {
  registry.Add("wrong.first_call",
               [calls = 0](Cpu& cpu, const ReduceSum& op, In<float> x, Out<float> y) mutable {
                 Status status = Plain(cpu, op, x, y);
                 if (y.size() > 0 && x.size() > 0 && calls++ == 0) y.data()[0] += 1e4F;
                 return status;
               });
  registry.Add("wrong.keeps_first_width",
               [width = int64_t{-1}](Cpu& /*cpu*/, const ReduceSum& /*op*/, In<float> x,
                                     Out<float> y) mutable {
                 if (width < 0) width = x.dim(-1);
                 for (int64_t row = 0; row < y.size(); ++row)
                   y.data()[row] = RowSum(x, row, 0, std::min(width, x.dim(-1)));
                 return Ok();
               });
  registry.Add("wrong.caches_by_address",
               [key = static_cast<const float*>(nullptr), sums = std::vector<float>()](
                   Cpu& cpu, const ReduceSum& op, In<float> x, Out<float> y) mutable {
                 Status status = Plain(cpu, op, x, y);
                 if (std::exchange(key, x.data()) != x.data() || std::ssize(sums) != y.size())
                   sums.assign(y.data(), y.data() + y.size());
                 std::copy(sums.begin(), sums.end(), y.data());
                 return status;
               });
}

}  // namespace

void AddHabits(Registry& registry) {
  Traits any_layout;
  any_layout.strides = Strides::kAny;
  any_layout.unaligned = true;
  Traits outer;
  outer.strides = Strides::kOuter;
  Traits unaligned;
  unaligned.unaligned = true;
  Traits unordered;
  unordered.deterministic = false;

  registry.Add("right.any_layout", Strided, any_layout);
  registry.Add("right.declared_atomics", Atomics, unordered);
  registry.Add("right.splits_rows", SplitsRows<1024, false>);
  registry.Add<WithScratch<true>>("right.clears_scratch");
  registry.Add("wrong.ignores_strides", Plain, outer);
  registry.Add("wrong.assumes_alignment", AssumesAlignment, unaligned);
  registry.Add("wrong.atomics", Atomics);
  registry.Add("wrong.shares_a_row", SharesARow);
  registry.Add("wrong.drops_remainder", SplitsRows<1024, true>);
  registry.Add("wrong.eight_threads_at_most", SplitsRows<8, false>);
  registry.Add("wrong.overwrites_input", SumsInItsInput);
  registry.Add<WithScratch<false>>("wrong.reads_scratch");
  registry.Add<StaleCounter>("wrong.stale_counter");
  AddStateful(registry);
}

}  // namespace assay::test
