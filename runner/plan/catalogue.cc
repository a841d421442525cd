#include "runner/plan/catalogue.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <future>
#include <set>
#include <tuple>

#include "runner/base/error.h"
#include "runner/base/hash.h"
#include "runner/base/install.h"
#include "runner/base/machine.h"
#include "runner/base/problem.h"
#include "runner/base/text.h"
#include "runner/device/device_kind.h"
#include "runner/plan/python_source.h"
#include "runner/plan/registration.h"
#include "runner/worker/ipc/parent/loaded_files.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

Source BuiltInSource(const fs::path& path) {
  Source source = PluginSource(path);
  source.built_in = true;
  return source;
}

std::deque<Source> FindSources(const Options& options) {
  std::deque<Source> sources = {ReferenceSource()};
  // Timing reports a speed-up over the built-in kernels, and a model needs them for its other
  // nodes.
  if (options.plugins.empty() || options.models.any() || !options.keep.empty() ||
      options.performance) {
    const fs::path folder = options.backend_folder.empty() ? PrivateFolder() / "plugins"
                                                           : fs::path(options.backend_folder);
    const std::set<fs::path> files(fs::directory_iterator(folder), {});
    for (const fs::path& file : files) {
      if (file.extension() == ".so") sources.push_back(BuiltInSource(file));
    }
  }
  if (std::optional<Source> torch = TorchBackend(options)) sources.push_back(std::move(*torch));
  for (const Source& given : options.plugins) {
    // A backend from another build of assay replaces this build's backend of that name.
    const auto same = std::ranges::find_if(sources, [&](const Source& source) {
      return source.plugin == given.plugin ||
             (source.built_in &&
              given.plugin.ends_with("/assay/plugins/" +
                                     fs::path(source.plugin).filename().string()));
    });
    if (same == sources.end()) {
      sources.push_back(given);
    } else {
      *same = given;
    }
  }
  return sources;
}

proto::Catalogue OfferOf(const Source& source, const Exchange& exchange, const Options& options,
                         std::set<std::string>& code_files) {
  try {
    const LoadedWorker worker(source.Untimed(), exchange, options);
    if (!source.built_in) code_files = worker.CodeFiles();
    return worker.catalogue();
  } catch (const InputError&) {
    if (!source.comparands_only) throw;
    return {};
  }
}

}  // namespace

Source PluginSource(const std::string& path, const PythonOptions& python) {
  std::error_code error;
  const fs::path file = fs::canonical(path, error);
  if (error)
    throw InputError(fmt::format("plugin {}: {}", Printable(path), Lower(error.message())));
  if (IsPythonFile(file.native())) return PythonSource(path, file, python);
  if (IsPythonFile(path)) return PythonSource(path, fs::absolute(path), python);
  return {path, file, {{PrivateFolder() / "assay-worker"}, {}}};
}

Source ReferenceSource() { return BuiltInSource(PrivateFolder() / "reference.so"); }

bool IsBuiltInBackend(const std::string& name) {
  std::error_code absent;
  return name == "torch" || fs::exists(PrivateFolder() / "plugins" / (name + ".so"), absent) ||
         std::ranges::any_of(DeviceKinds(), [&](const DeviceKind& kind) {
           return name == kind.plain_kernel || std::ranges::count(kind.optional_backends, name) > 0;
         });
}

LoadedWorker::LoadedWorker(const Source& source, const Exchange& exchange, const Options& options,
                           const std::string& setting)
    : Worker(source, exchange),
      limits_{options.timeout_seconds > 0 && !source.built_in
                  ? std::max(options.timeout_seconds, 2.0)
                  : 60,
              UsableMemoryBytes() / 2, options.stop} {
  proto::Request request;
  request.set_load(source.plugin);
  request.set_setting(setting);
  ResourceLimits loading = limits_;
  // Importing may build an extension.
  if (source.python) loading.seconds = source.WarmUpSeconds();
  proto::Reply reply = Call(request, loading);
  if (reply.has_fault()) {
    const proto::Fault& fault = reply.fault();
    throw InputError(fmt::format(
        "plugin {}: {}{}{}{}", Printable(source.label),
        fault.cause() == proto::NONE ? "" : "while loading, it ", fault.message(),
        source.python && fault.cause() == proto::TIMEOUT ? "; --warmup-timeout sets that" : "",
        fault.output().empty() ? "" : "\nIt printed:\n" + std::string(Trim(fault.output()))));
  }
  loaded_ = std::move(reply);
}

std::set<std::string> LoadedWorker::CodeFiles() const {
  std::set<std::string> files(loaded_.files().begin(), loaded_.files().end());
  for (std::string& file : MappedCode(process().pid())) files.insert(std::move(file));
  return files;
}

Catalogue::Catalogue(const Options& options)
    : sources_(FindSources(options)), code_files_(sources_.size()) {
  for (Source& source : sources_) {
    if (!source.python || source.command.server != nullptr) continue;
    source.untimed_server =
        std::make_shared<ForkServer>(source.command, source.WarmUpSeconds(), options.stop);
  }
  const Exchange exchange;
  std::vector<std::future<proto::Catalogue>> asked;
  asked.reserve(sources_.size());
  for (size_t i = 0; i < sources_.size(); ++i) {
    asked.push_back(std::async(std::launch::async, [&, i] {
      return OfferOf(sources_[i], exchange, options, code_files_[i]);
    }));
  }
  std::vector<proto::Catalogue> offered;
  offered.reserve(asked.size());
  for (auto& answer : asked) offered.push_back(answer.get());
  for (const auto add : {&Catalogue::AddOps, &Catalogue::AddKernels}) {
    for (size_t i = 0; i < sources_.size(); ++i) {
      try {
        (this->*add)(sources_[i], offered[i]);
      } catch (const InputError& error) {
        throw InputError(fmt::format("plugin {}: {}", Printable(sources_[i].label), error.what()));
      }
    }
  }

  const auto key = [](const KernelEntry& kernel) {
    return std::tie(kernel.op, kernel.dtype, kernel.device, kernel.name);
  };
  std::ranges::stable_sort(kernels_, {}, key);
  if (const auto twice = std::ranges::adjacent_find(kernels_, {}, key); twice != kernels_.end()) {
    const std::string& other = twice[1].source->label;
    throw InputError(fmt::format(
        "kernel `{}` is registered twice for {} in {} on {}, by {}{}; give one another name",
        twice->name, twice->op, twice->dtype, twice->device, Printable(twice->source->label),
        other == twice->source->label ? "" : " and by " + Printable(other)));
  }
}

std::string Catalogue::NoSuchOp(const std::string& id) const {
  std::vector<std::string> ids;
  ids.reserve(ops_.size());
  for (const auto& [known, op] : ops_) ids.push_back(known);
  return fmt::format("there is no op `{}`{}", Printable(id), DidYouMean(id, ids));
}

std::string Catalogue::HashOfBuild(bool with_installed) const {
  const bool built_in = std::ranges::all_of(sources_, &Source::built_in);
  std::set<std::string> parts;
  for (size_t i = 0; i < sources_.size(); ++i) {
    if (sources_[i].built_in != built_in) continue;
    if (!sources_[i].plugin.empty()) parts.insert(HashOfFile(sources_[i].plugin));
    for (const std::string& file : code_files_[i]) {
      std::error_code gone;
      if (!IsInstalled(file)) {
        parts.insert(HashOfFile(file));
      } else if (with_installed) {
        parts.insert(fmt::format("{} {}", file, fs::file_size(file, gone)));
      }
    }
  }
  return HashText(Hash(fmt::format("{}", fmt::join(parts, " "))));
}

void Catalogue::AddOps(const Source& source, const proto::Catalogue& offered) {
  if (offered.ops().empty() && offered.kernels().empty() && !source.built_in) {
    throw InputError("it registers nothing; call registry.Add inside ASSAY_PLUGIN");
  }
  for (const proto::Op& op : offered.ops()) {
    CheckOp(op);
    const auto [entry, added] = ops_.try_emplace(op.id(), OpEntry{op, &source});
    if (added) continue;
    // A later release may build in an op that a user has defined. The user's keeps its meaning.
    if (!entry->second.source->built_in) {
      throw InputError(fmt::format("op `{}` is already defined by {}; define it in one plugin",
                                   op.id(), Printable(entry->second.source->label)));
    }
    entry->second = {op, &source};
  }
}

void Catalogue::AddKernels(const Source& source, const proto::Catalogue& offered) {
  std::set<std::pair<std::string, std::string>> comparands;  // Each is an op and a kernel.
  for (const proto::Kernel& kernel : offered.kernels())
    comparands.emplace(kernel.op(), kernel.check().rival());
  for (int i = 0; i < offered.kernels_size(); ++i) {
    const proto::Kernel& kernel = offered.kernels(i);
    const auto op = ops_.find(kernel.op());
    if (op == ops_.end()) {
      throw InputError(
          fmt::format("kernel `{}` is for the op `{}`, which no plugin defines; add it with {}",
                      kernel.name(), kernel.op(), source.python ? "@assay.op" : "registry.AddOp"));
    }
    if (source.built_in && !op->second.source->built_in) continue;
    CheckKernel(op->second.description, kernel);
    const proto::Op& described = op->second.description;
    kernels_.push_back({{kernel.op(), kernel.name(), TestDType(described, kernel), kernel.device(),
                         kernel.traits(), &source},
                        static_cast<uint32_t>(i),
                        OperandDTypes(described, kernel),
                        {kernel.operands().begin(), kernel.operands().end()},
                        kernel.knows_extension()});
    kernels_.back().check = kernel.check();
    kernels_.back().comparand_only = comparands.contains({kernel.op(), kernel.name()});
    for (proto::Operand& operand : kernels_.back().operands)
      operand.set_made(described.operands(IndexOf(described.operands(), operand.name())).made());
  }
}

}  // namespace assay
