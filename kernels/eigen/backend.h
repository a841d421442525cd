// The plain baseline. Each kernel is written once, for dense floats on one thread, as
//
//   void Kernel(const Op& op, Source..., Target...);
//
// and AddKernel serves f32, f16 and bf16 with it, widening inputs and rounding outputs once. Codes
// arrive as floats too, and indices as they are.
#ifndef ASSAY_KERNELS_EIGEN_BACKEND_H_
#define ASSAY_KERNELS_EIGEN_BACKEND_H_

#include <Eigen/Core>
#include <array>
#include <optional>
#include <type_traits>
#include <utility>

#include "assay/plugin.h"
#include "kernels/eigen/stage.h"

namespace assay::eigen {

void AddActivations(Registry& registry);
void AddArithmetic(Registry& registry);
void AddAttention(Registry& registry);
void AddBatchNorms(Registry& registry);
void AddConvs(Registry& registry);
void AddEmbeddings(Registry& registry);
void AddMatMuls(Registry& registry);
void AddNorms(Registry& registry);
void AddPagedAttention(Registry& registry);
void AddPools(Registry& registry);
void AddQuantize(Registry& registry);
void AddQuantizedProducts(Registry& registry);
void AddReductions(Registry& registry);
void AddRopes(Registry& registry);
void AddScans(Registry& registry);
void AddSelections(Registry& registry);
void AddSoftmaxes(Registry& registry);
void AddTraining(Registry& registry);

template <class Float>
using ArrayOf =
    Eigen::Map<std::conditional_t<std::is_const_v<Float>, const Eigen::ArrayXf, Eigen::ArrayXf>>;

template <class Float>
ArrayOf<Float> Flat(const Dense<Float>& tensor) {
  return {tensor.data(), tensor.size()};
}

template <class Float>
ArrayOf<Float> Row(const Dense<Float>& tensor, int64_t row) {
  return {tensor.data() + row * tensor.dim(-1), tensor.dim(-1)};
}

// Staging copes with any strides, and Eigen's maps with any alignment. Each claim adds tests, so
// only some kernels make it.
inline Traits AnyLayout() {
  Traits traits;
  traits.strides = Strides::kAny;
  traits.unaligned = true;
  return traits;
}

// The element type of an operand that does not follow the test's dtype.
template <int kCode, int kBits>
using UsualType = std::conditional_t<
    kCode == kAssayInt, std::conditional_t<kBits == 64, int64_t, int32_t>,
    std::conditional_t<kCode == kAssayUInt, std::conditional_t<kBits == 4, u4, uint8_t>,
                       std::conditional_t<kBits == 8, f8e4m3, float>>>;

// Gives the operands at `kIndices` the type T, in place of their usual one.
template <class T, size_t... kIndices>
struct As {
  template <size_t kIndex, class Otherwise>
  using At = std::conditional_t<((kIndex == kIndices) || ...), T, Otherwise>;
};

// The types of a kernel's operands: T for those that follow the test's dtype.
template <class T, class First = As<void>, class Second = As<void>>
struct Types {
  template <class Op, size_t kIndex, AssayDType kUsual = Op::kOperands[kIndex].abi.dtype>
  using At = typename First::template At<
      kIndex,
      typename Second::template At<
          kIndex, std::conditional_t<kUsual.bits == 0, T, UsualType<kUsual.code, kUsual.bits>>>>;
};

template <class Op, size_t kIndex, class T>
struct OperandOf {
  static constexpr AssayOperand kAbi = Op::kOperands[kIndex].abi;
  static constexpr bool kOutput = (kAbi.flags & kAssayOutput) != 0;
  using Element = typename T::template At<Op, kIndex>;
  using Required = std::conditional_t<kOutput, Out<Element>, In<Element>>;
  using View =
      std::conditional_t<(kAbi.flags & kAssayOptional) != 0, std::optional<Required>, Required>;
  using Number = std::conditional_t<IsIndex(ElementType<Element>::kDType), Element, float>;
  using Floats = Dense<std::conditional_t<kOutput, Number, const Number>>;
};

template <class View>
AssayTensor TensorOf(const View& view) {
  return view.tensor();
}
template <class View>
AssayTensor TensorOf(const std::optional<View>& view) {
  AssayTensor absent = {};
  absent.ndim = -1;
  return view ? view->tensor() : absent;
}

template <class Op, auto kKernel, class T, size_t... kIndex>
class InFloat {
 public:
  Status Prepare(Planner& planner, Cpu& /*cpu*/, const Op& /*op*/,
                 typename OperandOf<Op, kIndex, T>::View... views) {
    (stages_[kIndex].Prepare(planner, TensorOf(views)), ...);
    return Ok();
  }

  Status Run(Cpu& /*cpu*/, const Op& op, typename OperandOf<Op, kIndex, T>::View... views) {
    kKernel(op, typename OperandOf<Op, kIndex, T>::Floats(
                    stages_[kIndex].Open(TensorOf(views), !OperandOf<Op, kIndex, T>::kOutput))...);
    ((OperandOf<Op, kIndex, T>::kOutput ? stages_[kIndex].WriteBack(TensorOf(views)) : void()),
     ...);
    return Ok();
  }

 private:
  std::array<Stage, sizeof...(kIndex)> stages_;
};

template <class Op, auto kKernel, class T>
void AddTyped(Registry& registry, const Traits& traits = {}) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    registry.Add<InFloat<Op, kKernel, T, kIndex...>>("eigen", traits);
  }
  (std::make_index_sequence<std::size(Op::kOperands)>());
}

template <class Op, auto kKernel>
void AddKernel(Registry& registry, const Traits& traits = {}) {
  AddTyped<Op, kKernel, Types<float>>(registry, traits);
  AddTyped<Op, kKernel, Types<f16>>(registry, traits);
  AddTyped<Op, kKernel, Types<bf16>>(registry, traits);
}

}  // namespace assay::eigen

#endif  // ASSAY_KERNELS_EIGEN_BACKEND_H_
