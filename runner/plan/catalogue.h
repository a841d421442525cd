// Finds the plugins of a run, and lists every op and kernel that they register. The runner never
// loads a plugin itself, since that could crash it: a worker loads each one and describes it.
#ifndef ASSAY_RUNNER_PLAN_CATALOGUE_H_
#define ASSAY_RUNNER_PLAN_CATALOGUE_H_

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "runner/plan/options.h"

namespace assay {

struct OpEntry {
  proto::Op description;
  const Source* source;
};

// The code that a test is about. It is a KernelEntry or a ModelBackend, and this part of it is all
// that ids, selection, shards and reports need.
struct Implementation {
  // "op/kernel/dtype/", which a case's name completes to a test's id.
  std::string IdPrefix() const { return op + "/" + name + "/" + dtype + "/"; }

  std::string op;  // Or the model's name.
  std::string name;
  std::string dtype;
  std::string device;
  proto::Traits traits;
  const Source* source = nullptr;
  std::string flags = {};  // Those that a command needs for it to be planned, each after a space.
  proto::Check check = {};

  bool Is(uint32_t flag) const { return (check.flags() & flag) != 0; }
};

struct KernelEntry : Implementation {
  // A kernel that predates its op's extension declines it, so it gets such a case only on request.
  bool Knows(const proto::Case& instance) const {
    return knows_extension || !instance.extended() || instance.from_user();
  }

  uint32_t index;                        // Among the kernels of its source.
  std::vector<std::string> dtypes;       // One for each of the op's operands.
  std::vector<proto::Operand> operands;  // As the kernel declares them, with the op's `made`.
  bool knows_extension;
  bool comparand_only = false;  // It is only timed beside another.
};

// Describes how to start a worker for a shared library or a Python file. Throws InputError if there
// is no such file.
Source PluginSource(const std::string& path, const PythonOptions& python = {});

// The plugin that defines the built-in ops. It has no kernels.
Source ReferenceSource();

// Whether assay has kernels of this name, though this machine or this run may lack them.
bool IsBuiltInBackend(const std::string& name);

// Starts a worker and has it load `source`. Throws InputError with whatever stopped it.
class LoadedWorker : public Worker {
 public:
  // `setting` is one more variable for its environment, as NAME=VALUE.
  LoadedWorker(const Source& source, const Exchange& exchange, const Options& options,
               const std::string& setting = "");
  const proto::Catalogue& catalogue() const { return loaded_.catalogue(); }
  // The files that held its code once the source had loaded.
  std::set<std::string> CodeFiles() const;

  // Sends a quick request, such as one for cases, under a fixed time limit.
  proto::Reply Ask(const proto::Request& request) { return Call(request, limits_); }

 private:
  ResourceLimits limits_;
  proto::Reply loaded_;
};

class Catalogue {
 public:
  // The calling thread must outlive the workers of its sources. Throws InputError.
  explicit Catalogue(const Options& options);
  Catalogue(const Catalogue&) = delete;
  Catalogue& operator=(const Catalogue&) = delete;

  const std::map<std::string, OpEntry>& ops() const { return ops_; }
  // The message for an op that no plugin defines, with the nearest that one does.
  std::string NoSuchOp(const std::string& id) const;
  // They are sorted by op, dtype, device and name.
  const std::vector<KernelEntry>& kernels() const { return kernels_; }
  const std::deque<Source>& sources() const { return sources_; }

  // The files with the code that one of the user's plugins held once it had loaded.
  const std::set<std::string>& CodeFilesOf(size_t source) const { return code_files_[source]; }
  // A hash of the user's plugins and of the code that they load, whatever the files' names. Without
  // plugins it is of the built-in kernels. Installed files differ between machines that run one
  // build, so they count only `with_installed`, and then by their size alone, as they are many.
  std::string HashOfBuild(bool with_installed) const;

 private:
  void AddOps(const Source& source, const proto::Catalogue& offered);
  void AddKernels(const Source& source, const proto::Catalogue& offered);

  std::deque<Source> sources_;
  std::vector<std::set<std::string>> code_files_;  // For each source.
  std::map<std::string, OpEntry> ops_;
  std::vector<KernelEntry> kernels_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_CATALOGUE_H_
