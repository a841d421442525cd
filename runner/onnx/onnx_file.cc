#include "runner/onnx/onnx_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <cstring>
#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "runner/base/files/text_file.h"
#include "runner/base/handles.h"
#include "runner/base/text.h"
#include "runner/onnx/basics.h"
#include "runner/onnx/schema.pb.h"

namespace assay::importer {
namespace {

namespace fs = std::filesystem;

uint64_t Number(const std::map<std::string, std::string>& entries, const char* key,
                uint64_t usual) {
  const auto found = entries.find(key);
  if (found == entries.end()) return usual;
  const std::string& text = found->second;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), usual);
  Require(error == std::errc() && end == text.data() + text.size(),
          "expected a whole number as the external data's {}, found `{}`", key, text);
  return usual;
}

bool StaysInside(const fs::path& relative) {
  return !relative.empty() && relative.is_relative() &&
         *relative.lexically_normal().begin() != "..";
}

fs::path Confined(const fs::path& folder, const std::string& location) {
  Require(location.find('\0') == std::string::npos && StaysInside(location),
          "expected external data inside the model's folder, found `{}`", location);
  std::error_code error;
  const fs::path root = fs::canonical(folder, error);
  fs::path file = error ? root : fs::canonical(root / location, error);
  Require(!error, "cannot open the external data `{}`: {}; it belongs beside the model", location,
          error.message());
  Require(StaysInside(file.lexically_relative(root)),
          "the external data `{}` is a link that leaves the model's folder; copy the file there",
          location);
  return file;
}

// For a tensor that the model keeps in another file, checks the place that its external_data
// `entries` give, and returns a function that reads its `bytes` from there later. The place must be
// a regular file inside `folder`, even after symbolic links are followed.
std::function<void(std::byte*)> ExternalData(const fs::path& folder,
                                             const std::map<std::string, std::string>& entries,
                                             size_t bytes) {
  const auto location = entries.find("location");
  Require(location != entries.end(), "expected a location for the external data, found none");
  const fs::path file = Confined(folder, location->second);
  const uint64_t offset = Number(entries, "offset", 0);
  const uint64_t length = Number(entries, "length", bytes);
  Require(length == bytes, "expected {} bytes of external data, found a length of {}", bytes,
          length);
  struct stat checked = {};
  Require(stat(file.c_str(), &checked) == 0 && S_ISREG(checked.st_mode),
          "expected the external data `{}` to be a regular file", location->second);
  const auto size = static_cast<uint64_t>(checked.st_size);
  Require(offset <= size && bytes <= size - offset,
          "expected {} bytes at offset {} of `{}`, which has only {}; was it copied whole?", bytes,
          offset, location->second, size);

  // Opened for each read, because a model may have more files than a process may hold open.
  return [=](std::byte* to) {
    const Fd fd(open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
    const int error = errno;
    Require(fd.get() >= 0, "cannot open {}: {}", Shown(file),
            std::generic_category().message(error));
    struct stat opened = {};
    bool intact = fstat(fd.get(), &opened) == 0 && opened.st_dev == checked.st_dev &&
                  opened.st_ino == checked.st_ino;
    for (size_t done = 0; intact && done < bytes;) {
      const ssize_t count =
          pread(fd.get(), to + done, bytes - done, static_cast<off_t>(offset + done));
      if (count < 0 && errno == EINTR) continue;
      intact = count > 0;
      done += count;
    }
    Require(intact, "{} changed or became unreadable after the model was loaded", Shown(file));
  };
}

void Parse(const std::filesystem::path& file, const char* what,
           google::protobuf::MessageLite& message) {
  const Fd fd(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  const int error = errno;
  Require(fd.get() >= 0, "cannot open it: {}", std::generic_category().message(error));
  std::array<char, 32> start = {};
  const bool folder = pread(fd.get(), start.data(), start.size() - 1, 0) < 0 && errno == EISDIR;
  const std::string_view text = start.data();
  Require(!folder, "expected {}, found a folder", what);
  Require(!text.starts_with("version https://git-lfs"),
          "expected {}, found a Git LFS pointer; run `git lfs pull`", what);
  Require(!text.starts_with("PK\3\4"),
          "expected {}, found a ZIP archive, such as a PyTorch checkpoint; export it with "
          "torch.onnx.export",
          what);
  Require(message.ParseFromFileDescriptor(fd.get()),
          "expected {}, found something else or only a part of one", what);
}

// Each number of a repeated field holds one element in its low bytes.
template <class Numbers>
std::string Packed(const Numbers& numbers, size_t width) {
  std::string bytes(numbers.size() * width, '\0');
  for (int i = 0; i < numbers.size(); ++i) std::memcpy(&bytes[i * width], &numbers[i], width);
  return bytes;
}

std::string TakeBytes(schema::TensorProto& tensor, const DType& dtype) {
  if (tensor.has_raw_data()) return std::move(*tensor.mutable_raw_data());
  const size_t width = dtype.Bytes(1);
  switch (tensor.data_type()) {
    case schema::TensorProto::FLOAT:
      return Packed(tensor.float_data(), width);
    case schema::TensorProto::DOUBLE:
      return Packed(tensor.double_data(), width);
    case schema::TensorProto::INT64:
      return Packed(tensor.int64_data(), width);
    case schema::TensorProto::UINT32:
    case schema::TensorProto::UINT64:
      return Packed(tensor.uint64_data(), width);
    default:
      return Packed(tensor.int32_data(), width);
  }
}

Value TakeTensor(schema::TensorProto& tensor, const std::filesystem::path& file) {
  Value value = {tensor.name(),
                 Value::Kind::kConstant,
                 &TypeOfCode(tensor.data_type()),
                 {tensor.dims().begin(), tensor.dims().end()},
                 {}};
  CheckDims(value.dims);
  const size_t size = value.bytes();
  if (tensor.data_location() == schema::TensorProto::EXTERNAL) {
    std::map<std::string, std::string> entries;
    for (const auto& entry : tensor.external_data()) entries[entry.key()] = entry.value();
    value.read = ExternalData(std::filesystem::absolute(file).parent_path(), entries, size);
  } else {
    const auto bytes = std::make_shared<std::string>(TakeBytes(tensor, *value.dtype));
    Require(bytes->size() == size, "expected {} bytes for {} {}, found {}", size, value.dtype->name,
            Text(value.dims), bytes->size());
    value.read = [bytes](std::byte* to) {
      std::ranges::copy(std::as_bytes(std::span(*bytes)), to);
    };
  }
  if (value.dtype == &Bool()) {
    value.read = [read = std::move(value.read), size](std::byte* to) {
      read(to);
      for (std::byte& flag : std::span(to, size)) flag = std::min(flag, std::byte{1});
    };
  }
  return value;
}

bool IsOwnDomain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

class Reader {
 public:
  explicit Reader(OnnxFile& file) : file_(file) {}

  FileGraph TakeGraph(schema::GraphProto& from, bool outermost) {
    FileGraph graph;
    std::set<std::string> constants;
    if (from.sparse_initializer_size() > 0) file_.unsupported.insert("sparse tensors");
    for (schema::TensorProto& tensor : *from.mutable_initializer()) {
      constants.insert(tensor.name());
      graph.initializers.push_back(Tensor(tensor));
    }
    for (const schema::ValueInfoProto& input : from.input()) {
      if (!outermost) {
        graph.inputs.emplace_back().name = input.name();
      } else if (!constants.contains(input.name())) {
        graph.inputs.push_back(Input(input));
      }
    }
    for (schema::NodeProto& node : *from.mutable_node()) graph.nodes.push_back(TakeNode(node));
    for (const schema::ValueInfoProto& output : from.output())
      graph.outputs.push_back(output.name());
    return graph;
  }

 private:
  Value Tensor(schema::TensorProto& tensor) {
    try {
      return TakeTensor(tensor, file_.path);
    } catch (const UnsupportedModel& lack) {
      file_.unsupported.insert(lack.what());
    } catch (const InputError& error) {
      throw InputError(fmt::format("tensor `{}`: {}", tensor.name(), error.what()));
    }
    return {tensor.name(), Value::Kind::kConstant, nullptr, {}, {}};
  }

  FileInput Input(const schema::ValueInfoProto& from) {
    const auto& type = from.type().tensor_type();
    FileInput input = {from.name(), nullptr, type.has_shape(), {}};
    try {
      RequireSupport(from.type().has_tensor_type(), "inputs that are no tensors");
      input.dtype = &TypeOfCode(type.elem_type());
    } catch (const UnsupportedModel& lack) {
      file_.unsupported.insert(lack.what());
    }
    std::vector<std::string>& names = file_.dynamic_dims;
    for (const auto& dim : type.shape().dim()) {
      if (dim.has_dim_value() && dim.dim_value() >= 0) {
        input.dims.push_back(dim.dim_value());
        continue;
      }
      const std::string name = dim.dim_param().empty() ? fmt::format("axis{}", input.dims.size())
                                                       : Printable(dim.dim_param());
      const int64_t index = std::ranges::find(names, name) - names.begin();
      if (index == std::ssize(names)) names.push_back(name);
      input.dims.push_back(-1 - index);
    }
    return input;
  }

  FileNode TakeNode(schema::NodeProto& from) {
    FileNode node;
    node.type = Printable(IsOwnDomain(from.domain()) ? from.op_type()
                                                     : from.domain() + "." + from.op_type());
    node.inputs.assign(from.input().begin(), from.input().end());
    node.outputs.assign(from.output().begin(), from.output().end());
    node.name =
        Printable(from.name().empty() && !node.outputs.empty() ? node.outputs[0] : from.name());
    for (schema::AttributeProto& given : *from.mutable_attribute()) {
      FileAttribute& attribute = node.attributes[given.name()];
      attribute.integers.assign(given.ints().begin(), given.ints().end());
      attribute.reals.assign(given.floats().begin(), given.floats().end());
      // Writers that follow proto3 leave a zero out.
      if (given.has_i() || given.type() == schema::AttributeProto::INT)
        attribute.integers = {given.i()};
      if (given.has_f() || given.type() == schema::AttributeProto::FLOAT)
        attribute.reals = {given.f()};
      constexpr int64_t kLargestExact = int64_t{1} << 53U;
      for (int64_t& number : attribute.integers)
        number = std::clamp(number, -kLargestExact, kLargestExact);
      attribute.text = given.s();
      if (given.has_t()) attribute.tensor = Tensor(*given.mutable_t());
      if (given.has_g())
        attribute.graph = std::make_shared<FileGraph>(TakeGraph(*given.mutable_g(), false));
    }
    return node;
  }

  OnnxFile& file_;
};

}  // namespace

OnnxFile ReadOnnxFile(const std::filesystem::path& file) {
  schema::ModelProto model;
  Parse(file, "an ONNX model", model);
  Require(model.graph().output_size() > 0,
          "expected an ONNX model with a graph and an output, found none");
  OnnxFile result;
  result.path = file;
  result.opset = 1;
  for (const auto& opset : model.opset_import()) {
    if (IsOwnDomain(opset.domain())) result.opset = opset.version();
  }
  // A file that is cut off after its graph still parses.
  Require(model.opset_import_size() > 0 || model.ir_version() < 3,
          "expected the model to name its opset, found none; was it copied whole?");
  result.graph = Reader(result).TakeGraph(*model.mutable_graph(), true);
  return result;
}

Value ReadTensorFile(const std::filesystem::path& file) {
  schema::TensorProto tensor;
  Parse(file, "an ONNX tensor", tensor);
  Require(tensor.has_data_type(), "expected an ONNX tensor, found one without a type");
  return TakeTensor(tensor, file);
}

}  // namespace assay::importer
