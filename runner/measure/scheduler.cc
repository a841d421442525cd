#include "runner/measure/scheduler.h"

#include <algorithm>
#include <exception>
#include <thread>

#include "runner/base/machine.h"
#include "runner/device/device_kind.h"

namespace assay {
namespace {

// After a job of this size, a thread's workers give their memory back.
constexpr double kLargeBytes = 1e9;

// A job with more work than this would leave the other threads idle if it came last.
constexpr double kLongWork = 2e6;

// Two jobs are in the same order in every run that has both, which a repro of two tests needs.
// The long jobs come first, but last in a run that may stop early.
std::vector<JobQueue::Turn> TurnsOf(const std::vector<Job>& jobs, const Options& options) {
  std::vector<JobQueue::Turn> turns;
  turns.reserve(jobs.size());
  for (const Job& job : jobs) turns.push_back({turns.size(), job.bytes, job.work > kLongWork});
  std::stable_partition(turns.begin(), turns.end(), [&](const JobQueue::Turn& turn) {
    return turn.is_long == (options.max_failures == 0);
  });
  return turns;
}

// A small test of a compiled kernel mostly waits for the GPU, on which processes take turns.
// Further workers only add their starts: on an H100, 1,929 such tests took 6.0 s with one and 9.5 s
// with four.
bool WaitsForGpu(const Job& job) {
  return !job.user_op && std::ranges::all_of(job.tests, [](const Test& test) {
    return KindOf(test.implementation->device).is_gpu && !test.implementation->source->python;
  });
}

}  // namespace

void ForEachJob(const Plan& plan, const Options& options,
                const std::function<void(WorkerSet&, size_t)>& work) {
  const std::vector<Job>& jobs = plan.jobs;
  const int gpus = std::max(static_cast<int>(plan.gpus.size()), 1);
  int wanted = options.jobs > 0 ? options.jobs : std::max(std::min(UsableCores(), 16), gpus);
  for (const proto::Environment& device : plan.environments) {
    if (device.most_jobs() > 0)
      wanted = std::min<int>(wanted, gpus * static_cast<int>(device.most_jobs()));
  }
  const int count = static_cast<int>(std::min<size_t>(wanted, jobs.size()));
  const bool one_per_gpu = options.jobs == 0 && std::ranges::all_of(jobs, WaitsForGpu);
  JobQueue queue(TurnsOf(jobs, options), 0.7 * UsableMemoryBytes());
  const auto drive = [&](int index) {
    try {
      WorkerSet workers(options, count, plan.gpus, index % gpus);
      while (const auto turn = queue.Take(/*only_long=*/one_per_gpu && index >= gpus)) {
        work(workers, turn->index);
        if (turn->bytes > kLargeBytes) workers.FreeMemory();
        queue.Finish(*turn);
      }
    } catch (...) {
      queue.Fail(std::current_exception());
    }
  };
  std::vector<std::jthread> threads(count);
  for (int i = 0; i < count; ++i) threads[i] = std::jthread(drive, i);
  threads.clear();
  if (queue.error()) std::rethrow_exception(queue.error());
}

}  // namespace assay
