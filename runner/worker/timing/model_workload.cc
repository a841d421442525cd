// A whole model, made ready to be timed.
#include <fmt/core.h>

#include <map>

#include "runner/base/stopwatch.h"
#include "runner/base/text.h"
#include "runner/onnx/graph/steps.h"
#include "runner/worker/model/executor.h"
#include "runner/worker/timing/workload.h"

namespace assay {
namespace {

class ModelWorkload : public Workload {
 public:
  ModelWorkload(const ModelHost& host, const proto::BoundModel& model, int threads)
      : executor_(host, model, {threads, 0, true}), by_op_(model.by_op()) {
    start_up_.prepare_ns = made_.Nanoseconds();
    host.resources(model.device()).pool().ShareThreadsWithOpenMp();
    executor_.WriteInputs(true);
    const Stopwatch watch;
    executor_.Finish();
    start_up_.first_call_ns = watch.Nanoseconds();
  }

  StartUp start_up() const override { return start_up_; }
  Device& device() const override { return executor_.device(); }
  int64_t most_calls() const override { return 1024; }
  void Launch(int64_t calls) override {
    for (int64_t i = 0; i < calls; ++i) executor_.Launch();
  }

  void Verify(const proto::VerifyRequest& /*request*/, const std::function<void()>& sample,
              proto::Reply& reply) override {
    std::map<std::string_view, proto::ModelRun::OpTime> times;
    if (by_op_) times = TimeNodes();
    executor_.WriteInputs(false);
    // On a device with streams, a launch leaves out the steps that depend on the inputs alone, so
    // they need a full run after the inputs have changed.
    if (device().has_streams()) {
      executor_.Rewind();
      executor_.Finish();
    }
    executor_.PoisonOutputs();
    sample();
    proto::ModelReply verified;
    proto::ModelFacts& facts = *verified.mutable_facts() = executor_.Describe();
    for (const auto& [op, time] : times) *facts.mutable_run()->add_times() = time;
    if (const int64_t steps = executor_.CountHostSteps(); steps > 0) {
      facts.add_notes(
          fmt::format("the host makes {} of the model, and the time includes the copies",
                      Count(steps, "step")));
    }
    reply.set_model(verified.SerializeAsString());
  }

 private:
  std::map<std::string_view, proto::ModelRun::OpTime> TimeNodes() {
    std::map<std::string_view, proto::ModelRun::OpTime> times;
    const std::vector<Node>& nodes = executor_.graph().nodes;
    for (size_t position = 0; position < nodes.size(); ++position) {
      if (executor_.Idle(position)) continue;
      const std::string_view op = NodeLabel(nodes[position]);
      proto::ModelRun::OpTime& time = times[op];
      time.set_op(std::string(op));
      time.set_count(time.count() + 1);
      time.set_ns(time.ns() + device().Time([&] { executor_.Launch(position); }).device_ns);
    }
    return times;
  }

  Stopwatch made_;
  StartUp start_up_;
  Executor executor_;
  bool by_op_;
};

}  // namespace

std::unique_ptr<Workload> MakeModelWorkload(const ModelHost& host,
                                            const proto::TimeRequest& request) {
  const auto model = Enclosed<proto::BoundModel>(request.model());
  return std::make_unique<ModelWorkload>(host, model, request.threads());
}

}  // namespace assay
