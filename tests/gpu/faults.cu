// One RMS norm, with each of the usual faults of CUDA kernels planted in turn. It is built for the
// simulator and for a GPU.
#include <assay/plugin.h>

namespace {

enum Fault {
  kNone,
  kMissingBarrier,
  kAtomics,
  kTailOverrun,
  kGridLimit,
  kMisaligned,
  kDivergentBarrier,
  kUnsetShared,
  kIllegalAddress,
  kReadPast,
  kLateOptIn,       // It asks for more than 48 KiB of shared memory, and does not count `sums`.
  kUnusedRacyRead,  // No fault.
  kInlinePtx,       // No fault, but the simulator cannot run it.
  kDefaultStream,
  kReadsOnDefaultStream,   // It copies x there, and computes on the right stream.
  kDeclaredDefaultStream,  // No fault.
  kUnjoinedStream,
  kJoinedStream  // No fault.
};

constexpr int kThreads = 64;

__global__ void Rms(Fault fault, const float* x, const float* gain, float* y, int width,
                    float epsilon) {
  __shared__ float sums[kThreads];
  const int thread = threadIdx.x;
  const size_t row = fault == kGridLimit ? blockIdx.y : blockIdx.x;
  x += row * width;
  y += row * width;
  if (fault == kIllegalAddress) y += size_t{1} << 44U;
  if (fault == kDivergentBarrier && thread >= width) __syncthreads();
  // Slow enough to outlast the runner's own stream.
  for (int i = 0; fault == kUnjoinedStream && i < 200; ++i) __nanosleep(100000);

  float sum = 0;
  if (fault == kInlinePtx) asm("mov.f32 %0, 0f00000000;" : "=f"(sum));
  if (fault == kReadPast && x[thread] == 12345) sum = 1;
  int done = 0;
  if (fault == kMisaligned) {
    for (int i = thread; i < width / 4; i += kThreads) {
      const float4 v = reinterpret_cast<const float4*>(x)[i];
      sum += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
    }
    done = width / 4 * 4;
  }
  for (int i = done + thread; i < width; i += kThreads) sum += x[i] * x[i];

  if (fault == kAtomics) {
    if (thread == 0) sums[0] = 0;
    __syncthreads();
    atomicAdd(&sums[0], sum);
    __syncthreads();
  } else {
    if (fault != kUnsetShared || thread < width) sums[thread] = sum;
    if (fault == kUnusedRacyRead) static_cast<void>(+*static_cast<volatile float*>(sums));
    __syncthreads();
    if (thread == 0) {
      for (int i = 1; i < kThreads; ++i) sums[0] += sums[i];
    }
    if (fault != kMissingBarrier) __syncthreads();
  }

  const float scale = rsqrtf(sums[0] / width + epsilon);
  for (int i = thread; i < width; i += kThreads) y[i] = x[i] * scale * gain[i];
  if (fault == kTailOverrun && row + 1 == gridDim.x && thread < -width % 4 + 4 && width % 4 != 0) {
    y[width + thread] = 0;
  }
}

constexpr int kMostSharedBytes = 63 << 10;
constexpr size_t kMostCopiedBytes = size_t{256} << 20U;

void* Allocate(size_t bytes) {
  void* memory = nullptr;
  cudaMalloc(&memory, bytes);
  return memory;
}

// A stream that starts after the work so far on `first`.
cudaStream_t Fork(cudaStream_t first, cudaStream_t second) {
  cudaEvent_t event = nullptr;
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  cudaEventRecord(event, first);
  cudaStreamWaitEvent(second, event);
  cudaEventDestroy(event);
  return second;
}

void Add(assay::Registry& registry, const char* name, Fault fault) {
  assay::Traits traits;
  traits.default_stream = fault == kDeclaredDefaultStream;
  registry.Add(
      name,
      [fault](assay::Cuda& cuda, const assay::RmsNorm& op, assay::In<float> x,
              assay::In<float> gain, assay::Out<float> y) {
        if (x.size() == 0) return assay::Ok();
        if (fault == kInlinePtx && x.dim(-1) % 2 == 1) return assay::Unsupported("an odd width");
        const size_t shared_bytes = fault == kLateOptIn ? x.dim(-1) * sizeof(float) : 0;
        if (shared_bytes > kMostSharedBytes) return assay::Unsupported("too wide");
        if (shared_bytes > 48 << 10)
          cudaFuncSetAttribute(Rms, cudaFuncAttributeMaxDynamicSharedMemorySize, kMostSharedBytes);
        const float* from = x.data();
        const auto start = [&](cudaStream_t stream) {
          const dim3 grid = fault == kGridLimit ? dim3(1, x.rows()) : dim3(x.rows());
          Rms<<<grid, kThreads, shared_bytes, stream>>>(fault, from, gain.data(), y.data(),
                                                        x.dim(-1), op.epsilon);
        };
        if (fault == kReadsOnDefaultStream) {
          static void* const kCopy = Allocate(kMostCopiedBytes);
          if (x.size() * sizeof(float) > kMostCopiedBytes) return assay::Unsupported("too large");
          cudaMemcpyAsync(kCopy, from, x.size() * sizeof(float), cudaMemcpyDeviceToDevice, nullptr);
          Fork(nullptr, cuda.stream());
          from = static_cast<const float*>(kCopy);
        }
        if (fault == kUnjoinedStream || fault == kJoinedStream) {
          cudaStream_t side = nullptr;
          cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
          start(Fork(cuda.stream(), side));
          if (fault == kJoinedStream) Fork(side, cuda.stream());
          cudaStreamDestroy(side);
          return assay::Ok();
        }
        start(fault == kDefaultStream || fault == kDeclaredDefaultStream ? nullptr : cuda.stream());
        return assay::Ok();
      },
      traits);
}

}  // namespace

ASSAY_PLUGIN(registry) {
  Add(registry, "planted.none", kNone);
  Add(registry, "planted.missing_barrier", kMissingBarrier);
  Add(registry, "planted.atomics", kAtomics);
  Add(registry, "planted.tail_overrun", kTailOverrun);
  Add(registry, "planted.grid_limit", kGridLimit);
  Add(registry, "planted.misaligned", kMisaligned);
  Add(registry, "planted.divergent_barrier", kDivergentBarrier);
  Add(registry, "planted.unset_shared", kUnsetShared);
  Add(registry, "planted.illegal_address", kIllegalAddress);
  Add(registry, "planted.read_past", kReadPast);
  Add(registry, "planted.late_opt_in", kLateOptIn);
  Add(registry, "planted.unused_racy_read", kUnusedRacyRead);
  Add(registry, "planted.inline_ptx", kInlinePtx);
  Add(registry, "planted.default_stream", kDefaultStream);
  Add(registry, "planted.declared_default_stream", kDeclaredDefaultStream);
  Add(registry, "planted.reads_on_default_stream", kReadsOnDefaultStream);
  Add(registry, "planted.unjoined_stream", kUnjoinedStream);
  Add(registry, "planted.joined_stream", kJoinedStream);
}
