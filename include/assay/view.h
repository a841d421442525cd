// A kernel's view of its operands. Views are cheap to copy and valid during one call.
#ifndef ASSAY_VIEW_H_
#define ASSAY_VIEW_H_

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "assay/abi.h"
#include "assay/dtype.h"

namespace assay {

using Shape = std::vector<int64_t>;

namespace internal {

// It stands apart so that Axis is small enough to be inlined into a kernel's loops.
[[noreturn]] inline void RefuseAxis(int axis, int rank) {
  throw std::out_of_range("axis " + std::to_string(axis) + " of a tensor of rank " +
                          std::to_string(rank));
}

inline int Axis(int axis, int rank) {
  if (axis < -rank || axis >= rank) RefuseAxis(axis, rank);
  return axis < 0 ? axis + rank : axis;
}

inline int64_t Product(const int64_t* dims, int count) {
  int64_t product = 1;
  for (int i = 0; i < count; ++i) product *= dims[i];
  return product;
}

template <class T>
class View {
 public:
  explicit View(const AssayTensor& tensor) : tensor_(&tensor) {}

  // On the kernel's device. In Prepare it is null unless the op marks the operand constant.
  T* data() const { return static_cast<T*>(tensor_->data); }
  int rank() const { return tensor_->ndim; }
  int64_t size() const { return Product(tensor_->shape, rank()); }
  Shape shape() const { return {tensor_->shape, tensor_->shape + rank()}; }
  // A negative axis counts from the end. Strides count elements.
  int64_t dim(int axis) const { return tensor_->shape[Axis(axis, rank())]; }
  int64_t stride(int axis) const { return tensor_->strides[Axis(axis, rank())]; }
  // The product of all dimensions but the last.
  int64_t rows() const { return Product(tensor_->shape, rank() - 1); }
  // Laid out as a DLTensor.
  const AssayTensor& tensor() const { return *tensor_; }

 private:
  const AssayTensor* tensor_;
};

}  // namespace internal

// Dense, row-major and aligned (64 bytes on a CPU, 256 on a GPU) unless the traits claim more.
//
// For an operand that the op marks optional, take std::optional<In<T>> to serve cases with and
// without it, In<T> to serve only those with it, or leave it out (last inputs and last outputs
// only) to serve only those without.
template <class T>
struct In : internal::View<const T> {
  using internal::View<const T>::View;
};

template <class T>
struct Out : internal::View<T> {
  using internal::View<T>::View;
};

}  // namespace assay

#endif  // ASSAY_VIEW_H_
