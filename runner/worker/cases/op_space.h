// Reads the space that an op states, or assumes one from its shape, attributes and operands.
#ifndef ASSAY_RUNNER_WORKER_CASES_OP_SPACE_H_
#define ASSAY_RUNNER_WORKER_CASES_OP_SPACE_H_

#include <string>
#include <vector>

#include "runner/worker/kernel/plugin.h"

namespace assay {

// An assumed space is as wide as can be: the op's checks have not narrowed it. Throws InputError
// for a stated one that makes no sense.
proto::Space SpaceOf(const Plugin::Op& op);

// Whether the op states a space, or takes the shared cases. One that only lists its own may rely on
// limits that it never checks.
bool WelcomesGeneratedCases(const Plugin::Op& op);

// The names of the recipes in a stated space.
std::vector<std::string> StatedRecipes(const Plugin::Op& op);

// A name for each axis of the case's operand `index`, which is an output, or none if
// some are unknown.
std::vector<std::string> AxisNames(const Plugin::Op& op, const proto::Case& instance, int index);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_CASES_OP_SPACE_H_
