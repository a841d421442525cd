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
  // What it took to get as far as the end of the first call.
  struct StartUp {
    double prepare_ns = 0;
    double first_call_ns = 0;
    double allocated_bytes = 0;  // The scratch and persistent memory that it asked the runner for.
  };
  using Timer = std::function<void(const std::function<void()>& launch)>;

  virtual ~Workload() = default;

  virtual StartUp start_up() const = 0;
  virtual Device& device() const = 0;
  // Whether it has inputs, and every timed call gets the very same ones.
  virtual bool repeats_inputs() const { return false; }
  // Whether it keeps data outside the shared pages. The worker that it is timed against then pushes
  // that data out of the cache between turns.
  virtual bool private_memory() const { return true; }
  // How many calls one Launch can make.
  virtual int64_t most_calls() const = 0;

  // Puts back what earlier calls overwrote. It comes before each Launch, and is not timed.
  virtual void Restore(int64_t /*calls*/) {}
  // Starts the calls on the device, without waiting for them.
  virtual void Launch(int64_t calls) = 0;
  // Gives `time` this many single calls, each on operands at addresses that no call has had. A
  // workload whose operands cannot move gives it none.
  virtual void LaunchOnNewAddresses(int /*calls*/, const Timer& /*time*/) {}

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
