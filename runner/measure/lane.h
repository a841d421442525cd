// Makes one test at a time, with a reference worker and a kernel worker for each plugin.
// A lane belongs to the thread that made it.
#ifndef ASSAY_RUNNER_MEASURE_LANE_H_
#define ASSAY_RUNNER_MEASURE_LANE_H_

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "runner/plan/plan.h"

namespace assay {

struct Attempt {
  const Job* job;
  const Test* test;
  proto::Tolerance tolerance;
  bool failed = false;  // In a worker's history.
};

struct Measurement {
  bool failed() const { return accuracy.measured_verdict() == proto::FAIL; }

  proto::Accuracy accuracy;  // With its measured verdict.
  proto::RunFacts run;

  std::string output;
};

class Lane {
 public:
  // `peers` lanes share the machine. Without a `gpu`, workers take the first.
  Lane(const Options& options, int peers, std::string gpu = "");

  const std::string& gpu() const { return gpu_; }

  // After a failure the kernel's worker is replaced, and `earlier` gets what it had run before.
  // A GPU's worker is slow to start. So once a kernel has failed in a fresh one, in a way that
  // harms no worker, its further failures of that kind stand as they are.
  Measurement Check(const Attempt& attempt, std::vector<Attempt>* earlier = nullptr);

  // For a kernel's worker that is not the lane's own. MakeInputs puts the job's in the exchange,
  // and throws Fault. Compare judges the slots that the worker then filled.
  const Exchange& exchange() const { return exchange_; }
  void MakeInputs(const Job& job);
  Measurement Compare(const Attempt& attempt, const proto::RunFacts& run);
  // For a request that runs a kernel about `calls` times, on a problem of this size.
  ResourceLimits ResourceLimitsFor(double flops, double bytes, double calls) const;

  // A worker like the lane's own, for the caller to keep. Throws InputError.
  std::unique_ptr<LoadedWorker> Start(const Source& source, const Exchange& exchange, bool on_gpu);

  // The next test of this plugin gets a fresh worker.
  void Discard(const Test& test);
  // Ends all workers and frees their memory.
  void Reset();

 private:
  struct Seat {
    std::unique_ptr<LoadedWorker> worker;
    std::vector<Attempt> history;
    bool on_gpu = false;
  };

  Seat& SeatOf(const Test& test);
  void Solve(const Job& job);
  Measurement Repeat(const Attempt& attempt, bool idle_device);
  void TellStreamFaults(const Attempt& attempt, Measurement& failure);
  Measurement Measure(const Attempt& attempt, const proto::Request& request);
  proto::Reply CallReference(const proto::Request& request);
  proto::Reply Call(Seat& seat, const Source& source, const proto::Request& request,
                    const ResourceLimits& limits);
  ResourceLimits DefaultResourceLimits(double flops, double bytes, double calls) const;

  const Options& options_;
  std::string gpu_;
  double memory_share_;
  Exchange exchange_;
  std::map<const Source*, std::shared_ptr<ForkServer>> servers_;
  std::map<const Source*, Seat> references_;
  std::map<const Source*, Seat> kernels_;
  std::set<std::pair<const KernelEntry*, proto::Cause>> confirmed_;

  const Job* solved_ = nullptr;
  proto::Problem problem_;
  proto::Reply solution_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_LANE_H_
