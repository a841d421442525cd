// What an op's reference and input maker work with: dense, row-major doubles.
#ifndef ASSAY_REFERENCE_H_
#define ASSAY_REFERENCE_H_

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "assay/abi.h"
#include "assay/view.h"

namespace assay {

// One shape for each input, or for each output. An absent input's is empty.
using Shapes = std::vector<Shape>;

// Rejects shapes or attributes from an op's InputShapes or OutputShapes.
inline void Require(bool condition, const std::string& expected) {
  if (!condition) throw std::invalid_argument(expected);
}

namespace internal {

class Values {
 public:
  explicit Values(AssayValues& values) : abi_(&values) {}

  // False for an optional operand that this case leaves out.
  bool present() const { return rank() >= 0; }
  int rank() const { return abi_->shape.rank; }
  int64_t dim(int axis) const { return abi_->shape.dims[Axis(axis, rank())]; }
  Shape shape() const { return {abi_->shape.dims, abi_->shape.dims + (present() ? rank() : 0)}; }
  int64_t size() const { return present() ? Product(abi_->shape.dims, rank()) : 0; }
  // A row runs along the last axis.
  int64_t rows() const { return present() ? Product(abi_->shape.dims, rank() - 1) : 0; }
  int64_t width() const { return rank() > 0 ? dim(-1) : 1; }
  // The type that the kernel sees.
  AssayDType dtype() const { return abi_->dtype; }

 protected:
  AssayValues& abi() const { return *abi_; }

 private:
  AssayValues* abi_;
};

}  // namespace internal

// An input, already rounded to its dtype. An op's Validate gets a kernel's outputs as these too.
class RefIn : public internal::Values {
 public:
  using Values::Values;
  const double* data() const { return abi().values; }
  double operator[](int64_t index) const { return data()[index]; }

  // For an output in Validate: the relative error that the kernel's traits add to each step.
  double looseness() const {
    return abi().struct_size > offsetof(AssayValues, looseness) ? abi().looseness : 0;
  }

  // Whether every element is a whole number that any dtype holds exactly.
  bool SmallIntegers() const {
    const int64_t count = size();
    for (int64_t i = 0; i < count; ++i) {
      if (!(std::abs(data()[i]) <= 8) || data()[i] != std::floor(data()[i])) return false;
    }
    return true;
  }
};

// An output. Everything starts as zero. A reference must set the values. If it says nothing about
// rounding errors, the runner estimates them by perturbing the inputs; stating them gives tighter
// limits at less cost. docs/accuracy.md derives the limits from these.
class RefOut : public internal::Values {
 public:
  using Values::Values;
  double* data() const { return abi().values; }
  double& operator[](int64_t index) const { return data()[index]; }

  // The rows wanted. An op that sets kRowRanges computes only these, at their usual indices.
  int64_t row_begin() const { return abi().row_begin; }
  int64_t row_end() const { return abi().row_end; }

  // How many terms the longest sum behind one element has.
  void SetTerms(int64_t terms) const { abi().terms = terms; }
  // Per element, how far it moves if every summed term is off by its own size. For a dot product
  // that is the sum of the products' magnitudes.
  double* magnitude() const { return Bounded(abi().magnitude); }
  // The same for the steps that are no sums: exponents, cancelling differences, library calls.
  double* sensitivity() const { return Bounded(abi().sensitivity); }
  // The same for intermediates that an ordinary kernel may round to the test's dtype, once for
  // each such rounding. RMS norm may round before the gain, so there it is the element's size.
  double* staged() const { return Bounded(abi().staged); }

  // Where many staged values round independently, the root of the sum of their squares, which is
  // far below `staged`. The statistics then use this. Get it before starting any thread.
  double* typical_staged() const {
    Require(abi().struct_size > offsetof(AssayValues, typical_staged),
            "this op needs a newer assay");
    return Bounded(abi().typical_staged(abi().host));
  }

  // Elements are copied or selected, so only the output's own rounding is allowed, and a tie must
  // be broken as the reference breaks it.
  void SetExact() const { abi().flags |= kAssayBounded; }
  // Each element is itself the sum, so terms of mixed sign keep its partial sums small. Pass true
  // when all terms are whole numbers: then any order of summation is exact, and must be.
  void SetDirectSum(bool whole_terms) const {
    abi().flags |= kAssayDirectSum | (whole_terms ? kAssayIntegerSum : 0);
  }

  // Another defensible answer for one element, such as NaN for a wholly masked row.
  void AlsoAccept(int64_t index, double value) const {
    abi().also_accept(abi().host, index, value);
  }
  // Any answer is defensible for this element, but it must be written.
  void Ignore(int64_t index) const { abi().ignore(abi().host, index); }
  // The elements that are ignored must still be finite.
  void KeepIgnoredFinite() const { abi().flags |= kAssayIgnoredAreFinite; }
  // The reference clamps to the range of the output's type, so a kernel must not overflow there.
  void MustSaturate() const { abi().flags |= kAssaySaturates; }

 private:
  double* Bounded(double* array) const {
    abi().flags |= kAssayBounded;
    return array;
  }
};

// Lets an op's MakeInputs replace the inputs that cannot be random. They arrive filled by the
// case's recipe, and are rounded to their dtypes before and after. To keep goldens portable, use
// only Random, Uniform, std::sqrt and arithmetic that the compiler does not contract.
class InputMaker {
 public:
  class Tensor : public internal::Values {
   public:
    using Values::Values;
    double* data() const { return abi().values; }
    double& operator[](int64_t index) const { return data()[index]; }
    // As the reference will see it, for code that both share.
    RefIn view() const { return RefIn(abi()); }
  };

  explicit InputMaker(const AssayOpCall& call) : call_(&call) {}

  Tensor input(int index) const { return Tensor(*call_->operands[index]); }
  // A name that the runner does not know is the op's own, and starts from random inputs.
  std::string_view recipe() const { return call_->recipe; }
  // Pure functions of the case, the seed and `counter`.
  uint64_t Random(uint64_t counter) const { return call_->random(call_->host, counter); }
  double Uniform(uint64_t counter) const {
    return static_cast<double>(Random(counter) >> 11U) * 0x1p-53;
  }

 private:
  const AssayOpCall* call_;
};

}  // namespace assay

#endif  // ASSAY_REFERENCE_H_
