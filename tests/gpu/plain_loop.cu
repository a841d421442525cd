// A ReLU that times itself in Prepare, with a plain loop between two events, and gives the
// nanoseconds for one call as its config. The runner's time for it should be the same.
#include <assay/plugin.h>

#include <algorithm>
#include <array>

namespace {

__global__ void ReluKernel(const float4* x, float4* y, int64_t count) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const float4 v = x[i];
  y[i] = make_float4(fmaxf(v.x, 0), fmaxf(v.y, 0), fmaxf(v.z, 0), fmaxf(v.w, 0));
}

void Start(cudaStream_t stream, const float* x, float* y, int64_t size) {
  assay::Launch(ReluKernel, (size / 4 + 255) / 256, 256, 0, stream,
                reinterpret_cast<const float4*>(x), reinterpret_cast<float4*>(y), size / 4);
}

class SelfTimed {
 public:
  assay::Status Prepare(assay::Planner& planner, assay::Cuda& cuda, const assay::Relu& /*op*/,
                        assay::In<float> x, assay::Out<float> /*y*/) {
    if (x.size() == 0 || x.size() % 4 != 0) return assay::Unsupported("it takes whole float4s");
    constexpr int kCalls = 200;
    const float* from = planner.Scratch<float>(x.size());
    float* to = planner.Scratch<float>(x.size());
    cudaEvent_t start = nullptr;
    cudaEvent_t stop = nullptr;
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    std::array<float, 9> milliseconds = {};
    for (float& taken : milliseconds) {
      cudaEventRecord(start, cuda.stream());
      for (int i = 0; i < kCalls; ++i) Start(cuda.stream(), from, to, x.size());
      cudaEventRecord(stop, cuda.stream());
      cudaEventSynchronize(stop);
      cudaEventElapsedTime(&taken, start, stop);
    }
    cudaEventDestroy(start);
    cudaEventDestroy(stop);
    std::sort(milliseconds.begin(), milliseconds.end());
    cuda.SetConfig(std::to_string(1e6 * milliseconds[milliseconds.size() / 2] / kCalls));
    return assay::Ok();
  }

  assay::Status Run(assay::Cuda& cuda, const assay::Relu& /*op*/, assay::In<float> x,
                    assay::Out<float> y) {
    Start(cuda.stream(), x.data(), y.data(), x.size());
    return assay::Ok();
  }
};

}  // namespace

ASSAY_PLUGIN(registry) { registry.Add<SelfTimed>("plain_loop"); }
