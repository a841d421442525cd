#include "runner/plan/devices.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <future>
#include <map>
#include <set>

#include "runner/base/error.h"
#include "runner/base/text.h"
#include "runner/device/cpu/cpu_identity.h"
#include "runner/device/device_kind.h"
#include "runner/plan/catalogue.h"
#include "runner/plan/selection.h"

namespace assay {
namespace {

// Starting a GPU's driver can take many seconds on a large machine.
constexpr double kMostAnswerSeconds = 120;

// Sends one request to a new worker. The arguments of `launcher` are put before the worker's
// command, and its environment is added to the worker's.
proto::Reply AskNewWorker(const proto::Request& request, const Options& options,
                          const Command& launcher = {}) {
  Source source = ReferenceSource();
  std::vector<std::string>& words = source.command.arguments;
  words.insert(words.begin(), launcher.arguments.begin(), launcher.arguments.end());
  source.command.environment = launcher.environment;
  const Exchange exchange;
  return Worker(source, exchange).Call(request, {kMostAnswerSeconds, HUGE_VAL, options.stop});
}

proto::Request IdentifyRequest(const std::string& device) {
  proto::Request request;
  request.set_identify(device);
  return request;
}

// Names each visible GPU as the vendor's variable would. It is empty without a working driver.
std::vector<std::string> VisibleGpus(const DeviceKind& kind, const Options& options) {
  proto::Request request;
  request.set_count_gpus(true);
  const uint32_t count = AskNewWorker(request, options).gpus();
  // The driver takes the list's entries up to the first that is no GPU.
  const char* list = std::getenv(kind.visible_variable.c_str());
  const std::vector<std::string> listed = Split(list != nullptr ? list : "", ',');
  std::vector<std::string> gpus;
  gpus.reserve(count);
  for (uint32_t i = 0; i < count; ++i)
    gpus.push_back(i < listed.size() ? std::string(Trim(listed[i])) : std::to_string(i));
  return gpus;
}

// Fills `plan.gpus` with the visible GPUs of the same model as `first`, because a verdict must not
// depend on which one a test happens to get. The others get a note. `first.most_jobs` is lowered to
// what each of them has room for.
void ShareAmongGpus(const DeviceKind& kind, const Options& options, proto::Environment& first,
                    Plan& plan) {
  // The workers of such a server all have its environment, and so its first GPU.
  const auto has_server = [](const Source& source) { return source.command.server != nullptr; };
  if (std::ranges::any_of(options.plugins, has_server)) return;
  const std::vector<std::string> gpus = VisibleGpus(kind, options);
  if (gpus.size() < 2) return;
  const proto::Request request = IdentifyRequest(kind.name);
  std::vector<std::future<proto::Reply>> replies(gpus.size());
  for (size_t i = 1; i < gpus.size(); ++i)
    replies[i] = std::async(std::launch::async, [&, i] {
      return AskNewWorker(request, options, {{}, {kind.ShowOnly(gpus[i])}});
    });

  std::vector<std::string> alike = {gpus[0]};
  for (size_t i = 1; i < gpus.size(); ++i) {
    const proto::Reply reply = replies[i].get();
    const proto::Environment& other = reply.environment();
    if (!reply.has_fault() && other.model() == first.model()) {
      alike.push_back(gpus[i]);
      first.set_most_jobs(std::min(first.most_jobs(), other.most_jobs()));
      first.set_exclusive(first.exclusive() || other.exclusive());
      continue;
    }
    plan.notes.push_back(fmt::format(
        "left out GPU {}: {}", gpus[i],
        reply.has_fault() ? reply.fault().message()
                          : fmt::format("{} is another model than the first; {} tests it",
                                        other.model(), kind.ShowOnly(gpus[i]))));
  }
  if (alike.size() < 2) return;
  plan.notes.push_back(fmt::format("GPUs {} share the checks{}", fmt::join(alike, ", "),
                                   options.performance ? ", and the first does the timing" : ""));
  plan.gpus = std::move(alike);
}

proto::Reply Identify(const std::string& device, const Options& options, LocalDevices& local) {
  proto::Reply reply;
  if (options.every_device) return reply;
  for (const proto::Environment& imagined : options.imagined) {
    if (imagined.device() != device) continue;
    *reply.mutable_environment() = imagined;
    return reply;
  }
  return local.Identify(device);
}

// A sanitizer that refuses the GPU, as in some sandboxes, would fail every test.
void CheckSanitizer(const DeviceKind& kind, const Options& options) {
  const proto::Reply reply =
      AskNewWorker(IdentifyRequest(kind.name), options, {options.sanitizer, {}});
  if (!reply.has_fault()) return;
  throw InputError(fmt::format("--sanitize: {} cannot use this GPU, which works without it: {}\n{}",
                               kind.sanitizer_name, reply.fault().message(),
                               Trim(reply.fault().output())));
}

}  // namespace

LocalDevices::LocalDevices(const Options& options, const Catalogue& catalogue) : options_(options) {
  const Selection selection(options);
  const DeviceKind& kind = GpuKindFor(options.device);
  const bool needed = options.keep.empty() && options.drop.empty() && !options.models.any() &&
                      !options.every_device && options.imagined.empty() &&
                      std::ranges::any_of(catalogue.kernels(), [&](const KernelEntry& kernel) {
                        return kernel.device == kind.name && selection.MayTake(kernel);
                      });
  if (needed) Ask(kind.name, std::launch::async);
}

void LocalDevices::Ask(const std::string& device, std::launch when) {
  replies_[device] = std::async(when, [&options = options_, device] {
    if (!KindOf(device).is_cpu) return AskNewWorker(IdentifyRequest(device), options);
    proto::Reply reply;
    *reply.mutable_environment() = IdentifyCpu();
    return reply;
  });
}

const proto::Reply& LocalDevices::Identify(const std::string& device) {
  if (!replies_.contains(device)) Ask(device, std::launch::deferred);
  return replies_.at(device).get();
}

void FindDevices(const Options& options, LocalDevices& local, Plan& plan) {
  std::map<std::string, std::set<std::string>> kernels;
  std::map<std::string, int64_t> counts;
  std::map<const Implementation*, int64_t> uses;
  if (!options.device.empty()) kernels[options.device];
  for (const Job& job : plan.jobs) {
    for (const Test& test : job.tests) ++uses[test.implementation];
  }
  for (const auto& [kernel, count] : uses) {
    kernels[kernel->device].insert(kernel->name);
    counts[kernel->device] += count;
  }
  const DeviceKind& kind = GpuKindFor(options.device);
  std::map<std::string, uint32_t> found;
  for (const auto& [device, names] : kernels) {
    proto::Reply reply = Identify(device, options, local);
    const std::string& why = reply.fault().message();
    // A GPU that is there, but full or broken, must not turn into skipped tests.
    if (reply.has_fault() && reply.fault().cause() != proto::UNAVAILABLE && !options.listing) {
      throw InputError(fmt::format("device {}: {}; --device cpu leaves it out", device, why));
    }
    if (reply.has_fault() && device != options.device) {
      plan.notes.push_back(fmt::format("skipped {} on {} ({}): {}", Count(counts[device], "test"),
                                       device, fmt::join(names, ", "), why));
      for (const auto& [kernel, count] : uses) {
        if (kernel->device == device) plan.without_device[kernel] = why;
      }
      continue;
    }
    if (reply.has_fault() && !options.listing)
      throw InputError(fmt::format("--device {}: {}", device, why));
    found[device] = plan.environments.size();
    plan.environments.emplace_back(reply.environment()).set_device(device);
    if (device != kind.name || options.listing) continue;
    ShareAmongGpus(kind, options, plan.environments.back(), plan);
    if (!options.sanitizer.empty()) CheckSanitizer(kind, options);
  }
  for (Job& job : plan.jobs) {
    std::erase_if(job.tests,
                  [&](const Test& test) { return !found.contains(test.implementation->device); });
    for (Test& test : job.tests) {
      test.environment = found[test.implementation->device];
    }
  }
  std::erase_if(plan.jobs, [](const Job& job) { return job.tests.empty(); });
}

void TakeRanksGpu(const Options& options) {
  const DeviceKind& kind = GpuKindFor(options.device);
  if (!options.shard.local_rank || (!options.device.empty() && options.device != kind.name)) return;
  const std::vector<std::string> gpus = VisibleGpus(kind, options);
  if (gpus.size() < 2) return;
  setenv(kind.visible_variable.c_str(), gpus[*options.shard.local_rank % gpus.size()].c_str(), 1);
}

}  // namespace assay
