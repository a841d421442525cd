#include "runner/worker/kernel/plugin.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <fstream>

#include "runner/base/error.h"
#include "runner/worker/kernel/abi_messages.h"

namespace assay {

Loader OpenPlugin(const std::string& path) {
  std::string magic(4, '\0');
  std::ifstream(path, std::ios::binary).read(magic.data(), 4);
  if (magic != "\177ELF") {
    throw InputError(
        "it is not a shared library; build it with -shared -fPIC and pass the .so file, or pass a "
        ".py file");
  }
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    std::string why = FromAbi(dlerror());
    if (why.starts_with(path + ": ")) why.erase(0, path.size() + 2);
    const bool unlinked = why.starts_with("undefined symbol");
    throw InputError(why + (unlinked ? "; link the plugin with the library that defines it" : ""));
  }
  const auto entry = reinterpret_cast<const AssayPlugin* (*)()>(dlsym(library, ASSAY_ENTRY_POINT));
  const AssayPlugin* given = entry == nullptr ? nullptr : entry();
  if (given == nullptr) {
    throw InputError("it is no assay plugin: it lacks the symbol " ASSAY_ENTRY_POINT
                     "; add ASSAY_PLUGIN(registry) { ... } to one of its files");
  }
  const AssayPlugin plugin = CopySized(given);
  if (plugin.abi_version != ASSAY_ABI_VERSION || plugin.load == nullptr) {
    throw InputError(fmt::format(
        "expected plugin ABI version {}, found {}; rebuild it with this release's headers, or "
        "upgrade assay",
        ASSAY_ABI_VERSION, plugin.abi_version));
  }
  return plugin.load;
}

Plugin::Plugin(const Loader& load) {
  std::string message;
  const AssayRegistry registry = {
      sizeof registry, this,
      [](void* host, const AssayKernel* kernel) { static_cast<Plugin*>(host)->AddKernel(kernel); },
      [](void* host, const AssayOp* op) { static_cast<Plugin*>(host)->AddOp(op); },
      TextInto(message)};
  const int32_t status = load(&registry);
  if (status == kAssayError) throw InputError(message);
  if (status != kAssayOk) throw InputError("its registration threw: " + message);
  if (!error_.empty()) throw InputError(error_);
}

Plugin::~Plugin() {
  for (const Kernel& kernel : kernels_) {
    if (kernel.abi.destroy != nullptr) kernel.abi.destroy(kernel.abi.self);
  }
}

void Plugin::AddKernel(const AssayKernel* given) {
  auto& [description, abi] = kernels_.emplace_back(Kernel{{}, CopySized(given)});
  description.set_name(FromAbi(abi.name));
  description.set_op(FromAbi(abi.op));
  description.set_device(FromAbi(abi.device));
  description.set_reads_constants(abi.reads_constants != 0);
  try {
    *description.mutable_traits() = FromAbi(abi.traits);
    for (size_t i = 0; i < abi.operand_count; ++i)
      *description.add_operands() = FromAbi(abi.operands[i]);
  } catch (const InputError& error) {
    if (error_.empty()) error_ = fmt::format("kernel `{}`: {}", description.name(), error.what());
  }
}

void Plugin::AddOp(const AssayOp* given) {
  auto& [description, abi] = ops_.emplace_back(Op{{}, CopySized(given)});
  description.set_id(FromAbi(abi.id));
  description.set_version(abi.version);
  description.set_shape_format(FromAbi(abi.shape_format));
  description.set_row_ranges(abi.row_ranges != 0);
  description.set_folds(abi.fold != nullptr);
  *description.mutable_defaults() = FromAbi(abi.defaults);
  try {
    for (size_t i = 0; i < abi.operand_count; ++i)
      *description.add_operands() = FromAbi(abi.operands[i]);
  } catch (const InputError& error) {
    if (error_.empty()) error_ = fmt::format("op `{}`: {}", description.id(), error.what());
  }
}

proto::Catalogue Plugin::Describe() const {
  proto::Catalogue catalogue;
  for (const Op& op : ops_) *catalogue.add_ops() = op.description;
  for (const Kernel& kernel : kernels_) *catalogue.add_kernels() = kernel.description;
  return catalogue;
}

const Plugin::Op& Plugin::op(const std::string& id) const {
  for (const Op& op : ops_) {
    if (op.description.id() == id) return op;
  }
  throw InputError(fmt::format("the plugin no longer defines the op `{}`", id));
}

}  // namespace assay
