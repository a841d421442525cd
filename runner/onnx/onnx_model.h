// The importer's interface: it turns an ONNX file into a Graph for one shape and dtype. Loading
// needs no plugin, and reads no weight unless a shape depends on it. passes.h lists the steps.
#ifndef ASSAY_RUNNER_ONNX_ONNX_MODEL_H_
#define ASSAY_RUNNER_ONNX_ONNX_MODEL_H_

#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "runner/base/error.h"
#include "runner/onnx/graph/graph.h"

namespace assay {

// The file is valid, but uses ops or types that assay lacks. The message names them all.
class UnsupportedModel : public InputError {
 public:
  // `items` is a list such as "Det, type string".
  explicit UnsupportedModel(const std::string& items, const std::string& front = "")
      : InputError(front + items), front_size_(front.size()) {}
  std::string items() const { return what() + front_size_; }

 private:
  size_t front_size_;
};

// A fusion that is made only on request, because it takes nodes away from the kernels of other ops.
struct OptionalFusion {
  std::string op;
  std::vector<std::string> parts;  // Those other ops.
};
const std::vector<OptionalFusion>& OptionalFusions();

struct LoadOptions {
  // A size for each of OnnxModel::dynamic_dims(). Empty for the default shape.
  std::vector<int64_t> shape;
  // Every floating value that is left after folding gets this type, unless it is the file's main
  // type already. Finite constants saturate. Null keeps the file's types.
  const DType* dtype = nullptr;
  uint64_t seed = 0;  // Seeds the inputs, and the weights that the file draws from a Random op.
  bool fuse = true;
  std::set<std::string> fusions;  // The ops of the optional fusions to make.
  // A standard test's test_data_set_N folder. Its inputs take the place of generated ones and of
  // `shape`, and its outputs become Graph::stored.
  std::filesystem::path data_set;
};

namespace importer {
struct OnnxFile;
}

// A parsed file. Everything here throws InputError, which names the file.
class OnnxModel {
 public:
  explicit OnnxModel(const std::filesystem::path& file);

  // The inputs' dynamic dimensions, in the order in which they first appear: batch, sequence.
  const std::vector<std::string>& dynamic_dims() const;
  // 1 for the first dynamic dimension, and a small size for each other.
  std::vector<int64_t> DefaultShape() const;
  // Reads a --shape: `1x128`, or `batch=1,sequence=128`.
  std::vector<int64_t> ParseShape(std::string_view text) const;

  // Throws UnsupportedModel if the file uses ops or types that assay lacks.
  Graph Load(const LoadOptions& options) const;

 private:
  std::shared_ptr<const importer::OnnxFile> file_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_ONNX_ONNX_MODEL_H_
