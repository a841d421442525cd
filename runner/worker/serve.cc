#include "runner/worker/serve.h"

#include <fcntl.h>

#include <algorithm>
#include <cfenv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <optional>

#include "runner/base/error.h"
#include "runner/base/fault.h"
#include "runner/base/install.h"
#include "runner/base/text.h"
#include "runner/device/device_kind.h"
#include "runner/worker/accuracy/assess.h"
#include "runner/worker/cases/generator.h"
#include "runner/worker/ipc/protocol.h"
#include "runner/worker/kernel/crash_report.h"
#include "runner/worker/kernel/runs.h"
#include "runner/worker/model/executor.h"
#include "runner/worker/model/model_answer.h"
#include "runner/worker/timing/session.h"
#include "runner/worker/timing/workload.h"

namespace assay {
namespace {

// Holds what a worker keeps between requests, and passes each request to the code that answers it.
class Server {
 public:
  Server(const Loader& own, const Opener& open) : own_(own), open_(open) {
    std::fegetenv(&plugin_environment_);
  }

  proto::Reply Answer(const proto::Request& request) {
    proto::Reply reply;
    const auto fail = [&](proto::Cause cause, const std::string& message) {
      reply.Clear();
      reply.mutable_fault()->set_cause(cause);
      reply.mutable_fault()->set_message(Printable(message));
    };
    try {
      Dispatch(request, reply);
    } catch (const Fault& fault) {
      fail(fault.cause(), fault.what());
    } catch (const InputError& error) {
      fail(proto::NONE, error.what());
    } catch (const LimitError& error) {
      fail(proto::NONE, error.what());
      reply.mutable_fault()->set_of_system(true);
    } catch (const std::bad_alloc&) {
      fail(proto::OUT_OF_MEMORY, "ran out of memory");
    } catch (const std::exception& error) {
      fail(proto::CRASH, error.what());
    }
    return reply;
  }

 private:
  void Dispatch(const proto::Request& request, proto::Reply& reply) {
    // A plugin built with -ffast-math flushes subnormals to zero from the moment it loads. Its
    // kernels always run with the floating-point settings that loading left, and references always
    // run with the default ones.
    const bool runs =
        request.has_run() || request.has_time() || request.has_turn() || request.has_verify();
    std::fesetenv(runs ? &plugin_environment_ : FE_DFL_ENV);
    if (request.has_load()) {
      const std::vector<std::string> setting = Split(request.setting(), '=');
      if (setting.size() == 2) setenv(setting[0].c_str(), setting[1].c_str(), 1);
      plugin_ = &Load(request.load());
      *reply.mutable_catalogue() = plugin_->Describe();
    } else if (request.has_identify()) {
      *reply.mutable_environment() = ResourcesOf(request.identify()).device().Identify();
    } else if (request.has_count_gpus()) {
      reply.set_gpus(GpuKindFor("").count());
    } else if (request.has_cases()) {
      AnswerCases(plugin_->op(request.cases().op()), request.cases(), reply);
    } else if (request.has_solve()) {
      Solve(request.solve(), reply);
    } else if (request.has_compare()) {
      const Packing& packing = solution_->packing();
      *reply.mutable_accuracy() =
          Assess(*solution_, request.compare(), files_.inputs.View(packing.input_bytes()),
                 files_.outputs.View(request.compare().runs_size() * packing.output_bytes()));
    } else if (request.has_model()) {
      const auto inner = Enclosed<proto::ModelRequest>(request.model());
      reply.set_model(AnswerForModel(inner).SerializeAsString());
    } else if (request.has_run()) {
      const Plugin::Kernel& kernel = plugin_->kernel(request.run().kernel());
      *reply.mutable_run() =
          RunKernel(ResourcesOf(kernel.description.device()), kernel, request.run(),
                    InputsOf(request.run().problem().op()), files_);
    } else if (request.has_time()) {
      session_.emplace(
          request.time(), [&] { return MakeWorkload(request.time()); }, *reply.mutable_time());
    } else if (request.has_turn()) {
      *reply.mutable_time() = session_->Turn(request.turn());
    } else if (request.has_verify()) {
      session_->Verify(request.verify(), reply);
      session_.reset();
    }
  }

  proto::ModelReply AnswerForModel(const proto::ModelRequest& request) {
    proto::ModelReply reply;
    if (request.has_solve()) {
      KeepFreedArrays();
      *reply.mutable_digest() = model_answer_.emplace(*plugin_, request.solve()).digest();
      return reply;
    }
    if (request.has_check_node()) return CheckNode(*plugin_, request.check_node(), files_);
    if (request.has_check_outputs())
      return model_answer_->Check(request.check_outputs(), files_.outputs);

    // The other requests run kernels.
    std::fesetenv(&plugin_environment_);
    if (request.has_open()) {
      executor_.emplace(host_, request.open(), ThreadPool::Options{kAccuracyThreads});
    } else if (request.has_advance()) {
      if (auto next = executor_->Next()) *reply.mutable_next() = std::move(*next);
    } else if (request.has_step()) {
      *reply.mutable_node() = executor_->Step();
    } else {
      executor_->Store();
      *reply.mutable_facts() = executor_->Describe();
      executor_->Rewind();
    }
    return reply;
  }

  std::unique_ptr<Workload> MakeWorkload(const proto::TimeRequest& request) {
    if (!request.model().empty()) return MakeModelWorkload(host_, request);
    const Plugin::Kernel& kernel = plugin_->kernel(request.kernel());
    return MakeKernelWorkload(ResourcesOf(kernel.description.device()), kernel, request, files_);
  }

  // Zeros may be no valid offsets, and a right kernel may crash on those. An op that a third plugin
  // defines is not loaded beside the kernel.
  OpInputs InputsOf(const proto::Op& wanted) {
    const auto made_integers = [](const proto::Operand& operand) {
      return operand.made() && !operand.dtype().empty() && !GetDType(operand.dtype()).floating();
    };
    if (std::ranges::none_of(wanted.operands(), made_integers)) return {};
    const Plugin::Op* op = plugin_->Find(wanted);
    if (op == nullptr) op = Load(PrivateFolder() / "reference.so").Find(wanted);
    if (op == nullptr) return {};
    return [op](const proto::Problem& problem, uint32_t seed, std::span<std::byte> packed) {
      Solution(*op, problem, seed).MakeInputs(packed);
    };
  }

  const Plugin& Load(const std::string& path) {
    if (!plugins_.contains(path)) {
      std::fesetenv(&plugin_environment_);  // An interpreter has imported its plugin already.
      plugins_.try_emplace(path, path.empty() ? own_ : open_(path));
      std::fegetenv(&plugin_environment_);
    }
    return plugins_.at(path);
  }

  void Solve(const proto::SolveRequest& request, proto::Reply& reply) {
    KeepFreedArrays();
    const Plugin::Op& op = plugin_->op(request.problem().op().id());
    Rehearse(op, request.problem());
    solution_.emplace(op, request.problem(), request.seed());
    const std::span<std::byte> packed = files_.inputs.Edit(solution_->packing().input_bytes());
    solution_->Solve(packed, request.check_all());
    *reply.mutable_digest() = Digest(*solution_, packed);
  }

  DeviceResources& ResourcesOf(const std::string& device) {
    if (!resources_.contains(device)) {
      // Opening a GPU can take seconds, which are not the kernel's.
      std::optional<WarmUpNotice> notice;
      if (KindOf(device).is_gpu) notice.emplace();
      resources_.try_emplace(device, OpenDevice(device));
    }
    return resources_.at(device);
  }

  const Loader& own_;
  const Opener& open_;
  std::map<std::string, Plugin> plugins_;
  // The plugin that this worker was started for. A model may load others beside it.
  const Plugin* plugin_ = nullptr;
  std::fenv_t plugin_environment_ = {};
  std::map<std::string, DeviceResources> resources_;
  std::optional<Solution> solution_;
  WorkerFiles files_;
  ModelHost host_ = {std::bind_front(&Server::Load, this),
                     std::bind_front(&Server::ResourcesOf, this), files_};
  std::optional<Executor> executor_;
  std::optional<ModelAnswer> model_answer_;
  std::optional<Session> session_;
};

}  // namespace

bool IsWorker() { return std::getenv(kWorkerVariable) != nullptr; }

void Serve(const Loader& own, const Opener& open, const CodeFiles& code) {
  const bool debugged = IsDebugged();
  // A program that a kernel starts must not take itself for a worker.
  unsetenv(kWorkerVariable);
  for (const int fd : {kChannelFd, kInputsFd, kOutputsFd, kPagesFd})
    fcntl(WorkerFd(fd), F_SETFD, FD_CLOEXEC);
  // Output is unbuffered, so that what a kernel printed survives its crash.
  std::fflush(stdout);
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  if (debugged) {
    // A simulator raises this at a fault. It stops a debugger, and nothing else.
    std::signal(SIGTRAP, SIG_IGN);
    lseek(kRequestsFd, 0, SEEK_SET);
  } else {
    ReportCrashes();
  }
  // A file that grows past its limit then gives an error that can be named, and no crash.
  std::signal(SIGXFSZ, SIG_IGN);

  std::optional<HeapOffset> heap_offset;
  if (const char* seed = std::getenv(kHeapOffsetVariable))
    heap_offset.emplace(std::strtoull(seed, nullptr, 10));
  const pid_t self = getpid();
  const int channel = WorkerFd(kChannelFd);
  Server server(own, open);
  for (proto::Request request; Receive(debugged ? kRequestsFd : channel, request);) {
    proto::Reply reply = server.Answer(request);
    if ((request.has_load() || request.has_verify()) && code) {
      for (const std::string& file : code()) reply.add_files(file);
    }
    // A kernel may have forked, and returned in both processes.
    if (getpid() != self || !Send(channel, reply)) break;
  }
  // Profilers and sanitizers write their findings as the program ends.
  if (debugged && getpid() == self) std::exit(0);
  _exit(0);
}

}  // namespace assay
