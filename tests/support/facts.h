// Machines and measured results, for tests of what is done with them.
#ifndef ASSAY_TESTS_SUPPORT_FACTS_H_
#define ASSAY_TESTS_SUPPORT_FACTS_H_

#include <string>

#include "runner/proto/result.pb.h"

namespace assay::test {

proto::Environment Avx2Cpu();
proto::Environment H100();

// Only the id, op/kernel/dtype/case, and its parts.
proto::Result Named(const std::string& id);

// One output with the error level 1, the output hash "bits", the input hash "in" and the reference
// values 1.5 and -200.
proto::Result Measured(const std::string& id, proto::Verdict verdict = proto::PASS,
                       proto::Cause cause = proto::NONE);

}  // namespace assay::test

#endif  // ASSAY_TESTS_SUPPORT_FACTS_H_
