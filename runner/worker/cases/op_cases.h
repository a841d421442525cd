// Turns descriptions of cases, such as a --shape or an op's own list, into cases with a name, all
// attributes and the shape of every operand. That takes the op's code, so it happens in a worker.
#ifndef ASSAY_RUNNER_WORKER_CASES_OP_CASES_H_
#define ASSAY_RUNNER_WORKER_CASES_OP_CASES_H_

#include <optional>
#include <vector>

#include "runner/proto/worker.pb.h"
#include "runner/worker/kernel/plugin.h"

namespace assay {

// Returns the cases of `specs`, or the op's standard ones when `specs` is empty. Equal cases are
// returned once. Throws InputError for a case that the op rejects.
std::vector<proto::Case> ResolveCases(const Plugin::Op& op, std::vector<proto::CaseSpec> specs);

// One case, or nothing if the op rejects its shapes. Throws InputError if the op is faulty.
std::optional<proto::Case> TryCase(const Plugin::Op& op, const proto::CaseSpec& spec);

// The cases that the op lists, before their shapes are worked out.
std::vector<proto::CaseSpec> StandardSpecs(const Plugin::Op& op);

// Calls a function of the op, and returns its message. Throws InputError if that fails.
std::string CallOp(const Plugin::Op& op, AssayOpFunction function, AssayOpCall call);

// Whether the op takes the case's attributes and inputs, and gives its outputs the shapes they
// have, without far more work than the case states.
bool HasRightShapes(const Plugin::Op& op, const proto::Case& instance);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_CASES_OP_CASES_H_
