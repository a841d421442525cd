// Shares jobs among threads, each with its own workers. Long jobs go first, and no more run at once
// than fit in memory.
#ifndef ASSAY_RUNNER_MEASURE_SCHEDULER_H_
#define ASSAY_RUNNER_MEASURE_SCHEDULER_H_

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "runner/measure/worker_set.h"

namespace assay {

// Calls `work(workers, index of job)` for each job, from several threads. The first exception, such
// as Interrupted, stops the rest and is rethrown.
void ForEachJob(const Plan& plan, const Options& options,
                const std::function<void(WorkerSet&, size_t)>& work);

// Jobs for several threads, in order. A job waits until it fits in memory beside those that run.
class JobQueue {
 public:
  struct Turn {
    size_t index;
    double bytes;
    bool is_long = false;
  };

  // A job that needs more than `budget` bytes runs alone.
  JobQueue(std::vector<Turn> turns, double budget) : turns_(std::move(turns)), budget_(budget) {}

  // Nothing after the last job, after a failure, or if a long job is wanted and the next is none.
  std::optional<Turn> Take(bool only_long = false) {
    std::unique_lock lock(mutex_);
    if (error_ || next_ == turns_.size()) return std::nullopt;
    if (only_long && !turns_[next_].is_long) return std::nullopt;
    const Turn turn = turns_[next_++];
    freed_.wait(lock, [&] { return error_ || running_ == 0 || used_ + turn.bytes <= budget_; });
    if (error_) return std::nullopt;
    ++running_;
    used_ += turn.bytes;
    return turn;
  }

  void Finish(const Turn& turn) {
    const std::lock_guard lock(mutex_);
    --running_;
    used_ -= turn.bytes;
    freed_.notify_all();
  }

  void Fail(const std::exception_ptr& error) {
    const std::lock_guard lock(mutex_);
    if (!error_) error_ = error;
    freed_.notify_all();
  }

  // The first failure. Ask when no thread is left.
  std::exception_ptr error() const { return error_; }

 private:
  std::vector<Turn> turns_;
  double budget_;
  std::mutex mutex_;
  std::condition_variable freed_;
  size_t next_ = 0;
  int running_ = 0;
  double used_ = 0;
  std::exception_ptr error_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_SCHEDULER_H_
