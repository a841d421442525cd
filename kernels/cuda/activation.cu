// Activations. A thread takes one pack.
#include "kernels/cuda/common.cuh"

namespace assay::cuda_backend {
namespace {

__device__ float Logistic(float x) { return 1 / (1 + expf(-x)); }

// Keeps a NaN.
__device__ float ClampToUnit(float x) { return x < 0 ? 0 : x > 1 ? 1 : x; }

__device__ float Apply(const Relu& /*op*/, float x) { return x < 0 ? 0 : x; }
__device__ float Apply(const Sigmoid& /*op*/, float x) { return Logistic(x); }
__device__ float Apply(const Silu& /*op*/, float x) { return x * Logistic(x); }
__device__ float Apply(const Tanh& /*op*/, float x) { return tanhf(x); }
__device__ float Apply(const HardSwish& /*op*/, float x) {
  return x * ClampToUnit((x + 3) * (1.0F / 6));
}
__device__ float Apply(const HardSigmoid& op, float x) {
  return ClampToUnit(op.alpha * x + op.beta);
}
// (1 + tanh(u)) / 2 is the logistic function of 2u.
__device__ float Apply(const Gelu& op, float x) {
  if (op.tanh_form) return x * Logistic(x * (1.59576912F + 0.0713548163F * x * x));
  return 0.5F * x * (1 + erff(x * 0.707106781F));
}

template <class Op, class T>
__global__ void ActivationKernel(Op op, int64_t size, const T* x, T* y) {
  const int64_t at = ThreadId() * kPack<T>;
  if (at >= size) return;
  const Floats<T> pack = Load(x + at, size - at);
  Store(y + at, size - at, [&](int i) { return Apply(op, pack[i]); });
}

template <class Op, class T>
Status Run(Cuda& cuda, const Op& op, In<T> x, Out<T> y) {
  return LaunchThreads(ActivationKernel<Op, T>, cuda, CeilDiv(x.size(), kPack<T>), op, x.size(),
                       x.data(), y.data());
}

template <class Op>
void AddActivation(Registry& registry) {
  AddForEachType(registry, [](auto type) { return Run<Op, decltype(type)>; });
}

template <class T>
__global__ void SwiGluKernel(int64_t size, const T* gate, const T* up, T* y) {
  const int64_t at = ThreadId() * kPack<T>;
  if (at >= size) return;
  const uint4 gate_bits = LoadBits(gate + at, size - at);
  const Floats<T> ups = Load(up + at, size - at);
  const Floats<T> gates = Widen<T>(gate_bits);
  Store(y + at, size - at, [&](int i) { return gates[i] * Logistic(gates[i]) * ups[i]; });
}

template <class T>
Status RunSwiGlu(Cuda& cuda, const SwiGlu& /*op*/, In<T> gate, In<T> up, Out<T> y) {
  return LaunchThreads(SwiGluKernel<T>, cuda, CeilDiv(y.size(), kPack<T>), y.size(), gate.data(),
                       up.data(), y.data());
}

}  // namespace

void AddActivations(Registry& registry) {
  AddActivation<Gelu>(registry);
  AddActivation<Relu>(registry);
  AddActivation<Sigmoid>(registry);
  AddActivation<Silu>(registry);
  AddActivation<Tanh>(registry);
  AddActivation<HardSwish>(registry);
  AddActivation<HardSigmoid>(registry);
  AddForEachType(registry, [](auto type) { return RunSwiGlu<decltype(type)>; });
}

}  // namespace assay::cuda_backend
