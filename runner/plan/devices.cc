#include "runner/plan/devices.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "runner/base/error.h"
#include "runner/base/install.h"
#include "runner/base/text.h"
#include "runner/device/cpu_identity.h"
#include "runner/plan/gpus.h"
#include "runner/plan/selection.h"

namespace assay {
namespace {

proto::Reply Identify(const std::string& device, const Options& options) {
  proto::Reply reply;
  if (options.every_device) return reply;
  for (const proto::Environment& imagined : options.imagined) {
    if (imagined.device() != device) continue;
    *reply.mutable_environment() = imagined;
    return reply;
  }
  if (device == "cpu") {
    *reply.mutable_environment() = IdentifyCpu();
    return reply;
  }
  const Exchange exchange;
  proto::Request request;
  request.set_identify(device);
  return Worker(PluginSource(PrivateFolder() / "reference.so"), exchange)
      .Call(request, {120, HUGE_VAL, options.stop});
}

}  // namespace

std::future<proto::Reply> IdentifyGpu(const Options& options, const Catalogue& catalogue) {
  const Selection selection(options);
  const bool needed = options.keep.empty() && options.drop.empty() && !options.models.any() &&
                      std::ranges::any_of(catalogue.kernels(), [&](const KernelEntry& kernel) {
                        return kernel.description.device() == "cuda" && selection.MayTake(kernel);
                      });
  return std::async(needed ? std::launch::async : std::launch::deferred,
                    [&options] { return Identify("cuda", options); });
}

void FindDevices(const Options& options, std::future<proto::Reply> gpu, Plan& plan) {
  std::map<std::string, std::set<std::string>> kernels;
  std::map<std::string, int64_t> counts;
  std::map<const KernelEntry*, int64_t> uses;
  if (!options.device.empty()) kernels[options.device];
  for (const Job& job : plan.jobs) {
    for (const Test& test : job.tests) ++uses[test.kernel];
  }
  for (const auto& [kernel, count] : uses) {
    kernels[kernel->description.device()].insert(kernel->description.name());
    counts[kernel->description.device()] += count;
  }
  std::map<std::string, uint32_t> found;
  for (const auto& [device, names] : kernels) {
    proto::Reply reply = device == "cuda" ? gpu.get() : Identify(device, options);
    const std::string& why = reply.fault().message();
    // A GPU that is there, but full or broken, must not turn into skipped tests.
    if (reply.has_fault() && reply.fault().cause() != proto::UNAVAILABLE && !options.listing) {
      throw InputError(fmt::format("device {}: {}; --device cpu leaves it out", device, why));
    }
    if (reply.has_fault() && device != options.device) {
      plan.notes.push_back(fmt::format("skipped {} on {} ({}): {}", Count(counts[device], "test"),
                                       device, fmt::join(names, ", "), why));
      continue;
    }
    if (reply.has_fault() && !options.listing)
      throw InputError(fmt::format("--device {}: {}", device, why));
    found[device] = plan.environments.size();
    plan.environments.emplace_back(reply.environment()).set_device(device);
    if (device == "cuda" && !options.listing)
      ShareAmongGpus(options, plan.environments.back(), plan);
  }
  for (Job& job : plan.jobs) {
    std::erase_if(job.tests, [&](const Test& test) {
      return !found.contains(test.kernel->description.device());
    });
    for (Test& test : job.tests) {
      test.environment = found[test.kernel->description.device()];
      test.exclusive = plan.environments[test.environment].most_jobs() == 1;
    }
  }
  std::erase_if(plan.jobs, [](const Job& job) { return job.tests.empty(); });
}

}  // namespace assay
