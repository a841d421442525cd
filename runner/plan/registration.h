// Checks that the ops and kernels which a plugin registers are well formed, and derives the dtypes
// and traits that ids and reports show for a kernel.
#ifndef ASSAY_RUNNER_PLAN_REGISTRATION_H_
#define ASSAY_RUNNER_PLAN_REGISTRATION_H_

#include <string>
#include <vector>

#include "runner/proto/catalogue.pb.h"

namespace assay {

// These throw InputError.
void CheckOp(const proto::Op& op);
void CheckKernel(const proto::Op& op, const proto::Kernel& kernel);

// The dtype in the ids of a kernel's tests, such as "bf16" or "f16+f32". It lists the distinct
// dtypes of the operands in order, and leaves out an operand that has the dtype which the op gives
// it.
std::string TestDType(const proto::Op& op, const proto::Kernel& kernel);
// Returns a dtype for each of the op's operands, even for optional ones that the kernel does not
// take.
std::vector<std::string> OperandDTypes(const proto::Op& op, const proto::Kernel& kernel);

// The traits that widen limits or excuse differing bits, as they are printed.
std::vector<std::string> LooseTraits(const proto::Traits& traits);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_REGISTRATION_H_
