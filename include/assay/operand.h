// How an op struct names its operands and attributes:
//
//   struct Scale {
//     static constexpr const char* kId = "scale";
//     static constexpr Operand kOperands[] = {Input("x"), Input("bias").Optional(), Output("y")};
//     float factor = 1;
//     template <class Visit>
//     void Attributes(Visit& visit) { visit("factor", factor); }
//   };
//
// Inputs come before outputs. An attribute is a bool, an integer, a float or double, a
// std::string or a std::vector<int64_t>. An op without attributes needs no Attributes.
#ifndef ASSAY_OPERAND_H_
#define ASSAY_OPERAND_H_

#include "assay/abi.h"
#include "assay/dtype.h"

namespace assay {

struct Operand {
  // Some cases leave it out.
  constexpr Operand Optional() const { return With(kAssayOptional, abi.fill); }
  // Weights: Prepare may read them.
  constexpr Operand Constant() const { return With(kAssayConstant, abi.fill); }
  // An output with many right answers. The op's Validate judges it, in place of the reference.
  constexpr Operand Validated() const { return With(kAssayValidated, abi.fill); }
  // An input that the op's MakeInputs fits to the others, as offsets must fit a tensor's rows. The
  // runner never calls a kernel with integers of its own in it, and never repeats it along an axis.
  constexpr Operand Made() const { return With(kAssayMade, abi.fill); }
  // An output that every kernel writes over this input, as a cache is updated. A kernel gets the
  // same memory as both.
  constexpr Operand Over(const char* input) const { return {abi, input}; }
  // Filled with values between 0.5 and 2 in size, a few of them negative, whatever the recipe.
  constexpr Operand Gain() const { return With(0, kAssayFillGain); }
  // Filled with values between 0.5 and 2, under every recipe but `all_tiny`.
  constexpr Operand Positive() const { return With(0, kAssayFillPositive); }
  // Its type does not follow the test's, as for indices. Ids mention it only when it is not T.
  template <class T>
  constexpr Operand Usually() const {
    return {{abi.name, ElementType<T>::kDType, abi.flags, abi.fill}, over};
  }

  constexpr Operand With(uint32_t flags, int32_t fill) const {
    return {{abi.name, abi.dtype, abi.flags | flags, fill}, over};
  }

  AssayOperand abi;
  const char* over = nullptr;
};

constexpr Operand Input(const char* name) { return {{name, {0, 0, 0}, 0, kAssayFillSigned}}; }
constexpr Operand Output(const char* name) { return Input(name).With(kAssayOutput, 0); }

}  // namespace assay

#endif  // ASSAY_OPERAND_H_
