// Kernels from oneDNN. Each is a function that fills a Program,
//
//   Status Build(Program& program, const Op& op, const Tensor&... operands);
//
// and AddKernel serves f32, f16 and bf16 with it. A result's `config` names the implementation.
#ifndef ASSAY_KERNELS_ONEDNN_BACKEND_H_
#define ASSAY_KERNELS_ONEDNN_BACKEND_H_

#include <array>
#include <optional>
#include <utility>

#include "assay/plugin.h"
#include "kernels/onednn/program.h"

namespace assay::onednn {

void AddActivations(Registry& registry);
void AddArithmetic(Registry& registry);
void AddConvs(Registry& registry);
void AddMatMuls(Registry& registry);
void AddNorms(Registry& registry);
void AddPools(Registry& registry);
void AddReductions(Registry& registry);
void AddSoftmaxes(Registry& registry);

template <class T>
using MaybeIn = std::optional<In<T>>;

inline constexpr AssayTensor kAbsent = {nullptr, 0, 0, -1, {}, nullptr, nullptr, 0};

template <class View>
const AssayTensor& Unwrap(const View& view) {
  if constexpr (requires { view.has_value(); }) {
    return view ? view->tensor() : kAbsent;
  } else {
    return view.tensor();
  }
}

template <class Op, auto kBuild, class... Views>
class Kernel {
 public:
  Status Prepare(Planner& planner, Cpu& cpu, const Op& op, Views... views) {
    const std::array<const AssayTensor*, sizeof...(Views)> operands = {&Unwrap(views)...};
    const auto build = [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return kBuild(program_, op, Tensor(*operands[kIndex], kIndex)...);
    };
    return program_.Prepare(planner, cpu, Tensor(*operands.back(), operands.size() - 1),
                            [&] { return build(std::index_sequence_for<Views...>()); });
  }
  Status Run(Cpu& cpu, const Op& /*op*/, Views... views) {
    return program_.Run(cpu, {Unwrap(views).data...});
  }

 private:
  Program program_;
};

// `Inputs` are In or MaybeIn. There is one output.
template <class Op, auto kBuild, template <class> class... Inputs>
void AddKernel(Registry& registry, const Traits& traits = {}) {
  registry.Add<Kernel<Op, kBuild, Inputs<float>..., Out<float>>>("onednn", traits);
  registry.Add<Kernel<Op, kBuild, Inputs<f16>..., Out<f16>>>("onednn", traits);
  registry.Add<Kernel<Op, kBuild, Inputs<bf16>..., Out<bf16>>>("onednn", traits);
}

}  // namespace assay::onednn

#endif  // ASSAY_KERNELS_ONEDNN_BACKEND_H_
