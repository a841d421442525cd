#include "runner/measure/worker_set.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "assay/abi.h"
#include "runner/base/dtype.h"
#include "runner/base/error.h"
#include "runner/base/machine.h"
#include "runner/base/text.h"
#include "runner/device/device_kind.h"
#include "runner/plan/variants.h"
#include "runner/worker/ipc/parent/debugged_worker.h"
#include "runner/worker/ipc/parent/process.h"

namespace assay {
namespace {

// The smaller batches of a test of batch invariance take about as long as this many calls.
constexpr double kBatchCalls = 32;

bool HarmsNoWorker(proto::Cause cause) {
  return cause == proto::MISMATCH || cause == proto::WRONG_STREAM || cause == proto::INPUT_MODIFIED;
}

bool HasIndices(const proto::Problem& problem) {
  return std::ranges::any_of(problem.dtypes(),
                             [](const std::string& dtype) { return !GetDType(dtype).floating(); });
}

// Each test of state takes a fresh worker. On a GPU that is one which is quick to start, and the
// worker of the other tests lives on beside it.
bool RunsApart(const Test& test) {
  const Implementation& tested = *test.implementation;
  return KindOf(tested.device).is_gpu && ProbesState(test.variant) && !tested.source->built_in;
}

}  // namespace

WorkerSet::WorkerSet(const Options& options, int peers, const std::vector<std::string>& gpus,
                     size_t own)
    : options_(options),
      gpu_(gpus.empty() ? "" : gpus[own]),
      all_gpus_(fmt::format("{}", fmt::join(gpus, ","))),
      memory_share_(UsableMemoryBytes() / (2 * peers)) {}

// Long enough for the plainest loop on a busy machine.
ResourceLimits WorkerSet::DefaultLimits(double flops, double bytes, double calls) const {
  return {30 + calls * (flops / 5e7 + bytes / 2e7), std::max(memory_share_, 1e9 + 2 * bytes),
          options_.stop};
}

ResourceLimits WorkerSet::LimitsFor(double flops, double bytes, double calls) const {
  ResourceLimits limits = DefaultLimits(flops, bytes, calls);
  limits.renewable = options_.timeout_seconds == 0;
  if (!limits.renewable) limits.seconds = options_.timeout_seconds * std::max(calls / 2, 1.0);
  if (options_.memory_limit_bytes > 0) limits.bytes = options_.memory_limit_bytes;
  return limits;
}

std::unique_ptr<LoadedWorker> WorkerSet::Start(const Source& source, const Exchange& exchange,
                                               bool on_gpu, bool checks_streams) {
  // A server has one environment, and a worker that a GPU holds up would hold it up for all sets.
  Source launched = on_gpu || !gpu_.empty() ? source : source.Untimed();
  const DeviceKind& kind = GpuKindFor(options_.device);
  if (!gpu_.empty()) {
    launched.command.environment.push_back(kind.ShowOnly(gpu_));
    launched.command.environment.push_back("ASSAY_RUN_GPUS=" + all_gpus_);  // For a check's ranks.
  }
  launched.command.environment.emplace_back(kPassiveOpenMp);
  if (on_gpu) {
    std::vector<std::string>& words = launched.command.arguments;
    words.insert(words.begin(), options_.sanitizer.begin(), options_.sanitizer.end());
  }
  // A sanitizer starts its own program.
  if (source.python && launched.command.server == nullptr &&
      (!on_gpu || options_.sanitizer.empty())) {
    std::shared_ptr<ForkServer>& server = servers_[&source];
    if (server == nullptr)
      server =
          std::make_shared<ForkServer>(launched.command, source.WarmUpSeconds(), options_.stop);
    launched.command.server = server;
  }
  return std::make_unique<LoadedWorker>(launched, exchange, options_,
                                        checks_streams ? kind.many_queues : kind.few_queues);
}

proto::Reply WorkerSet::Call(PluginWorker& own, const Source& source, const proto::Request& request,
                             const ResourceLimits& limits, bool checks_streams) {
  proto::Reply reply;
  try {
    if (own.worker == nullptr) own.worker = Start(source, exchange_, own.on_gpu, checks_streams);
  } catch (const InputError& error) {
    reply.mutable_fault()->set_cause(proto::CRASH);
    reply.mutable_fault()->set_message(error.what());
    return reply;
  }
  reply = own.worker->Call(request, limits);
  if (!own.worker->alive()) own.worker.reset();
  return reply;
}

proto::Reply WorkerSet::CallReference(const proto::Request& request) {
  const Source& source = *std::get<KernelCase>(solved_->content).op->source;
  ResourceLimits limits = DefaultLimits(problem_.instance().flops(), solved_->bytes, 20);
  if (solved_->tests.front().implementation->Is(kAssayIsCheck))
    limits.seconds = std::max(limits.seconds, source.WarmUpSeconds());
  if (options_.timeout_seconds > 0 && !source.built_in) limits.seconds = options_.timeout_seconds;
  // A close look at a doubtful output runs a new op's reference many times more than solving does.
  if (request.has_compare() && !source.built_in) limits.seconds *= 16;
  proto::Reply reply =
      Call(references_[&source], source, request, limits, /*checks_streams=*/false);
  if (!reply.has_fault()) return reply;
  proto::Fault& fault = *reply.mutable_fault();
  if (fault.cause() == proto::NONE) throw InputError(fault.message());
  const bool refused = fault.cause() == proto::REFERENCE_ERROR;
  if (fault.cause() != proto::OUT_OF_MEMORY && fault.cause() != proto::TOO_LARGE)
    fault.set_cause(proto::REFERENCE_ERROR);
  if (fault.cause() != proto::TOO_LARGE && request.has_solve() && problem_.instance().assumed())
    fault.set_cause(proto::NO_REFERENCE);
  fault.set_message("the op's reference " + fault.message());
  // Whatever it did to its worker must not reach the next case. One that only refused a generated
  // case is kept, as those can be many.
  if (!refused || fault.cause() != proto::NO_REFERENCE) references_.erase(&source);
  // A comparison may have failed on what one kernel wrote, so the next test solves the case again.
  if (request.has_compare()) solved_ = nullptr;
  solution_ = reply;
  return reply;
}

void WorkerSet::Solve(const Job& job) {
  if (solved_ == &job) return;
  solved_ = &job;
  problem_ = job.Problem();
  proto::Request request;
  *request.mutable_solve()->mutable_problem() = problem_;
  request.mutable_solve()->set_seed(options_.seed);
  request.mutable_solve()->set_check_all(options_.check_all);
  solution_ = CallReference(request);
}

void WorkerSet::MakeInputs(const Job& job) {
  solved_ = nullptr;
  Solve(job);
  if (solution_.has_fault()) EndCheck(solution_.fault().cause(), solution_.fault().message());
}

CheckResult WorkerSet::Measure(const Attempt& attempt, const proto::Request& request) {
  if (solution_.has_fault()) return Faulted(solution_.fault());
  const Source& source = *attempt.test->implementation->source;
  PluginWorker& own = WorkerOf(*attempt.test);
  if (KindOf(attempt.test->implementation->device).is_gpu) {
    // So far it may have been a worker for the plugin's CPU kernels.
    if (!own.on_gpu && !options_.sanitizer.empty()) own = {};
    own.on_gpu = true;
  }
  for (auto& [key, other] : kernels_) {
    if (attempt.exclusive && other.on_gpu && &other != &own) other = {};
  }
  const double calls =
      request.run().runs() + (request.run().variant().has_batch() ? kBatchCalls : 0);
  const proto::Reply ran =
      options_.debugger.empty()
          ? Call(own, source, request,
                 LimitsFor(problem_.instance().flops(), attempt.job->bytes, calls),
                 /*checks_streams=*/!RunsApart(*attempt.test))
          : CallUnder(options_.debugger, source, exchange_, request);
  if (ran.has_fault()) {
    CheckResult check = Faulted(ran.fault());
    if (check.failed() && !options_.dump_folder.empty())
      check.accuracy.set_dump_error(
          CallReference(CompareRequest(attempt, {})).accuracy().dump_error());
    return check;
  }
  CheckResult check = Compare(attempt, ran.run());
  if (check.cause() != proto::NONE && !solution_.has_fault() && own.worker != nullptr)
    check.output = Printable(own.worker->output());
  return check;
}

proto::Request WorkerSet::CompareRequest(const Attempt& attempt, const proto::RunFacts& run) const {
  proto::Request compare;
  *compare.mutable_compare()->mutable_traits() = run.traits();
  *compare.mutable_compare()->mutable_tolerance() = attempt.tolerance;
  *compare.mutable_compare()->mutable_runs() = run.slots();
  *compare.mutable_compare()->mutable_records() = run.records();
  if (!options_.dump_folder.empty()) {
    compare.mutable_compare()->set_dump_folder(std::filesystem::absolute(options_.dump_folder) /
                                               attempt.test->id);
    compare.mutable_compare()->set_always_dump(std::ranges::count(options_.keep, attempt.test->id) >
                                               0);
  }
  return compare;
}

CheckResult WorkerSet::Compare(const Attempt& attempt, const proto::RunFacts& run) {
  Solve(*attempt.job);
  if (solution_.has_fault()) return Faulted(solution_.fault());
  proto::Reply compared = CallReference(CompareRequest(attempt, run));
  if (compared.has_fault()) return Faulted(compared.fault());

  CheckResult check = {std::move(*compared.mutable_accuracy()), run, ""};
  *check.accuracy.mutable_reference() = solution_.digest();
  check.accuracy.set_runs(check.run.runs());
  SetCauseFromOutputs(check.accuracy);
  if (check.cause() == proto::NONE && !run.batch_dependence().empty())
    SetCause(proto::BATCH_DEPENDENT, run.batch_dependence(), check.accuracy);
  // Goldens that are older than the test's variant are excused, as for a new case.
  proto::ReferenceDigest& digest = *check.accuracy.mutable_reference();
  digest.set_case_set(std::max<uint32_t>(digest.case_set(), attempt.test->variant.since()));
  return check;
}

CheckResult WorkerSet::Repeat(const Attempt& attempt, bool idle_device) {
  proto::Request request;
  *request.mutable_run()->mutable_problem() = problem_;
  *request.mutable_run()->mutable_variant() = attempt.test->variant;
  request.mutable_run()->set_kernel(KernelOf(*attempt.test).index);
  request.mutable_run()->set_idle_device(idle_device);
  request.mutable_run()->set_seed(options_.seed);
  // A plugin's kernel may use its warm-up as it likes. A checked function has no warm-up in
  // real use, where its first call counts.
  request.mutable_run()->set_judge_warm_up(options_.policy.strict ||
                                           attempt.test->implementation->Is(kAssayIsCheck));
  // A kernel whose runs all differ may need several requests.
  for (uint32_t done = 0;;) {
    request.mutable_run()->set_runs(std::max(options_.repeat - done, 2U));
    CheckResult check = Measure(attempt, request);
    if (KindOf(attempt.test->implementation->device).is_simulated) BlameNotedRace(check);
    done += check.accuracy.runs();
    check.accuracy.set_runs(done);
    if (done >= options_.repeat || check.cause() != proto::NONE || !options_.debugger.empty())
      return check;
  }
}

// Work on another stream that only reads too early computes on markers, and looks like any wrong
// answer, or where the markers are indices like a bad address. It is right on an idle device.
void WorkerSet::TellStreamFaults(const Attempt& attempt, CheckResult& failure) {
  // A race that shows by chance fits this at most once in 256 times, and a cycle of calls does not.
  constexpr std::array kIdle = {true, true, false, true, false, false, false, true};
  const proto::Cause cause = failure.cause();
  if (cause != proto::MISMATCH && (cause != proto::DEVICE_ERROR || !HasIndices(problem_))) return;
  if (cause == proto::DEVICE_ERROR) Discard(*attempt.test);
  for (const bool idle_device : kIdle) {
    const CheckResult again = Repeat(attempt, idle_device);
    if (again.failed() && !HarmsNoWorker(again.cause())) Discard(*attempt.test);
    if (again.failed() == idle_device) return;
  }
  failure.accuracy.clear_outputs();
  SetCause(proto::WRONG_STREAM, KindOf(attempt.test->implementation->device).wrong_stream_message,
           failure.accuracy);
}

CheckResult WorkerSet::Check(const Attempt& attempt, std::vector<Attempt>* earlier) {
  Solve(*attempt.job);
  CheckResult check = Repeat(attempt, /*idle_device=*/false);
  PluginWorker& own = WorkerOf(*attempt.test);
  if (!check.failed()) {
    own.history.emplace_back(attempt).failed = false;
    return check;
  }
  // Each further run would start the debugger again.
  if (solution_.has_fault() || !options_.debugger.empty()) return check;

  const std::pair fault(attempt.test->implementation, check.cause());
  const bool on_gpu = KindOf(attempt.test->implementation->device).is_gpu;
  if (HarmsNoWorker(fault.second) && own.history.empty() && !ProbesState(attempt.test->variant))
    confirmed_.insert(fault);
  const bool confirmed =
      confirmed_.contains(fault) && (on_gpu || attempt.job->instance->origin() != proto::NAMED);
  if (!confirmed && earlier != nullptr) *earlier = own.history;
  if (on_gpu && (confirmed || own.history.empty())) TellStreamFaults(attempt, check);
  if (confirmed && own.worker != nullptr) {
    own.history.emplace_back(attempt).failed = true;
  } else {
    Discard(*attempt.test);
  }
  return check;
}

proto::RunFacts WorkerSet::Locate(const Attempt& attempt) {
  const auto [located, is_new] = located_.try_emplace(attempt.test->implementation);
  if (!is_new) return located->second;
  Solve(*attempt.job);
  proto::Request request;
  *request.mutable_run()->mutable_problem() = problem_;
  request.mutable_run()->set_kernel(KernelOf(*attempt.test).index);
  request.mutable_run()->set_locate(true);
  Discard(*attempt.test);
  PluginWorker& own = WorkerOf(*attempt.test);
  own.on_gpu = KindOf(attempt.test->implementation->device).is_gpu;
  proto::Reply reply = Call(own, *attempt.test->implementation->source, request,
                            LimitsFor(0, attempt.job->bytes, 1), /*checks_streams=*/false);
  Discard(*attempt.test);
  if (reply.has_fault())
    reply.mutable_run()->set_layer_message("the search for a wrong layer " +
                                           reply.fault().message());
  return located->second = reply.run();
}

WorkerSet::PluginWorker& WorkerSet::WorkerOf(const Test& test) {
  return kernels_[{test.implementation->source, RunsApart(test)}];
}

void WorkerSet::Discard(const Test& test) { WorkerOf(test) = {}; }

void WorkerSet::FreeMemory() {
  std::erase_if(kernels_, [](const auto& entry) {
    return !entry.second.on_gpu || entry.first.first->python;
  });
  references_.clear();
  exchange_.Release();
  solved_ = nullptr;
}

}  // namespace assay
