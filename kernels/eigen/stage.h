// Presents an operand of any layout as dense floats, unless it holds indices.
#ifndef ASSAY_KERNELS_EIGEN_STAGE_H_
#define ASSAY_KERNELS_EIGEN_STAGE_H_

#include "assay/planner.h"
#include "assay/view.h"

namespace assay::eigen {

// The floats of one operand. An absent operand has a rank of -1.
template <class Float>
struct Dense : internal::View<Float> {
  using internal::View<Float>::View;
  bool present() const { return this->rank() >= 0; }
};
using Source = Dense<const float>;
using Target = Dense<float>;
template <class Integer>
using Indices = Dense<const Integer>;

constexpr bool IsIndex(AssayDType dtype) { return dtype.code == kAssayInt && dtype.bits >= 32; }

class Stage {
 public:
  // Takes scratch memory, unless the operand can be used as it is.
  void Prepare(const Planner& planner, const AssayTensor& operand);
  // Only the data, dtype, rank and shape of the result mean anything.
  const AssayTensor& Open(const AssayTensor& operand, bool read);
  void WriteBack(const AssayTensor& operand) const;

 private:
  float* scratch_ = nullptr;
  AssayTensor floats_ = {};
};

}  // namespace assay::eigen

#endif  // ASSAY_KERNELS_EIGEN_STAGE_H_
