// The `cudnn` backend: convolution and its gradients, pooling, softmax and batch norm.
#include <functional>
#include <numeric>
#include <vector>

#include "kernels/cudnn/kernel.h"

namespace assay::cudnn_backend {
namespace {

using nvidia::Attempt;

cudnnPoolingMode_t ModeOf(const MaxPool& /*op*/) { return CUDNN_POOLING_MAX; }
cudnnPoolingMode_t ModeOf(const AveragePool& op) {
  return op.count_include_pad ? CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING
                              : CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING;
}

template <class Op>
struct Pool {
  template <class T>
  class Kernel {
   public:
    Status Prepare(Planner& /*planner*/, Cuda& cuda, const Op& op, In<T> x, Out<T> y) {
      return Attempt([&] {
        d_ = DescribePool(op, ModeOf(op), kType<T>, x.shape(), y.shape());
        cuda.SetConfig(Cudnn::Get().Version());
      });
    }
    Status Run(Cuda& cuda, const Op& /*op*/, In<T> x, Out<T> y) {
      return Attempt([&] {
        ASSAY_CUDNN(cudnnPoolingForward, HandleFor(cuda), d_.pool.get(), &kOne, d_.x.get(),
                    x.data(), &kZero, d_.y.get(), y.data());
      });
    }

   private:
    PoolDescriptors d_;
  };
};

template <class Op, cudnnSoftmaxAlgorithm_t kAlgorithm>
struct Softmaxes {
  template <class T>
  class Kernel {
   public:
    Status Prepare(Planner& /*planner*/, Cuda& cuda, const Op& /*op*/, In<T> x, Out<T> /*y*/) {
      return Attempt([&] {
        rows_ = DescribeTensor(kType<T>, {x.rows(), x.dim(-1), 1, 1});
        cuda.SetConfig(Cudnn::Get().Version());
      });
    }
    Status Run(Cuda& cuda, const Op& /*op*/, In<T> x, Out<T> y) {
      return Attempt([&] {
        ASSAY_CUDNN(cudnnSoftmaxForward, HandleFor(cuda), kAlgorithm, CUDNN_SOFTMAX_MODE_INSTANCE,
                    &kOne, rows_.get(), x.data(), &kZero, rows_.get(), y.data());
      });
    }

   private:
    Tensor rows_;
  };
};

void CopyAndWait(const Cuda& cuda, void* to, const void* from, size_t bytes) {
  cudaError_t error = cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, cuda.stream());
  if (error == cudaSuccess) error = cudaStreamSynchronize(cuda.stream());
  if (error != cudaSuccess) throw nvidia::Stop(DeviceError(cudaGetErrorString(error)));
}

// cuDNN wants the four parameters in f32, whatever the type of x.
template <class T>
const float* Widened(Planner& planner, const Cuda& cuda, In<T> parameter) {
  std::vector<T> narrow(parameter.size());
  CopyAndWait(cuda, narrow.data(), parameter.data(), narrow.size() * sizeof(T));
  const std::vector<float> wide(narrow.begin(), narrow.end());
  auto* on_device = planner.Persistent<float>(parameter.size());
  CopyAndWait(cuda, on_device, wide.data(), wide.size() * sizeof(float));
  return on_device;
}

template <class T>
class BatchNormKernel {
 public:
  Status Prepare(Planner& planner, Cuda& cuda, const BatchNorm& /*op*/, In<T> x, In<T> gain,
                 In<T> bias, In<T> mean, In<T> variance, Out<T> /*y*/) {
    return Attempt([&] {
      const Shape shape = x.shape();
      const int64_t area =
          std::accumulate(shape.begin() + 2, shape.end(), int64_t{1}, std::multiplies<>());
      planes_ = DescribeTensor(kType<T>, {x.dim(0), x.dim(1), area, 1});
      channels_ = DescribeTensor(CUDNN_DATA_FLOAT, {1, x.dim(1), 1, 1});
      gain_ = Widened(planner, cuda, gain);
      bias_ = Widened(planner, cuda, bias);
      mean_ = Widened(planner, cuda, mean);
      variance_ = Widened(planner, cuda, variance);
      cuda.SetConfig(Cudnn::Get().Version());
    });
  }

  Status Run(Cuda& cuda, const BatchNorm& op, In<T> x, In<T> /*gain*/, In<T> /*bias*/,
             In<T> /*mean*/, In<T> /*variance*/, Out<T> y) {
    return Attempt([&] {
      ASSAY_CUDNN(cudnnBatchNormalizationForwardInference, HandleFor(cuda), CUDNN_BATCHNORM_SPATIAL,
                  &kOne, &kZero, planes_.get(), x.data(), planes_.get(), y.data(), channels_.get(),
                  gain_, bias_, mean_, variance_, op.epsilon);
    });
  }

 private:
  Tensor planes_;
  Tensor channels_;
  const float* gain_ = nullptr;
  const float* bias_ = nullptr;
  const float* mean_ = nullptr;
  const float* variance_ = nullptr;
};

void AddAll(Registry& registry) {
  AddConv(registry);
  AddConvBackward(registry);
  AddForEachType<Pool<MaxPool>::Kernel>(registry);
  AddForEachType<Pool<AveragePool>::Kernel>(registry);
  AddForEachType<Softmaxes<Softmax, CUDNN_SOFTMAX_ACCURATE>::Kernel>(registry);
  AddForEachType<Softmaxes<LogSoftmax, CUDNN_SOFTMAX_LOG>::Kernel>(registry);
  AddForEachType<BatchNormKernel>(registry);
}

}  // namespace
}  // namespace assay::cudnn_backend

ASSAY_PLUGIN(registry) { assay::cudnn_backend::AddAll(registry); }
