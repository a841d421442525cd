// The gradients of convolution. Which of them are deterministic depends on the case.
#include <memory>
#include <optional>

#include "kernels/cudnn/gradient_plan.h"
#include "kernels/cudnn/kernel.h"

namespace assay::cudnn_backend {
namespace {

template <class T>
class ConvBackwardKernel {
 public:
  Status Prepare(Planner& planner, Cuda& cuda, const ConvBackward& op, In<T> x, In<T> w, In<T> dy,
                 Out<T> /*dx*/, Out<T> /*dw*/, std::optional<Out<T>> /*dbias*/) {
    return nvidia::Attempt([&] {
      plan_ = std::make_unique<GradientPlan>(Cudnn::Get(), HandleFor(cuda), op, kType<T>, x.shape(),
                                             w.shape(), dy.shape());
      workspace_ = planner.Scratch<char>(static_cast<int64_t>(plan_->WorkspaceBytes()));
      cuda.SetConfig(Cudnn::Get().Version() + " " + plan_->Describe());
      planner.Refine(plan_->Refined(CudnnTraits()));
    });
  }

  Status Run(Cuda& cuda, const ConvBackward& /*op*/, In<T> x, In<T> w, In<T> dy, Out<T> dx,
             Out<T> dw, std::optional<Out<T>> dbias) {
    return nvidia::Attempt([&] {
      plan_->Run(HandleFor(cuda), {x.data(), w.data(), dy.data(), dx.data(), dw.data(),
                                   dbias ? dbias->data() : nullptr, workspace_});
    });
  }

 private:
  std::unique_ptr<GradientPlan> plan_;
  void* workspace_ = nullptr;
};

}  // namespace

void AddConvBackward(Registry& registry) { AddForEachType<ConvBackwardKernel>(registry); }

}  // namespace assay::cudnn_backend
