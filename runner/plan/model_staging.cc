#include "runner/plan/model_staging.h"

#include <fmt/core.h>

#include <algorithm>

#include "runner/base/machine.h"
#include "runner/base/problem.h"
#include "runner/device/device_kind.h"

namespace assay {
namespace {

// What the plainest code manages on a busy machine, after a start that may take this long.
constexpr double kStartSeconds = 30;
constexpr double kLeastFlopsPerSecond = 5e7;
constexpr double kLeastLoadedBytesPerSecond = 5e6;
constexpr double kLeastCheckedBytesPerSecond = 1e7;

// A program that holds its own kernels, or an interpreter, must be the worker.
const Source& ChooseHost(const Catalogue& catalogue, const std::vector<Offer>& offers) {
  const Source* host = nullptr;
  for (const Offer& offer : offers) {
    const Source& source = *offer.kernel->source;
    if (!source.python && !source.plugin.empty()) continue;
    if (host != nullptr && host->command.arguments[0] != source.command.arguments[0]) {
      throw InputError(fmt::format("a model runs in one process, and {} and {} each need their own",
                                   host->label, source.label));
    }
    if (host == nullptr) host = &source;
  }
  if (host != nullptr) return *host;
  // An old build may have an environment of its own, which finds its libraries.
  for (const Offer& offer : offers) {
    if (!offer.kernel->source->command.environment.empty()) return *offer.kernel->source;
  }
  return *(offers.empty() ? catalogue.kernels().front() : *offers.front().kernel).source;
}

}  // namespace

proto::ModelSpec SpecOf(const ModelCase& model, size_t load) {
  const LoadOptions& options = model.loads[load];
  proto::ModelSpec spec;
  spec.set_file(model.file);
  spec.mutable_shape()->Add(options.shape.begin(), options.shape.end());
  if (options.dtype != nullptr) spec.set_dtype(options.dtype->name);
  spec.set_seed(options.seed);
  spec.set_data_set(options.data_set);
  for (const std::string& op : options.fusions) spec.add_fusions(op);
  return spec;
}

StagedModel::StagedModel(const ModelCase& model, const ModelBackend& backend,
                         const proto::Environment& environment, bool library_on)
    : offers(OffersFor(*backend.catalogue, model, backend.binding)) {
  const Catalogue& catalogue = *backend.catalogue;
  source = &ChooseHost(catalogue, offers);
  *bound.mutable_spec() = SpecOf(model);
  bound.set_device(backend.binding.device);
  for (const auto& [op, count] : model.ops) *bound.add_ops() = catalogue.ops().at(op).description;
  for (const auto& [kernel, fallback] : offers) {
    proto::Candidate& candidate = *bound.add_candidates();
    candidate.set_plugin(kernel->source->plugin);
    candidate.set_index(kernel->index);
    candidate.set_kernel(kernel->name);
    candidate.set_op(kernel->op);
    candidate.mutable_dtypes()->Add(kernel->dtypes.begin(), kernel->dtypes.end());
    candidate.set_fallback(fallback);
    if (const auto why = WhyKernelIsSkipped(kernel->traits, environment, library_on))
      *candidate.mutable_excuse() = *why;
  }
}

ResourceLimits ModelResourceLimits(const Options& options, const ModelCase& model, double calls) {
  const double loading = model.weight_bytes / kLeastLoadedBytesPerSecond;
  const double seconds =
      options.timeout_seconds > 0
          ? options.timeout_seconds * calls + loading
          : kStartSeconds + loading + calls * model.instance.flops() / kLeastFlopsPerSecond;
  return {seconds,
          options.memory_limit_bytes > 0 ? options.memory_limit_bytes
                                         : std::max(UsableMemoryBytes() / 2, 1e9 + 2 * model.bytes),
          options.stop};
}

double NodeTimeLimit(const Options& options, const proto::Problem& node) {
  if (options.timeout_seconds > 0) return options.timeout_seconds;
  const Packing packing(node);
  const auto bytes = static_cast<double>(packing.input_bytes() + packing.output_bytes());
  return kStartSeconds + node.instance().flops() / kLeastFlopsPerSecond +
         bytes / kLeastCheckedBytesPerSecond;
}

}  // namespace assay
