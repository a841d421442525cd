// Reads an ONNX file into plain structs, so that the rest of the importer does not depend on ONNX's
// Protobuf schema. Tensors that the model keeps in other files are read only when they are needed.
#ifndef ASSAY_RUNNER_ONNX_ONNX_FILE_H_
#define ASSAY_RUNNER_ONNX_ONNX_FILE_H_

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runner/onnx/basics.h"

namespace assay::importer {

struct FileGraph;

// A single number is a list of one. Integers are clamped to ±2^53.
struct FileAttribute {
  Dims integers;
  std::vector<double> reals;
  std::string text;
  std::optional<Value> tensor;
  std::shared_ptr<const FileGraph> graph;
};

struct FileNode {
  std::string name;
  std::string type;                 // With its domain in front, unless that is ONNX's own.
  std::vector<std::string> inputs;  // An empty name leaves an operand out.
  std::vector<std::string> outputs;
  std::map<std::string, FileAttribute, std::less<>> attributes;
};

struct FileInput {
  std::string name;
  const DType* dtype = nullptr;
  bool has_shape = false;
  Dims dims;  // -1 - i stands for dynamic dimension i.
};

// A tensor or input whose type assay lacks has a null dtype, here and in an attribute, and
// OnnxFile::unsupported names the type.
struct FileGraph {
  // Without those that have an initializer. Those of a loop's body have only their names.
  std::vector<FileInput> inputs;
  std::vector<Value> initializers;
  std::vector<FileNode> nodes;
  std::vector<std::string> outputs;
};

struct OnnxFile {
  std::filesystem::path path;
  int64_t opset = 0;
  std::vector<std::string> dynamic_dims;
  std::set<std::string> unsupported;
  FileGraph graph;
};

// These throw InputError, which does not name the file.
OnnxFile ReadOnnxFile(const std::filesystem::path& file);
// Reads a TensorProto file as a constant.
Value ReadTensorFile(const std::filesystem::path& file);

}  // namespace assay::importer

#endif  // ASSAY_RUNNER_ONNX_ONNX_FILE_H_
