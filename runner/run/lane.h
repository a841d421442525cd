// Makes one test at a time, with a reference worker and a kernel worker for each plugin.
// A lane belongs to the thread that made it.
#ifndef ASSAY_RUNNER_RUN_LANE_H_
#define ASSAY_RUNNER_RUN_LANE_H_

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "runner/plan/plan.h"

namespace assay {

struct Attempt {
  const Job* job;
  const Test* test;
  proto::Tolerance tolerance;
};

struct Measurement {
  bool failed() const { return accuracy.measured_verdict() == proto::FAIL; }

  proto::Accuracy accuracy;  // With its measured verdict.
  proto::RunFacts run;
  proto::TimeFacts time;
  std::string output;
};

class Lane {
 public:
  // `peers` lanes share the machine. For timing, workers' threads are left free to spin.
  // Without a `gpu`, workers take the first.
  Lane(const Options& options, int peers, bool timing, std::string gpu = "");

  const std::string& gpu() const { return gpu_; }

  // After a failure the kernel's worker is replaced, and `earlier` gets what it had run before.
  Measurement Check(const Attempt& attempt, std::vector<Attempt>* earlier = nullptr);
  // Kernels of different names are timed in different workers, so none is blamed for another.
  Measurement Time(const Attempt& attempt, int threads, double seconds);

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
  // `calls` is about how many times the request runs the kernel.
  Measurement Measure(const Attempt& attempt, const proto::Request& request, double calls);
  proto::Reply CallReference(const proto::Request& request);
  proto::Reply Call(Seat& seat, const Source& source, const proto::Request& request,
                    double seconds);
  double DefaultSeconds(double calls) const;

  const Options& options_;
  bool timing_;
  std::string gpu_;
  double memory_share_;
  Exchange exchange_;
  std::map<const Source*, std::shared_ptr<ForkServer>> servers_;
  std::map<const Source*, Seat> references_;
  std::map<std::pair<const Source*, std::string>, Seat> kernels_;

  const Job* solved_ = nullptr;
  proto::Problem problem_;
  double problem_bytes_ = 0;
  proto::Reply solution_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_RUN_LANE_H_
