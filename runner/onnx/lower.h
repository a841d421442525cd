// From a file's nodes to a draft's.
#ifndef ASSAY_RUNNER_ONNX_LOWER_H_
#define ASSAY_RUNNER_ONNX_LOWER_H_

#include "runner/onnx/builder.h"
#include "runner/onnx/onnx_file.h"

namespace assay::importer {

// `inputs` has a value for each of the file's; one that can be read comes from a data set. Throws
// InputError, or UnsupportedModel with a list of all that is lacking.
void LowerFile(const OnnxFile& file, const std::vector<Value>& inputs, uint64_t seed,
               Builder& builder);

// The types of node that are understood, in alphabetical order.
std::vector<std::string> SupportedTypes();

}  // namespace assay::importer

#endif  // ASSAY_RUNNER_ONNX_LOWER_H_
