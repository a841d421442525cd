// A case's name says all that it is, and can be read back:
//
//   DIMS[-ATTRIBUTE[=VALUE]]...[-OPERAND[=DIMS]]...[-RECIPE | -OPERAND=RECIPE]
//
// as in `33x768-epsilon=1e-06-offset`. Attributes at their defaults are left out.
#ifndef ASSAY_RUNNER_BASE_CASE_NAME_H_
#define ASSAY_RUNNER_BASE_CASE_NAME_H_

#include <string>
#include <string_view>

#include "runner/proto/catalogue.pb.h"

namespace assay {

std::string CaseName(const proto::Op& op, const proto::CaseSpec& spec);

// Takes `33x768`, and also `33X768`, `33×768` and `(33, 768)`. Throws InputError.
std::vector<int64_t> ParseDims(std::string_view text, std::string_view expected);

// Reads what CaseName writes. Throws InputError. Whether the recipe exists and the shapes fit is
// for the op to say.
proto::CaseSpec ParseCase(const proto::Op& op, std::string_view text);

// `spec` with another value for one dimension. The axes of single operands that had the old value
// follow, unless it was 1, which may be a broadcast.
proto::CaseSpec Resized(proto::CaseSpec spec, int position, int64_t value);

// The end of a test's id that tells a variant from its case, such as `-threads=1`.
std::string VariantSuffix(const proto::Variant& variant);

// All of the op's attributes, with the values that `spec` gives.
google::protobuf::RepeatedPtrField<proto::Attribute> MergeAttributes(const proto::Op& op,
                                                                     const proto::CaseSpec& spec);

// "epsilon=1e-05", or the name alone for a flag that is set.
std::string AttributeText(const proto::Attribute& attribute);

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_CASE_NAME_H_
