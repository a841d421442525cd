// Finds out which of a plan's devices this machine has, and which of its GPUs the run uses.
//
// The runner never opens a GPU itself, so it asks a worker. A worker opens the first GPU that it
// can see, and is steered to another through its environment.
#ifndef ASSAY_RUNNER_PLAN_DEVICES_H_
#define ASSAY_RUNNER_PLAN_DEVICES_H_

#include <future>

#include "runner/plan/plan.h"
#include "runner/proto/worker.pb.h"

namespace assay {

// This machine's device of that kind, or a fault that says why it has none.
proto::Reply IdentifyHere(const std::string& device, const Options& options);

// Asks a worker to describe the GPU. That is slow, so it starts in the background if the run is
// sure to need the answer, and otherwise only when the answer is asked for.
std::future<proto::Reply> IdentifyGpu(const Options& options, const Catalogue& catalogue);

// Fills the plan's environments and GPUs. The tests of a missing device are dropped, with one note.
// If --device names the missing device it throws InputError instead, so that a machine that has
// lost its driver never passes.
void FindDevices(const Options& options, std::future<proto::Reply> gpu, Plan& plan);

// If several ranks share this machine's GPUs, hides all but this rank's from every later worker. It
// changes the environment of this process, so no other thread may be running.
void TakeRanksGpu(const Options& options);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_DEVICES_H_
