#include "runner/plan/devices.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "runner/base/error.h"
#include "runner/base/install.h"
#include "runner/base/text.h"
#include "runner/device/cpu/cpu_identity.h"
#include "runner/plan/gpus.h"
#include "runner/plan/selection.h"

namespace assay {
namespace {

// `launcher` is a command that starts the worker.
proto::Reply AskDevice(const std::string& device, const Options& options,
                       const std::vector<std::string>& launcher) {
  Source source = PluginSource(PrivateFolder() / "reference.so");
  std::vector<std::string>& words = source.command.arguments;
  words.insert(words.begin(), launcher.begin(), launcher.end());
  const Exchange exchange;
  proto::Request request;
  request.set_identify(device);
  return Worker(source, exchange).Call(request, {120, HUGE_VAL, options.stop});
}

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
  return AskDevice(device, options, {});
}

// A sanitizer that refuses the GPU, as in some sandboxes, would fail every test.
void CheckSanitizer(const Options& options) {
  const proto::Reply reply = AskDevice("cuda", options, options.sanitizer);
  if (!reply.has_fault()) return;
  throw InputError(fmt::format(
      "--sanitize: compute-sanitizer cannot use this GPU, which works without it: {}\n{}",
      reply.fault().message(), Trim(reply.fault().output())));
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
    if (device != "cuda" || options.listing) continue;
    ShareAmongGpus(options, plan.environments.back(), plan);
    if (!options.sanitizer.empty()) CheckSanitizer(options);
  }
  for (Job& job : plan.jobs) {
    std::erase_if(job.tests, [&](const Test& test) {
      return !found.contains(test.kernel->description.device());
    });
    for (Test& test : job.tests) {
      test.environment = found[test.kernel->description.device()];
      test.exclusive = plan.environments[test.environment].exclusive();
    }
  }
  std::erase_if(plan.jobs, [](const Job& job) { return job.tests.empty(); });
}

}  // namespace assay
