// What a worker lends to the model that it runs.
#ifndef ASSAY_RUNNER_WORKER_MODEL_MODEL_HOST_H_
#define ASSAY_RUNNER_WORKER_MODEL_MODEL_HOST_H_

#include <functional>
#include <string>

#include "runner/worker/ipc/exchange.h"
#include "runner/worker/kernel/device_resources.h"
#include "runner/worker/kernel/plugin.h"

namespace assay {

struct ModelHost {
  // Takes a Source::plugin, and loads it beside the others the first time.
  std::function<const Plugin&(const std::string&)> plugin;
  std::function<DeviceResources&(const std::string& device)> resources;
  MemoryFile* inputs;
  MemoryFile* outputs;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_MODEL_MODEL_HOST_H_
