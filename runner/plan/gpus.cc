#include "runner/plan/gpus.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <future>

#include "runner/base/install.h"
#include "runner/base/text.h"
#include "runner/plan/catalogue.h"

namespace assay {
namespace {

constexpr const char* kVisible = "CUDA_VISIBLE_DEVICES";

proto::Reply Ask(const proto::Request& request, const Options& options,
                 std::vector<std::string> environment = {}) {
  Source source = PluginSource(PrivateFolder() / "reference.so");
  source.command.environment = std::move(environment);
  const Exchange exchange;
  return Worker(source, exchange).Call(request, {120, HUGE_VAL, options.stop});
}

// As CUDA_VISIBLE_DEVICES would name them. Empty without a working driver.
std::vector<std::string> VisibleGpus(const Options& options) {
  proto::Request request;
  request.set_count_gpus(true);
  const uint32_t count = Ask(request, options).gpus();
  // The driver takes the list's entries up to the first that is no GPU.
  const char* list = std::getenv(kVisible);
  const std::vector<std::string> listed = Split(list != nullptr ? list : "", ',');
  std::vector<std::string> gpus;
  gpus.reserve(count);
  for (uint32_t i = 0; i < count; ++i)
    gpus.push_back(i < listed.size() ? std::string(Trim(listed[i])) : std::to_string(i));
  return gpus;
}

}  // namespace

std::string ShowOnly(const std::string& gpu) { return kVisible + ("=" + gpu); }

void ShareAmongGpus(const Options& options, proto::Environment& first, Plan& plan) {
  const std::vector<std::string> gpus = VisibleGpus(options);
  if (gpus.size() < 2) return;
  proto::Request request;
  request.set_identify("cuda");
  std::vector<std::future<proto::Reply>> replies(gpus.size());
  for (size_t i = 1; i < gpus.size(); ++i)
    replies[i] = std::async(std::launch::async,
                            [&, i] { return Ask(request, options, {ShowOnly(gpus[i])}); });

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
                                        other.model(), ShowOnly(gpus[i]))));
  }
  if (alike.size() < 2) return;
  plan.notes.push_back(fmt::format("GPUs {} share the checks{}", fmt::join(alike, ", "),
                                   options.performance ? ", and the first does the timing" : ""));
  plan.gpus = std::move(alike);
}

void TakeRanksGpu(const Options& options) {
  if (!options.shard.local_rank || (!options.device.empty() && options.device != "cuda")) return;
  const std::vector<std::string> gpus = VisibleGpus(options);
  if (gpus.size() > 1) setenv(kVisible, gpus[*options.shard.local_rank % gpus.size()].c_str(), 1);
}

}  // namespace assay
