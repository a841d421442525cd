// A whole CUDA plugin. assay_add_cuda_plugin builds it for a GPU and for the simulator:
//
//   assay --accuracy --plugin rms_norm_cuda.so
//   assay --accuracy --plugin rms_norm_cuda-sim.so --device cuda-sim
#include <assay/plugin.h>
#include <cuda_fp16.h>

namespace {

constexpr int kThreads = 64;

// The kernel that you already have: one block for each row.
template <class T>
__global__ void MyRms(const T* x, const T* gain, T* y, int width, float epsilon) {
  extern __shared__ float warp_sums[];
  x += size_t{blockIdx.x} * width;
  y += size_t{blockIdx.x} * width;

  float sum = 0;
  for (int i = threadIdx.x; i < width; i += kThreads) sum += float(x[i]) * float(x[i]);
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(0xFFFFFFFF, sum, step);
  if (threadIdx.x % 32 == 0) warp_sums[threadIdx.x / 32] = sum;
  __syncthreads();

  float squares = 0;
  for (int i = 0; i < kThreads / 32; ++i) squares += warp_sums[i];
  const float scale = rsqrtf(squares / width + epsilon);
  for (int i = threadIdx.x; i < width; i += kThreads) y[i] = float(x[i]) * scale * float(gain[i]);
}

template <class T>
assay::Status FastRms(assay::Cuda& cuda, const assay::RmsNorm& op, assay::In<T> x,
                      assay::In<T> gain, assay::Out<T> y) {
  if (x.size() == 0) return assay::Ok();
  MyRms<<<x.rows(), kThreads, kThreads / 32 * sizeof(float), cuda.stream()>>>(
      x.data(), gain.data(), y.data(), x.dim(-1), op.epsilon);
  return assay::Ok();
}

}  // namespace

ASSAY_PLUGIN(registry) {
  registry.Add("acme.fast", FastRms<float>);
  registry.Add("acme.fast", FastRms<__half>);
}
