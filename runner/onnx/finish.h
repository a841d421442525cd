// From a draft to a graph that keeps all of graph.h's promises.
#ifndef ASSAY_RUNNER_ONNX_FINISH_H_
#define ASSAY_RUNNER_ONNX_FINISH_H_

#include "runner/onnx/builder.h"

namespace assay::importer {

// Makes ops of the floating arithmetic that is left, folds constants, drops what is dead and
// applies LoadOptions::dtype. Throws UnsupportedModel.
Graph Finish(Builder builder, const std::vector<std::string>& output_names, const DType* dtype);

}  // namespace assay::importer

#endif  // ASSAY_RUNNER_ONNX_FINISH_H_
