// One element of a reduction or of a pooling.
#ifndef ASSAY_REFERENCE_REDUCE_H_
#define ASSAY_REFERENCE_REDUCE_H_

#include <cstdint>
#include <span>

#include "assay/reference.h"

namespace assay::reference {

void SetSum(std::span<const double> terms, double divisor, const RefOut& y, int64_t index);
// The largest term for a `sign` of 1, the smallest for -1. A NaN may win or be passed over.
void SetExtreme(std::span<const double> terms, double sign, const RefOut& y, int64_t index);

}  // namespace assay::reference

#endif  // ASSAY_REFERENCE_REDUCE_H_
