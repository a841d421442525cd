// The frame of the kernels that reduce over the last axis.
//
// From 1 to 512 threads share a row, as few as can keep it in registers, so that it is read from
// memory once however many passes the kernel makes. What does not fit is read again in each pass.
#ifndef ASSAY_KERNELS_CUDA_ROWS_CUH_
#define ASSAY_KERNELS_CUDA_ROWS_CUH_

#include "kernels/cuda/common.cuh"

namespace assay::cuda_backend {

// Kernels also state how many such blocks a multiprocessor must hold, which fixes their share of
// registers. Left to choose, ptxas spills a few to fit one more.
constexpr int kMaxRowThreads = 512;
constexpr int kHeldPacks = 4;

struct Rows {
  int64_t count;
  int width;
  int log_threads;  // Per row. Above a warp, a row has a block to itself.
};

// The kernel's first parameter is Rows.
template <class T, class... Parameters, class... Arguments>
Status LaunchRows(void (*kernel)(Rows, Parameters...), const Cuda& cuda, int64_t count,
                  int64_t width, Arguments... arguments) {
  if (width > kMaxAxis) return AxisTooLong();
  int log_threads = 0;
  while (1 << log_threads < kMaxRowThreads && (kHeldPacks * kPack<T> << log_threads) < width) {
    ++log_threads;
  }
  const int threads = 1 << log_threads;
  const int block = threads > kWarp ? threads : 4 * kWarp;
  return LaunchBlocks(kernel, cuda, CeilDiv(count, block / threads), block, 0,
                      Rows{count, static_cast<int>(width), log_threads}, arguments...);
}

// One value for each warp of a block.
__device__ inline float* WarpResults() {
  __shared__ float results[kMaxRowThreads / kWarp];
  return results;
}

// Reduces each group of `threads` neighbours, which is a power of two up to a warp, or else the
// whole block. All threads of the block must call it.
template <class Reduction>
__device__ float ReduceThreads(float value, int threads) {
  value = ReduceLanes<Reduction>(value, min(threads, kWarp));
  if (threads <= kWarp) return value;

  float* results = WarpResults();
  if (threadIdx.x % kWarp == 0) results[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = results[0];
  for (int i = 1; i < threads / kWarp; ++i) value = Reduction::Of(value, results[i]);
  __syncthreads();  // The next reduction writes them again.
  return value;
}

// One thread's share of a row of x, or with kAdd of x + addend. Threads past the last row have an
// empty share, and still take part in reductions.
template <class T, bool kAdd = false>
class Row {
 public:
  __device__ Row(const Rows& rows, const T* x, const T* addend = nullptr)
      : threads_(1 << rows.log_threads),
        index_(ThreadId() >> rows.log_threads),
        width_(index_ < rows.count ? rows.width : 0),
        first_(static_cast<int>(threadIdx.x & (threads_ - 1)) * kPack<T>),
        x_(x + start()),
        addend_(kAdd ? addend + start() : nullptr) {
    // All loads are under way before any is used.
    Bits bits[kHeldPacks];
#pragma unroll
    for (int i = 0; i < kHeldPacks; ++i) bits[i] = Fetch(Column(i));
#pragma unroll
    for (int i = 0; i < kHeldPacks; ++i) held_[i] = Values(bits[i]);
  }

  __device__ int64_t index() const { return index_; }
  // True in one thread of each row.
  __device__ bool leads() const { return first_ == 0; }
  // Of the row's first element in the tensor.
  __device__ int64_t start() const { return index_ * width_; }

  // Calls visit(pack, column, count) on each pack of this share.
  template <class Visit>
  __device__ void ForEach(const Visit& visit) const {
#pragma unroll
    for (int i = 0; i < kHeldPacks; ++i) {
      if (Column(i) < width_) visit(held_[i], Column(i), width_ - Column(i));
    }
#pragma unroll 1
    for (int column = Column(kHeldPacks); column < width_; column += threads_ * kPack<T>) {
      visit(Values(Fetch(column)), column, width_ - column);
    }
  }

  // Reduces term(element) over the whole row. All threads of the block must call it.
  template <class Reduction, class Term>
  __device__ float Reduce(const Term& term) const {
    float total = Reduction::kStart;
    ForEach([&](const Floats<T>& pack, int /*column*/, int count) {
#pragma unroll
      for (int i = 0; i < kPack<T>; ++i) {
        if (i < count) total = Reduction::Of(total, term(pack[i]));
      }
    });
    return ReduceThreads<Reduction>(total, threads_);
  }

  template <class Reduction>
  __device__ float Reduce() const {
    return Reduce<Reduction>([](float value) { return value; });
  }

 private:
  struct Bits {
    uint4 x;
    uint4 addend;
  };

  __device__ int Column(int pack) const { return first_ + pack * threads_ * kPack<T>; }

  __device__ Bits Fetch(int column) const {
    Bits bits = {LoadBits(x_ + column, width_ - column), {}};
    if constexpr (kAdd) bits.addend = LoadBits(addend_ + column, width_ - column);
    return bits;
  }

  __device__ static Floats<T> Values(const Bits& bits) {
    Floats<T> values = Widen<T>(bits.x);
    if constexpr (kAdd) {
      const Floats<T> addend = Widen<T>(bits.addend);
#pragma unroll
      for (int i = 0; i < kPack<T>; ++i) values[i] += addend[i];
    }
    return values;
  }

  int threads_;
  int64_t index_;
  int width_;
  int first_;
  const T* x_;
  const T* addend_;
  Floats<T> held_[kHeldPacks];
};

// The same share with nothing held, so each pass reads it again. It suits a single pass, and passes
// whose code is too long to repeat for each held pack.
template <class T>
struct StreamedRow {
  __device__ explicit StreamedRow(const Rows& rows)
      : threads(1 << rows.log_threads),
        index(ThreadId() >> rows.log_threads),
        width(index < rows.count ? rows.width : 0),
        first(static_cast<int>(threadIdx.x & (threads - 1)) * kPack<T>) {}

  // True in one thread of each row that has elements.
  __device__ bool Leads() const { return first == 0 && width > 0; }

  // Calls visit(column, count) for each pack of this share.
  template <class Visit>
  __device__ void ForEachPack(const Visit& visit) const {
#pragma unroll 1
    for (int column = first; column < width; column += threads * kPack<T>) {
      visit(column, width - column);
    }
  }

  // Calls visit(value, column) for each element of this share of the row at `start`.
  template <class Visit>
  __device__ void ForEachElement(const T* start, const Visit& visit) const {
    ForEachPack([&](int column, int count) {
      const Floats<T> pack = Load(start + column, count);
#pragma unroll
      for (int i = 0; i < kPack<T>; ++i) {
        if (i < count) visit(pack[i], column + i);
      }
    });
  }

  int threads;
  int64_t index;
  int width;  // Zero past the last row.
  int first;
};

}  // namespace assay::cuda_backend

#endif  // ASSAY_KERNELS_CUDA_ROWS_CUH_
