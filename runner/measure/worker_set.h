// The workers with which one thread checks tests, one test at a time. There is a reference worker
// for each plugin that defines ops, and a kernel worker for each that has kernels. Workers are kept
// from test to test, because starting one costs more than most checks.
#ifndef ASSAY_RUNNER_MEASURE_WORKER_SET_H_
#define ASSAY_RUNNER_MEASURE_WORKER_SET_H_

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "runner/measure/check_result.h"
#include "runner/plan/plan.h"

namespace assay {

// A test, with all that checking it needs.
struct Attempt {
  const Job* job;
  const Test* test;
  proto::Tolerance tolerance;
  bool exclusive = false;  // Its device takes one process at a time.
  bool failed = false;     // In a worker's history.
};

// It belongs to the thread that made it.
class WorkerSet {
 public:
  // `peers` sets share the machine. Workers take `gpus[own]`, or the first if there are none.
  WorkerSet(const Options& options, int peers, const std::vector<std::string>& gpus = {},
            size_t own = 0);

  const std::string& gpu() const { return gpu_; }

  // After a failure the kernel's worker is replaced, and `earlier` gets what it had run before.
  // A GPU's worker is slow to start, and generated cases are many. So once a kernel has failed in a
  // fresh one, in a way that harms no worker, further such failures on those stand as they are.
  CheckResult Check(const Attempt& attempt, std::vector<Attempt>* earlier = nullptr);

  // Asks a kernel whose check has just failed for its first wrong layer. That is slow, so the
  // answer for its first failing test stands for its others.
  proto::RunFacts Locate(const Attempt& attempt);

  // For a kernel's worker that is not this set's own. MakeInputs puts the job's in the exchange,
  // and throws CheckEnded. Compare checks the slots that the worker then filled.
  const Exchange& exchange() const { return exchange_; }
  void MakeInputs(const Job& job);
  CheckResult Compare(const Attempt& attempt, const proto::RunFacts& run);
  // For a request that runs a kernel about `calls` times, on a problem of this size.
  ResourceLimits LimitsFor(double flops, double bytes, double calls) const;

  // A worker like this set's own, for the caller to keep. Throws InputError.
  std::unique_ptr<LoadedWorker> Start(const Source& source, const Exchange& exchange, bool on_gpu,
                                      bool checks_streams = true);

  // The next test of this plugin gets a fresh worker.
  void Discard(const Test& test);
  // Ends the workers that may hold much memory. A compiled plugin's worker on a GPU holds little,
  // and is slow to start, so it stays.
  void FreeMemory();

 private:
  struct PluginWorker {
    std::unique_ptr<LoadedWorker> worker;
    std::vector<Attempt> history;
    bool on_gpu = false;
  };

  PluginWorker& WorkerOf(const Test& test);
  void Solve(const Job& job);
  CheckResult Repeat(const Attempt& attempt, bool idle_device);
  void TellStreamFaults(const Attempt& attempt, CheckResult& failure);
  CheckResult Measure(const Attempt& attempt, const proto::Request& request);
  proto::Request CompareRequest(const Attempt& attempt, const proto::RunFacts& run) const;
  proto::Reply CallReference(const proto::Request& request);
  proto::Reply Call(PluginWorker& own, const Source& source, const proto::Request& request,
                    const ResourceLimits& limits, bool checks_streams);
  ResourceLimits DefaultLimits(double flops, double bytes, double calls) const;

  const Options& options_;
  std::string gpu_;
  std::string all_gpus_;
  double memory_share_;
  Exchange exchange_;
  std::map<const Source*, std::shared_ptr<ForkServer>> servers_;
  std::map<const Source*, PluginWorker> references_;
  // By plugin, and by whether it is the one for tests of state.
  std::map<std::pair<const Source*, bool>, PluginWorker> kernels_;
  std::set<std::pair<const Implementation*, proto::Cause>> confirmed_;
  std::map<const Implementation*, proto::RunFacts> located_;

  const Job* solved_ = nullptr;
  proto::Problem problem_;
  proto::Reply solution_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_WORKER_SET_H_
