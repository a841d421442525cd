// Finds out which of a plan's devices this machine has, and which of its GPUs the run uses.
//
// The runner never opens a GPU itself, so it asks a worker. A worker opens the first GPU that it
// can see, and is steered to another through its environment.
#ifndef ASSAY_RUNNER_PLAN_DEVICES_H_
#define ASSAY_RUNNER_PLAN_DEVICES_H_

#include <future>
#include <map>

#include "runner/plan/plan.h"
#include "runner/proto/worker.pb.h"

namespace assay {

// Describes this machine's devices. Opening a GPU takes a second or more, so each is opened once.
class LocalDevices {
 public:
  // Starts on the GPU in the background, if the run is sure to need it. Borrows `options`.
  LocalDevices(const Options& options, const Catalogue& catalogue);

  // The device of that kind, or a fault that says why there is none.
  const proto::Reply& Identify(const std::string& device);

 private:
  void Ask(const std::string& device, std::launch when);

  const Options& options_;
  std::map<std::string, std::shared_future<proto::Reply>> replies_;
};

// Fills the plan's environments and GPUs. The tests of a missing device are dropped, with one note.
// If --device names the missing device it throws InputError instead, so that a machine that has
// lost its driver never passes.
void FindDevices(const Options& options, LocalDevices& local, Plan& plan);

// If several ranks share this machine's GPUs, hides all but this rank's from every later worker. It
// changes the environment of this process, so no other thread may be running.
void TakeRanksGpu(const Options& options);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_DEVICES_H_
