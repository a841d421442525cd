#include "kernels/eigen/stage.h"

#include <tuple>

#include "assay/minifloat.h"

namespace assay::eigen {
namespace {

bool IsDense(const AssayTensor& tensor) {
  int64_t stride = 1;
  for (int axis = tensor.ndim - 1; axis >= 0; stride *= tensor.shape[axis--]) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != stride) return false;
  }
  return true;
}

// Calls `copy(element, staged)` for each element of `tensor` and its place in `floats`.
template <class T, class Copy>
void Walk(const AssayTensor& tensor, float* floats, Copy copy) {
  const Source view(tensor);
  T* data = static_cast<T*>(tensor.data);
  const int64_t count = view.size();
  if (IsDense(tensor)) {
    for (int64_t i = 0; i < count; ++i) copy(data[i], floats[i]);
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    int64_t offset = 0;
    int64_t rest = i;
    for (int axis = tensor.ndim - 1; axis >= 0; rest /= tensor.shape[axis--]) {
      offset += rest % tensor.shape[axis] * tensor.strides[axis];
    }
    copy(data[offset], floats[i]);
  }
}

template <class Copy>
void WalkAny(const AssayTensor& tensor, float* floats, Copy copy) {
  if (tensor.dtype.bits == 32) return Walk<float>(tensor, floats, copy);
  if (tensor.dtype.code == kAssayBfloat) return Walk<bf16>(tensor, floats, copy);
  Walk<f16>(tensor, floats, copy);
}

// For inputs of eight or four bits, which are dense.
void WidenCodes(const AssayTensor& tensor, float* floats) {
  const int64_t count = Source(tensor).size();
  const auto widen = [&]<class T>(T /*type*/) {
    if (ElementType<T>::kDType.code != tensor.dtype.code ||
        ElementType<T>::kDType.bits != tensor.dtype.bits)
      return;
    const T* codes = static_cast<const T*>(tensor.data);
    for (int64_t i = 0; i < count; ++i) {
      if constexpr (ElementType<T>::kDType.bits == 4) {
        floats[i] = static_cast<float>(Unpack(codes, i));
      } else if constexpr (std::is_integral_v<T>) {
        floats[i] = codes[i];
      } else {
        floats[i] = ToFloat(codes[i]);
      }
    }
  };
  std::apply([&](auto... types) { (widen(types), ...); },
             std::tuple<int8_t, uint8_t, u4, f8e4m3, f8e8m0, f4e2m1>());
}

}  // namespace

void Stage::Prepare(const Planner& planner, const AssayTensor& operand) {
  if (operand.ndim < 0 || IsIndex(operand.dtype) || (operand.dtype.bits == 32 && IsDense(operand)))
    return;
  scratch_ = planner.Scratch<float>(Source(operand).size());
}

const AssayTensor& Stage::Open(const AssayTensor& operand, bool read) {
  floats_ = operand;
  if (scratch_ == nullptr) return floats_;
  floats_.data = scratch_;
  if (operand.dtype.bits <= 8) {
    WidenCodes(operand, scratch_);
  } else if (read) {
    WalkAny(operand, scratch_, [](const auto& from, float& to) { to = from; });
  }
  return floats_;
}

void Stage::WriteBack(const AssayTensor& operand) const {
  if (scratch_ != nullptr) WalkAny(operand, scratch_, [](auto& to, float from) { to = from; });
}

}  // namespace assay::eigen
