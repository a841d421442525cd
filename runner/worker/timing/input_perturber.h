// Changes the low bits of a few elements of an input, differently for each call, so that a kernel
// that recognises its inputs by their contents has to do its work every time.
#ifndef ASSAY_RUNNER_WORKER_TIMING_INPUT_PERTURBER_H_
#define ASSAY_RUNNER_WORKER_TIMING_INPUT_PERTURBER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "runner/base/dtype.h"

namespace assay {

class InputPerturber {
 public:
  // Looks for eight bytes of ordinary numbers, which stay ordinary, in floating-point `values`.
  static std::optional<InputPerturber> Find(const DType& dtype, std::span<const std::byte> values);

  size_t offset() const { return offset_; }
  // The next contents of those bytes.
  uint64_t Next() {
    flipped_ = (flipped_ - mask_) & mask_;
    return word_ ^ flipped_;
  }

 private:
  size_t offset_ = 0;
  uint64_t word_ = 0;
  uint64_t mask_ = 0;
  uint64_t flipped_ = 0;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_TIMING_INPUT_PERTURBER_H_
