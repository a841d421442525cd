// Loads a plugin inside a worker, and converts between the C structs of the plugin ABI
// (include/assay/abi.h) and the Protobuf messages that the rest of the runner uses.
#ifndef ASSAY_RUNNER_WORKER_KERNEL_PLUGIN_H_
#define ASSAY_RUNNER_WORKER_KERNEL_PLUGIN_H_

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

#include "assay/abi.h"
#include "runner/proto/catalogue.pb.h"

namespace assay {

// Fills a registry, as AssayPlugin::load does.
using Loader = std::function<int32_t(const AssayRegistry*)>;

// Opens a plugin file, which then stays loaded. Throws InputError.
Loader OpenPlugin(const std::string& path);
// Opens a plugin as OpenPlugin does. A Python worker has one that also opens .py files.
using Opener = std::function<Loader(const std::string& path)>;

// The kernels and ops that one plugin has registered.
class Plugin {
 public:
  // After loading, only the functions, `self` and the plain numbers of `abi` remain valid.
  struct Kernel {
    proto::Kernel description;
    AssayKernel abi;
  };
  struct Op {
    proto::Op description;
    AssayOp abi;
  };

  // Throws InputError.
  explicit Plugin(const Loader& load);
  Plugin(const Plugin&) = delete;
  Plugin& operator=(const Plugin&) = delete;
  ~Plugin();

  proto::Catalogue Describe() const;
  const Kernel& kernel(size_t index) const { return kernels_.at(index); }
  const Op& op(const std::string& id) const;
  // Null unless it defines just that op, and not another with its id.
  const Op* Find(const proto::Op& description) const;

 private:
  void AddKernel(const AssayKernel* given);
  void AddOp(const AssayOp* given);

  std::vector<Kernel> kernels_;
  std::vector<Op> ops_;
  // An exception cannot pass through the plugin's code, so the first error waits here.
  std::string error_;
};

using Attributes = google::protobuf::RepeatedPtrField<proto::Attribute>;

// Copies a struct that starts with its own size. Fields that an older plugin lacks become zero.
template <class T>
T CopySized(const T* from) {
  T copy = {};
  std::memcpy(&copy, from, std::min(sizeof copy, from->struct_size));
  return copy;
}

// Null gives an empty string.
std::string FromAbi(const char* text);
Attributes FromAbi(AssayAttributes attributes);
// These two throw InputError.
proto::Operand FromAbi(const AssayOperand& operand);
proto::Traits FromAbi(const AssayTraits* abi);

// The results borrow from the arguments.
std::vector<AssayAttribute> ToAbi(const Attributes& attributes);
AssayShape ToAbi(const proto::Tensor& tensor);
// Returns a callback through which the plugin sets `text`, which is borrowed.
AssayText TextInto(std::string& text);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_KERNEL_PLUGIN_H_
