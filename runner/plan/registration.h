// Checks what a plugin registers, and names its dtypes.
#ifndef ASSAY_RUNNER_PLAN_REGISTRATION_H_
#define ASSAY_RUNNER_PLAN_REGISTRATION_H_

#include <string>
#include <vector>

#include "runner/proto/catalogue.pb.h"

namespace assay {

// These throw InputError.
void CheckOp(const proto::Op& op);
void CheckKernel(const proto::Op& op, const proto::Kernel& kernel);

// As in ids: the kernel's distinct dtypes in order, but for operands that have their usual one.
std::string TestDType(const proto::Op& op, const proto::Kernel& kernel);
// One for each of the op's operands, those that the kernel leaves out too.
std::vector<std::string> OperandDTypes(const proto::Op& op, const proto::Kernel& kernel);

// The traits that widen limits or excuse differing bits, as they are printed.
std::vector<std::string> LooseTraits(const proto::Traits& traits);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_REGISTRATION_H_
