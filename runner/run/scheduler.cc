#include "runner/run/scheduler.h"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>

#include "runner/base/machine.h"

namespace assay {
namespace {

// After a job of this size, a lane gives its memory back.
constexpr double kLargeBytes = 1e9;

class Queue {
 public:
  Queue(const std::vector<Job>& jobs, bool check_all) : jobs_(jobs), check_all_(check_all) {}

  struct Turn {
    size_t index;
    double bytes;
  };

  std::optional<Turn> Take() {
    std::unique_lock lock(mutex_);
    if (error_ || next_ == jobs_.size()) return std::nullopt;
    const Turn turn = {next_, MemoryNeeded(jobs_[next_], check_all_)};
    ++next_;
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

  std::exception_ptr error() const { return error_; }

 private:
  const std::vector<Job>& jobs_;
  bool check_all_;
  double budget_ = 0.7 * UsableMemoryBytes();
  std::mutex mutex_;
  std::condition_variable freed_;
  size_t next_ = 0;
  int running_ = 0;
  double used_ = 0;
  std::exception_ptr error_;
};

}  // namespace

void ForEachJob(const Plan& plan, const Options& options,
                const std::function<void(Lane&, size_t)>& work) {
  const std::vector<Job>& jobs = plan.jobs;
  const int gpus = std::max(static_cast<int>(plan.gpus.size()), 1);
  int wanted = options.jobs > 0 ? options.jobs : std::max(std::min(UsableCores(), 16), gpus);
  for (const proto::Environment& device : plan.environments) {
    if (device.most_jobs() > 0)
      wanted = std::min<int>(wanted, gpus * static_cast<int>(device.most_jobs()));
  }
  const int lanes = static_cast<int>(std::min<size_t>(wanted, jobs.size()));
  Queue queue(jobs, options.check_all);
  const auto drive = [&](int index) {
    try {
      Lane lane(options, lanes, plan.gpus.empty() ? "" : plan.gpus[index % gpus]);
      while (const auto turn = queue.Take()) {
        work(lane, turn->index);
        if (turn->bytes > kLargeBytes) lane.Reset();
        queue.Finish(*turn);
      }
    } catch (...) {
      queue.Fail(std::current_exception());
    }
  };
  std::vector<std::jthread> threads(lanes);
  for (int i = 0; i < lanes; ++i) threads[i] = std::jthread(drive, i);
  threads.clear();
  if (queue.error()) std::rethrow_exception(queue.error());
}

}  // namespace assay
