// A Workload is something that a worker can time: a kernel on a case, or a whole model. It knows
// how to launch the work and how to hand over its outputs, while a Session (session.h) reads the
// clock. Any function may throw Fault.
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

// A new workload is prepared and has already run once. Until Verify, it works on other inputs than
// those that are checked, so that a kernel that remembers an answer remembers a wrong one.
class Workload {
 public:
  virtual ~Workload() = default;

  virtual Device& device() const = 0;
  // Whether it keeps data outside the shared pages. The worker that it is timed against then pushes
  // that data out of the cache between turns.
  virtual bool private_memory() const { return true; }
  // How many calls one Launch can make.
  virtual int64_t most_calls() const = 0;

  // Puts back what earlier calls overwrote. It comes before each Launch, and is not timed.
  virtual void Restore(int64_t /*calls*/) {}
  // Starts the calls on the device, without waiting for them.
  virtual void Launch(int64_t calls) = 0;

  // Switches to the true inputs and calls `sample`, which launches the work exactly as it was
  // timed. Then it puts in `reply` what the parent needs to have the outputs checked.
  virtual void Verify(const proto::VerifyRequest& request, const std::function<void()>& sample,
                      proto::Reply& reply) = 0;
  // The memory that it worked on, if that is the host's and may be overwritten after Verify.
  virtual std::span<std::byte> host_memory() const { return {}; }
};

// The workload of a kernel on a case. It borrows all but `request`.
std::unique_ptr<Workload> MakeKernelWorkload(DeviceResources& resources,
                                             const Plugin::Kernel& kernel,
                                             const proto::TimeRequest& request, WorkerFiles& files);

// The workload of a whole model. It borrows `host`. Its reply to a VerifyRequest is a ModelReply
// whose facts include the time of each op.
std::unique_ptr<Workload> MakeModelWorkload(const ModelHost& host,
                                            const proto::TimeRequest& request);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_TIMING_WORKLOAD_H_
