// Registration, launches and 16-byte accesses, for all kernels of this backend.
#ifndef ASSAY_KERNELS_CUDA_COMMON_CUH_
#define ASSAY_KERNELS_CUDA_COMMON_CUH_

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <optional>

#include "assay/plugin.h"
#include "kernels/cuda/families.h"

namespace assay::cuda_backend {

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xFFFFFFFFU;
constexpr float kLog2E = 1.44269504F;
// Tensors may be larger, but a position along one axis is an int, with room to step past the end.
constexpr int64_t kMaxAxis = int64_t{1} << 30;

inline Traits BackendTraits() {
  Traits traits;
  traits.unaligned = true;
#ifdef __CUDA_ARCH_LIST__
  constexpr int kBuiltFor[] = {__CUDA_ARCH_LIST__};  // Oldest first.
  traits.hardware = "sm>=" + std::to_string(kBuiltFor[0] / 10);
#endif
  return traits;
}

// `pick` takes a value of an element type and returns the kernel for that type.
template <class Pick>
void AddForEachType(Registry& registry, Pick pick) {
  const Traits traits = BackendTraits();
  registry.Add("cuda", pick(float()), traits);
  registry.Add("cuda", pick(__half()), traits);
  registry.Add("cuda", pick(__nv_bfloat16()), traits);
}

// The same for a class, which a kernel must be to get scratch memory.
template <template <class> class Kernel>
void AddForEachType(Registry& registry) {
  const Traits traits = BackendTraits();
  registry.Add<Kernel<float>>("cuda", traits);
  registry.Add<Kernel<__half>>("cuda", traits);
  registry.Add<Kernel<__nv_bfloat16>>("cuda", traits);
}

inline Status AxisTooLong() { return Unsupported("an axis has more than 2^30 elements"); }

template <class T>
auto DataOrNull(const std::optional<T>& view) {
  return view ? view->data() : nullptr;
}

template <class Integer, class Step>
__host__ __device__ constexpr auto CeilDiv(Integer count, Step step) {
  return (count + step - 1) / step;
}

// Launches a one-dimensional grid, which may be empty.
template <class... Parameters, class... Arguments>
Status LaunchBlocks(void (*kernel)(Parameters...), const Cuda& cuda, int64_t blocks, int threads,
                    size_t shared_bytes, Arguments... arguments) {
  if (blocks > INT32_MAX) return Unsupported("it would take more than 2^31 blocks");
  if (blocks == 0) return Ok();
  kernel<<<static_cast<unsigned>(blocks), threads, shared_bytes, cuda.stream()>>>(arguments...);
  return Ok();
}

// Launches at least `count` threads, which ThreadId numbers.
template <class... Parameters, class... Arguments>
Status LaunchThreads(void (*kernel)(Parameters...), const Cuda& cuda, int64_t count,
                     Arguments... arguments) {
  constexpr int kThreads = 256;
  return LaunchBlocks(kernel, cuda, CeilDiv(count, kThreads), kThreads, 0, arguments...);
}

__device__ inline int64_t ThreadId() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

// Divides `index` by `size`, and returns the remainder. A GPU divides 32 bits much faster than 64.
__device__ inline int64_t Peel(int64_t& index, int64_t size) {
  const int64_t whole = index;
  const bool narrow = (whole | size) >> 32 == 0;
  index = narrow ? static_cast<uint32_t>(whole) / static_cast<uint32_t>(size) : whole / size;
  return whole - index * size;
}

// A pack is the elements in 16 bytes. Functions on packs take the `count` of elements that are
// left in the row, and go element by element at its tail or at an unaligned address.
template <class T>
constexpr int kPack = 16 / sizeof(T);

template <class T>
struct Floats {
  __device__ float& operator[](int i) { return values[i]; }
  __device__ float operator[](int i) const { return values[i]; }

  float values[kPack<T>];
};

template <class T>
__device__ bool IsWholePack(const T* address, int64_t count) {
  return count >= kPack<T> && reinterpret_cast<uintptr_t>(address) % 16 == 0;
}

// Elements beyond `count` are zero. A thread does not wait for the load until it widens the bits.
template <class T>
__device__ uint4 LoadBits(const T* __restrict__ from, int64_t count) {
  if (IsWholePack(from, count)) return __ldg(reinterpret_cast<const uint4*>(from));
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t,
                                  std::conditional_t<sizeof(T) == 2, uint16_t, uint8_t>>;
  constexpr int kPerWord = kPack<T> / 4;
  uint32_t words[4] = {};
#pragma unroll
  for (int i = 0; i < kPack<T>; ++i) {
    if (i >= count) break;
    const uint32_t element = reinterpret_cast<const Bits*>(from)[i];
    words[i / kPerWord] |= element << (i % kPerWord * (32 / kPerWord));
  }
  return make_uint4(words[0], words[1], words[2], words[3]);
}

template <class T>
__device__ float AsFloat(T element) {
  return static_cast<float>(element);
}
__device__ inline float AsFloat(f8e4m3 element) { return ToFloat(element); }
__device__ inline float AsFloat(f8e8m0 element) { return ToFloat(element); }

template <class T>
__device__ Floats<T> Widen(uint4 bits) {
  T elements[kPack<T>];
  memcpy(static_cast<void*>(elements), &bits, sizeof bits);
  Floats<T> pack;
#pragma unroll
  for (int i = 0; i < kPack<T>; ++i) pack[i] = AsFloat(elements[i]);
  return pack;
}

template <class T>
__device__ Floats<T> Load(const T* from, int64_t count) {
  return Widen<T>(LoadBits(from, count));
}

// Stores value(i), rounded to nearest, as element i.
template <class T, class Value>
__device__ void Store(T* to, int64_t count, const Value& value) {
  T elements[kPack<T>];
#pragma unroll
  for (int i = 0; i < kPack<T>; ++i) elements[i] = static_cast<T>(value(i));
  if (IsWholePack(to, count)) {
    uint4 bits;
    memcpy(&bits, elements, sizeof bits);
    *reinterpret_cast<uint4*>(to) = bits;
    return;
  }
#pragma unroll
  for (int i = 0; i < kPack<T>; ++i) {
    if (i < count) to[i] = elements[i];
  }
}

// Reductions. Max and Min keep a NaN, which fmaxf and fminf would drop.
struct Sum {
  static constexpr float kStart = 0;
  __device__ static float Of(float a, float b) { return a + b; }
};
struct Max {
  static constexpr float kStart = -INFINITY;
  __device__ static float Of(float a, float b) { return b > a || b != b ? b : a; }
};
struct Min {
  static constexpr float kStart = INFINITY;
  __device__ static float Of(float a, float b) { return b < a || b != b ? b : a; }
};
// For a softmax, where a NaN spreads through the sum.
struct MaxNumber {
  static constexpr float kStart = -INFINITY;
  __device__ static float Of(float a, float b) { return fmaxf(a, b); }
};

// Reduces each group of `lanes` neighbours, a power of two. The whole warp must call it.
template <class Reduction>
__device__ float ReduceLanes(float value, int lanes = kWarp) {
  for (int step = lanes / 2; step > 0; step /= 2) {
    value = Reduction::Of(value, __shfl_xor_sync(kAllLanes, value, step));
  }
  return value;
}

// For the difference between a logit and the largest one.
__device__ inline float ExpOfGap(float gap) { return exp2f(gap * kLog2E); }

// Keeps a logit within ±cap, unless that is zero.
__device__ inline float SoftCap(float logit, float cap) {
  return cap == 0 ? logit : cap * tanhf(logit / cap);
}

}  // namespace assay::cuda_backend

#endif  // ASSAY_KERNELS_CUDA_COMMON_CUH_
