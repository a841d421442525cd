#include "runner/measure/timing/timed_worker.h"

#include <fmt/core.h>

#include "runner/base/machine.h"
#include "runner/base/problem.h"
#include "runner/base/stopwatch.h"
#include "runner/base/text.h"

namespace assay {

TimingContext::TimingContext(const Options& given)
    : options(given),
      threads(given.threads > 0 ? given.threads : UsableCores()),
      references(given, 1),
      room_bytes_(UsableMemoryBytes() / 8) {}

void TimingContext::StageInputs(const Job& job) {
  if (staged_ == &job) return;
  staged_ = nullptr;
  MemoryFile inputs(references.exchange().inputs());
  if (const auto kept = kept_.find(&job); kept != kept_.end()) {
    inputs.Write(0, kept->second);
  } else {
    references.MakeInputs(job);
    const proto::Problem problem = job.Problem();
    const std::span<const std::byte> made = inputs.View(Packing(problem).input_bytes());
    if (static_cast<double>(made.size()) <= room_bytes_) {
      kept_[&job].assign(made.begin(), made.end());
      room_bytes_ -= static_cast<double>(made.size());
    }
  }
  staged_ = &job;
}

proto::Reply TimedWorker::Call(const Source& source, const proto::Request& request,
                               const ResourceLimits& limits) {
  if (worker_ == nullptr) {
    source_ = &source;
    Source launched = source;
    launched.command.environment.push_back(
        fmt::format("{}={}", kHeapOffsetVariable, context_.chance()));
    context_.files.CheckUnchanged(source.plugin);
    try {
      const Pinned inherited(cores_);
      const Stopwatch watch;
      worker_ = std::make_unique<LoadedWorker>(launched, context_.references.exchange(),
                                               context_.options);
      start_seconds_ = watch.Seconds();
    } catch (const InputError& error) {
      EndCheck(proto::CRASH, error.what());
    }
  }
  worker_->process().Resume();
  proto::Reply reply = worker_->Call(request, limits);
  if (reply.has_fault()) throw CheckEnded{reply.fault()};
  worker_->process().Pause();
  return reply;
}

std::string TimedWorker::output() const { return Printable(worker_->output()); }

std::vector<std::string> TimedWorker::CodeFiles(std::vector<std::string> more) const {
  if (worker_ == nullptr) return more;
  return context_.files.InProcess(*source_, worker_->process().pid(), std::move(more));
}

}  // namespace assay
