// The workers that times are taken in, and what all of them share during a run.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_TIMED_WORKER_H_
#define ASSAY_RUNNER_MEASURE_TIMING_TIMED_WORKER_H_

#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "runner/measure/worker_set.h"
#include "runner/worker/ipc/parent/loaded_files.h"

namespace assay {

// Subjects with equal keys can be served by one worker in turn.
struct WorkerKey {
  auto operator<=>(const WorkerKey&) const = default;

  const Source* source = nullptr;
  std::string name = {};
  bool exclusive = false;  // Its device takes one process at a time.
};

class TimingContext {
 public:
  // Borrows `given`.
  explicit TimingContext(const Options& given);

  // Puts the job's inputs where timed workers read them. Throws CheckEnded.
  void StageInputs(const Job& job);

  const Options& options;
  const int threads;
  WorkerSet references;  // They make the inputs, and check the outputs of timed calls.
  LoadedFiles files;
  std::mt19937_64 chance{std::random_device()()};

 private:
  const Job* staged_ = nullptr;
  // To make inputs again is to compute the reference again, so they are kept while there is room.
  std::map<const Job*, std::vector<std::byte>> kept_;
  double room_bytes_;
};

// One of the two workers of a pair. Its process starts at the first call, so a subject that makes
// none, as a command does not, has none.
class TimedWorker {
 public:
  // Borrows both.
  TimedWorker(TimingContext& context, const std::vector<int>& cores)
      : context_(context), cores_(cores) {}

  TimingContext& context() const { return context_; }

  // Between calls the process is paused, since its idle threads would spin on the cores that the
  // other side needs. Throws CheckEnded, InputError and Interrupted.
  proto::Reply Call(const Source& source, const proto::Request& request,
                    const ResourceLimits& limits);

  // The end of what the process printed during the last call.
  std::string output() const;
  // The files with the code that the process has loaded, and `more`.
  std::vector<std::string> CodeFiles(std::vector<std::string> more) const;

  // How long its process took to start and to load its plugin.
  double start_seconds() const { return start_seconds_; }

  // The next call starts a new process.
  void End() { worker_.reset(); }

 private:
  TimingContext& context_;
  const std::vector<int>& cores_;
  const Source* source_ = nullptr;
  std::unique_ptr<LoadedWorker> worker_;
  double start_seconds_ = 0;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_TIMED_WORKER_H_
