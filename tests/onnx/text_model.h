// Models written in ONNX's text syntax.
#ifndef ASSAY_TESTS_ONNX_TEXT_MODEL_H_
#define ASSAY_TESTS_ONNX_TEXT_MODEL_H_

#include <map>
#include <string>
#include <vector>

#include "runner/onnx/onnx_model.h"
#include "tests/support/paths.h"

namespace assay::test {

// The bytes of a model whose graph is `(inputs) => (outputs) <initializers> {nodes}`. With
// `external`, the first initializer has those external_data entries instead of its values.
std::string ModelBytes(const std::string& graph, int opset = 18,
                       const std::map<std::string, std::string>& external = {});

// Also checks that the graph keeps its promises.
Graph LoadText(const std::string& graph, const LoadOptions& options = {}, int opset = 18);

// Those of the nodes that are no views, joined by spaces.
std::string Labels(const Graph& graph);
// Of an input or a constant.
std::vector<double> Numbers(const Value& value);

}  // namespace assay::test

#endif  // ASSAY_TESTS_ONNX_TEXT_MODEL_H_
