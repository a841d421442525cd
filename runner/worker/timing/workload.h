// Something that a worker can time: a kernel on a case, or a model. Any function may throw Fault.
#ifndef ASSAY_RUNNER_WORKER_TIMING_WORKLOAD_H_
#define ASSAY_RUNNER_WORKER_TIMING_WORKLOAD_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "runner/device/device.h"
#include "runner/proto/worker.pb.h"
#include "runner/worker/ipc/worker_end.h"
#include "runner/worker/kernel/buffer.h"
#include "runner/worker/kernel/plugin.h"

namespace assay {

struct ModelHost;

// It is ready and has run once when it is made. Until Verify, it should work on other inputs than
// those that are checked, so that a kernel that remembers an answer remembers a wrong one.
class Workload {
 public:
  virtual ~Workload() = default;

  virtual Device& device() const = 0;
  // Whether it keeps data that the other side of a pair pushes out of the cache.
  virtual bool private_memory() const { return true; }
  // How many calls one Launch can make.
  virtual int64_t most_calls() const = 0;

  // Comes before each Launch, and is not timed.
  virtual void Restore(int64_t /*calls*/) {}
  // Starts the calls on the device, without waiting for them.
  virtual void Launch(int64_t calls) = 0;

  // Runs on the true inputs by calling `sample`, which does as the timed samples did, and puts what
  // the runner needs to check the outputs in `reply`.
  virtual void Verify(const proto::VerifyRequest& request, const std::function<void()>& sample,
                      proto::Reply& reply) = 0;
  // The memory that it worked on, if that is the host's and may be overwritten after Verify.
  virtual std::span<std::byte> host_memory() const { return {}; }
};

// Borrows all but `request`. Throws Fault.
std::unique_ptr<Workload> MakeKernelWorkload(DeviceResources& resources,
                                             const Plugin::Kernel& kernel,
                                             const proto::TimeRequest& request, WorkerFiles& files);

// Borrows `host`. Its reply to a VerifyRequest is a ModelReply with facts, times by op among them.
std::unique_ptr<Workload> MakeModelWorkload(const ModelHost& host,
                                            const proto::TimeRequest& request);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_TIMING_WORKLOAD_H_
