// Reads a kernel's device, op and dtypes from its signature, and rejects a wrong one with a single
// compile error.
#ifndef ASSAY_INTERNAL_SIGNATURE_H_
#define ASSAY_INTERNAL_SIGNATURE_H_

#include <iterator>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "assay/operand.h"
#include "assay/status.h"
#include "assay/view.h"

namespace assay::internal {

template <class Result, class... Parameters>
struct Signature {};
struct NoSignature {};

template <class R, class... P>
Signature<R, P...> SignatureOfPointer(R (*)(P...));
template <class R, class C, class... P>
Signature<R, P...> SignatureOfPointer(R (C::*)(P...));
template <class R, class C, class... P>
Signature<R, P...> SignatureOfPointer(R (C::*)(P...) const);

template <class F>
auto SignatureOf(const F& f, int /*preferred*/) -> decltype(SignatureOfPointer(f));
template <class F>
auto SignatureOf(const F& f, int /*preferred*/) -> decltype(SignatureOfPointer(&F::operator()));
template <class F>
NoSignature SignatureOf(const F& f, char /*fallback*/);

template <class Plan>
auto SignatureOfRun(int /*preferred*/) -> decltype(SignatureOfPointer(&Plan::Run));
template <class Plan>
NoSignature SignatureOfRun(char /*fallback*/);

template <class P>
struct Parameter {
  static constexpr bool kIsView = false;
  static constexpr uint32_t kFlags = 0;
  static constexpr AssayDType kDType = {};
};
template <class View, class T, uint32_t kRole>
struct ViewParameter {
  static constexpr bool kIsView = true;
  static constexpr uint32_t kFlags = kRole;
  static constexpr AssayDType kDType = ElementType<std::remove_const_t<T>>::kDType;
  static View Make(const AssayTensor& tensor) { return View(tensor); }
};
template <class T>
struct Parameter<In<T>> : ViewParameter<In<T>, T, 0> {};
template <class T>
struct Parameter<Out<T>> : ViewParameter<Out<T>, T, kAssayOutput> {};
template <class View>
struct Parameter<std::optional<View>> : Parameter<View> {
  static constexpr uint32_t kFlags = Parameter<View>::kFlags | kAssayOptional;
  static std::optional<View> Make(const AssayTensor& tensor) {
    return tensor.ndim < 0 ? std::nullopt : std::optional<View>(View(tensor));
  }
};

template <class T, class = void>
inline constexpr bool kIsDevice = false;
template <class T>
inline constexpr bool kIsDevice<T&, std::void_t<decltype(T::kDevice)>> = true;
template <class T, class = void>
inline constexpr bool kIsOp = false;
template <class T>
inline constexpr bool kIsOp<T, std::void_t<decltype(T::kId), decltype(T::kOperands)>> = true;

// A copy of the op's operands, made at compile time. Using the static array itself would export it
// from the plugin, and two plugins' ops of one name would then share it.
template <class Op>
struct Declared {
  constexpr Declared() {
    for (size_t i = 0; i < kCount; ++i) {
      operands[i] = Op::kOperands[i].abi;
      over[i] = Op::kOperands[i].over;
    }
  }
  static constexpr size_t kCount = std::size(Op::kOperands);
  AssayOperand operands[kCount] = {};
  const char* over[kCount] = {};
};

// An op's struct has `kExtension` if it adds to a released one. See AssayOp.
template <class Op, class = void>
inline constexpr bool kIsExtended = false;
template <class Op>
inline constexpr bool kIsExtended<Op, std::void_t<decltype(Op::kExtension)>> = true;

// Counts the op's inputs or outputs: all of them, or up to the last one that is not optional.
template <class Op>
constexpr int CountOperands(uint32_t role, bool required) {
  int seen = 0;
  int count = 0;
  for (size_t i = 0; i < std::size(Op::kOperands); ++i) {
    const uint32_t flags = Op::kOperands[i].abi.flags;
    if ((flags & kAssayOutput) != role) continue;
    ++seen;
    if (!required || (flags & kAssayOptional) == 0) count = seen;
  }
  return count;
}

template <class... Views>
constexpr bool InputsComeFirst() {
  const uint32_t roles[] = {0, (Parameter<Views>::kFlags & kAssayOutput)...};
  for (size_t i = 1; i <= sizeof...(Views); ++i) {
    if (roles[i] < roles[i - 1]) return false;
  }
  return true;
}

// Compilers print these template arguments beside the message.
template <class Op, int kExpectedInputs, int kFoundInputs, int kExpectedOutputs, int kFoundOutputs>
constexpr bool CheckOperandCounts() {
  constexpr bool kInputs =
      kFoundInputs >= kExpectedInputs && kFoundInputs <= CountOperands<Op>(0, false);
  constexpr bool kOutputs =
      kFoundOutputs >= kExpectedOutputs && kFoundOutputs <= CountOperands<Op>(kAssayOutput, false);
  static_assert(kInputs && kOutputs,
                "assay: expected one assay::In<T> for each of the op's inputs, then one "
                "assay::Out<T> for each of its outputs; `assay list --ops` names them");
  return kInputs && kOutputs;
}

template <class R, class Device, class Op, class... Views>
constexpr bool CheckParts() {
  constexpr bool kStatus = std::is_same_v<R, Status>;
  constexpr bool kDevice = kIsDevice<Device>;
  constexpr bool kViews = (Parameter<Views>::kIsView && ...);
  constexpr bool kTypes = ((Parameter<Views>::kDType.bits != 0) && ...);
  if constexpr (!kStatus) {
    static_assert(kStatus, "assay: expected the kernel to return assay::Status");
  } else if constexpr (!kDevice) {
    static_assert(kDevice, "assay: expected assay::Cpu& or assay::Cuda& as the first parameter");
  } else if constexpr (!kIsOp<Op>) {
    static_assert(kIsOp<Op>,
                  "assay: expected an op, such as const assay::RmsNorm&, as the second parameter");
  } else if constexpr (!kViews) {
    static_assert(kViews, "assay: expected assay::In<T> or assay::Out<T> for each operand");
  } else if constexpr (!kTypes) {
    static_assert(
        kTypes,
        "assay: expected elements of float, assay::f16, assay::bf16, a type of "
        "<assay/dtype.h> or an integer type; for another type, specialise assay::ElementType");
  } else if constexpr (!InputsComeFirst<Views...>()) {
    static_assert(InputsComeFirst<Views...>(),
                  "assay: expected every assay::In<T> before the first assay::Out<T>");
  } else {
    constexpr int kOutputs = (0 + ... + ((Parameter<Views>::kFlags & kAssayOutput) != 0));
    constexpr int kInputs = static_cast<int>(sizeof...(Views)) - kOutputs;
    return CheckOperandCounts<Op, CountOperands<Op>(0, true), kInputs,
                              CountOperands<Op>(kAssayOutput, true), kOutputs>();
  }
  return false;
}

// In a function, because Clang follows a failed assertion in a class with a second error.
template <class S>
constexpr bool Reject() {
  static_assert(sizeof(S) == 0,
                "assay: expected a kernel like assay::Status Kernel(assay::Cpu&, const Op&, "
                "assay::In<T>..., assay::Out<T>...), or a class with such a Run");
  return false;
}

template <class S>
struct KernelSignature {
  static constexpr bool kValid = Reject<S>();
};

template <class R, class DeviceRef, class OpRef, class... Views>
struct KernelSignature<Signature<R, DeviceRef, OpRef, Views...>> {
  using Device = std::decay_t<DeviceRef>;
  using Op = std::decay_t<OpRef>;
  static constexpr bool kValid = CheckParts<R, DeviceRef, Op, std::decay_t<Views>...>();

  template <class F, class... First>
  static constexpr bool kAccepts =
      std::is_invocable_r_v<Status, F, First..., Device&, const Op&, std::decay_t<Views>...>;

  static std::vector<AssayOperand> Operands() {
    std::vector<AssayOperand> operands = {
        AssayOperand{nullptr, Parameter<std::decay_t<Views>>::kDType,
                     Parameter<std::decay_t<Views>>::kFlags, 0}...};
    constexpr Declared<Op> kDeclared;
    size_t next[2] = {0, static_cast<size_t>(CountOperands<Op>(0, false))};
    for (AssayOperand& operand : operands) {
      operand.name = kDeclared.operands[next[operand.flags & kAssayOutput]++].name;
    }
    return operands;
  }

  // Calls `f` with the views of `tensors`.
  template <class F>
  static Status Call(const F& f, const AssayTensor* tensors) {
    return Call(f, tensors, std::index_sequence_for<Views...>());
  }
  template <class F, size_t... kIndex>
  static Status Call(const F& f, const AssayTensor* tensors, std::index_sequence<kIndex...>) {
    return f(Parameter<std::decay_t<Views>>::Make(tensors[kIndex])...);
  }
};

}  // namespace assay::internal

#endif  // ASSAY_INTERNAL_SIGNATURE_H_
