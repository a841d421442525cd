// The kernels and ops of one plugin, inside a worker.
#ifndef ASSAY_RUNNER_WORKER_KERNEL_PLUGIN_H_
#define ASSAY_RUNNER_WORKER_KERNEL_PLUGIN_H_

#include <cstdint>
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
// The same, in a worker that can open other kinds of file too.
using Opener = std::function<Loader(const std::string& path)>;

class Plugin {
 public:
  // Of the C structs, only the functions and `self` remain valid.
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

 private:
  void AddKernel(const AssayKernel* given);
  void AddOp(const AssayOp* given);

  std::vector<Kernel> kernels_;
  std::vector<Op> ops_;
  std::string error_;  // Exceptions cannot cross the boundary, so the first one waits here.
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_KERNEL_PLUGIN_H_
