#include "runner/worker/model/executor.h"

#include <fmt/format.h>

#include <algorithm>

#include "runner/base/fault.h"
#include "runner/base/hash.h"
#include "runner/base/text.h"
#include "runner/onnx/graph/node_problem.h"

namespace assay {
namespace {

// About this many elements of each output are kept, to check a timed run against.
constexpr int64_t kSamples = 4096;

void Tally(const proto::Candidate& candidate, const std::string& reason,
           google::protobuf::RepeatedPtrField<proto::ModelRun::Nodes>& tallies) {
  const auto found = std::find_if(tallies.begin(), tallies.end(), [&](const auto& nodes) {
    return nodes.kernel() == candidate.kernel() && nodes.op() == candidate.op() &&
           nodes.reason() == reason;
  });
  proto::ModelRun::Nodes& nodes = found == tallies.end() ? *tallies.Add() : *found;
  nodes.set_kernel(candidate.kernel());
  nodes.set_op(candidate.op());
  nodes.set_reason(reason);
  nodes.set_count(nodes.count() + 1);
}

proto::OutputSample SampleOutput(const Value& value, const std::byte* data) {
  proto::OutputSample sample;
  sample.set_name(Printable(value.name));
  // The step is odd, so that the samples do not all come from one column.
  const int64_t step = value.elements() / kSamples | 1;
  for (int64_t index = 0; index < value.elements(); index += step) {
    double element = 0;
    Decode(*value.dtype, data, index, {&element, 1});
    sample.add_values(element);
  }
  return sample;
}

}  // namespace

Executor::Executor(const ModelHost& host, proto::BoundModel model, ThreadPool::Options threading)
    : host_(host),
      model_(std::move(model)),
      threading_(threading),
      resources_(host.resources(model_.device())),
      graph_(LoadGraph(model_.spec())),
      store_(resources_, graph_),
      stages_(graph_.nodes.size()) {
  // All nodes share one stream.
  bool default_stream = false;
  for (const proto::Candidate& candidate : model_.candidates()) {
    const Plugin::Kernel& kernel = host.plugin(candidate.plugin()).kernel(candidate.index());
    default_stream |= kernel.description.traits().default_stream() && !candidate.has_excuse();
  }
  device().UseDefaultStream(default_stream);
}

std::optional<proto::NodeCall> Executor::Next() {
  for (; position_ < stages_.size(); ++position_) {
    Stage& stage = stages_[position_];
    if (run_ == 1) store_.Reach(position_);
    if (graph_.nodes[position_].kind != Node::Kind::kOp) {
      RunStepNode(stage);
      continue;
    }
    if (!stage.bound) ChooseKernel(stage);
    return CallOf(stage);
  }
  return std::nullopt;
}

void Executor::RunStepNode(Stage& stage) {
  const Node& node = graph_.nodes[position_];
  if (run_ == 1) stage.step = std::make_unique<BoundStep>(device(), store_, graph_, node);
  if (node.kind == Node::Kind::kView) return;
  store_.Of(node.output).PoisonGuards(PoisonOfRun(run_));
  device().Execute([&] { stage.step->Launch(); });
}

// Moves `stage.candidate` on to the first candidate that fits the node and has not declined it.
void Executor::ChooseKernel(Stage& stage) {
  const Node& node = graph_.nodes[position_];
  const auto& all = model_.candidates();
  const auto fits = [&](const proto::Candidate& candidate) {
    return candidate.op() == node.op && TakesDTypes(candidate.dtypes(), graph_, node);
  };
  for (stage.candidate = std::max(stage.candidate, 0); stage.candidate < all.size();) {
    const proto::Candidate& candidate = all[stage.candidate];
    const auto namesake = [&](const proto::Candidate& other) {
      return other.op() == node.op && other.kernel() == candidate.kernel();
    };
    if (fits(candidate) && !candidate.has_excuse()) return;
    if (fits(candidate)) {
      Decline(stage, candidate.excuse().message());
    } else if (candidate.op() == node.op &&
               std::none_of(all.begin(), all.begin() + stage.candidate, namesake) &&
               std::none_of(all.begin(), all.end(),
                            [&](const auto& other) { return namesake(other) && fits(other); })) {
      Decline(stage, "it is not registered for the node's dtypes");
    } else {
      ++stage.candidate;
    }
  }
  std::string reasons;
  for (const proto::ModelRun::Nodes& nodes : tally_.declined()) {
    if (nodes.op() == node.op) reasons += fmt::format("; {}: {}", nodes.kernel(), nodes.reason());
  }
  throw Fault(proto::DECLINED, fmt::format("no kernel takes the {} of node {} `{}`{}", node.op,
                                           position_ + 1, node.name, reasons));
}

void Executor::Decline(Stage& stage, const std::string& reason) {
  Tally(model_.candidates(stage.candidate++), Printable(reason), *tally_.mutable_declined());
  stage.declined = true;
  stage.op.reset();
}

proto::NodeCall Executor::CallOf(const Stage& stage) const {
  const Node& node = graph_.nodes[position_];
  proto::NodeCall call;
  call.set_candidate(stage.candidate);
  call.mutable_node()->set_position(position_ + 1);
  call.mutable_node()->set_name(Printable(node.name));
  call.mutable_node()->set_op(node.op);
  call.mutable_node()->set_kernel(model_.candidates(stage.candidate).kernel());
  const auto op = std::find_if(model_.ops().begin(), model_.ops().end(),
                               [&](const proto::Op& other) { return other.id() == node.op; });
  *call.mutable_problem() = ProblemOf(*op, graph_, node);
  return call;
}

std::optional<proto::Fault> Executor::Attempt(const std::function<void(BoundOp&)>& run) {
  Stage& stage = stages_[position_];
  const proto::Candidate& candidate = model_.candidates(stage.candidate);
  try {
    if (!stage.bound) {
      stage.op =
          std::make_unique<BoundOp>(resources_, store_, graph_, graph_.nodes[position_],
                                    host_.plugin(candidate.plugin()).kernel(candidate.index()),
                                    CallOf(stage).problem(), threading_);
    }
    run(*stage.op);
  } catch (const Fault& fault) {
    if (fault.cause() != proto::DECLINED && fault.cause() != proto::UNAVAILABLE) throw;
    if (stage.bound) {
      throw Fault(proto::KERNEL_ERROR,
                  std::string("ran once, and then declined the same node: ") + fault.what());
    }
    Decline(stage, fault.what());
    proto::Fault refusal;
    refusal.set_cause(fault.cause());
    refusal.set_message(Printable(fault.what()));
    return refusal;
  }
  if (!std::exchange(stage.bound, true)) Tally(candidate, "", *tally_.mutable_taken());
  ++position_;
  return std::nullopt;
}

proto::NodeFacts Executor::Step() {
  proto::NodeFacts facts;
  const auto refusal = Attempt(
      [&](BoundOp& op) { facts = op.RunChecked(run_, host_.files.inputs, host_.files.outputs); });
  if (refusal) *facts.mutable_declined() = *refusal;
  return facts;
}

void Executor::Finish() {
  while (const std::optional<proto::NodeCall> call = Next()) {
    try {
      Attempt(&BoundOp::Run);
    } catch (const Fault& fault) {
      throw Fault(fault.cause(), fmt::format("at {}, {} {}", NodeText(call->node()),
                                             call->node().kernel(), fault.what()));
    }
  }
}

void Executor::Store() {
  const std::vector<size_t> offsets = OutputOffsets(graph_);
  std::vector<std::byte> staging;
  for (size_t i = 0; i < graph_.outputs.size(); ++i)
    host_.files.outputs.Write(offsets[i],
                              device().Read(store_.Of(graph_.outputs[i]).data(), staging));
}

proto::ModelFacts Executor::Describe() {
  proto::ModelFacts facts;
  *facts.mutable_run() = tally_;
  auto& counters = *facts.mutable_counters();
  counters["nodes"] = counters["fused_nodes"] = counters["fallbacks"] = counters["launches"] = 0;
  counters["peak_bytes"] = static_cast<double>(store_.bytes());
  for (size_t position = 0; position < stages_.size(); ++position) {
    const Stage& stage = stages_[position];
    if (graph_.nodes[position].kind != Node::Kind::kView) ++counters["nodes"];
    if (stage.op == nullptr) {
      if (!stage.step->idle()) ++counters["launches"];
      continue;
    }
    if (!graph_.nodes[position].unfused.empty()) ++counters["fused_nodes"];
    if (stage.declined || model_.candidates(stage.candidate).fallback()) ++counters["fallbacks"];
    counters["launches"] += stage.op->launches();
    counters["peak_bytes"] += static_cast<double>(stage.op->persistent_bytes());
  }
  std::vector<std::byte> staging;
  for (const ValueId output : graph_.outputs) {
    const std::span<const std::byte> bytes = device().Read(store_.Of(output).data(), staging);
    facts.set_output_hash(Hash(bytes, facts.output_hash()));
    if (graph_.values[output].dtype->floating())
      *facts.add_samples() = SampleOutput(graph_.values[output], bytes.data());
  }
  return facts;
}

void Executor::Rewind() {
  position_ = 0;
  ++run_;
}

void Executor::WriteInputs(bool shifted) {
  for (const ValueId input : graph_.inputs) store_.Write(input, shifted);
}

void Executor::PoisonOutputs() {
  for (const ValueId output : graph_.outputs) {
    if (!store_.Lasts(output)) store_.Of(output).Poison(PoisonOfRun(1));
  }
}

bool Executor::Idle(size_t position) const {
  return stages_[position].step != nullptr && stages_[position].step->idle();
}

void Executor::Launch(size_t position) {
  if (stages_[position].op != nullptr) {
    stages_[position].op->Launch();
  } else if (!Idle(position)) {
    stages_[position].step->Launch();
  }
}

void Executor::Launch() {
  for (size_t position = 0; position < stages_.size(); ++position) Launch(position);
}

int64_t Executor::CountHostSteps() const {
  return std::ranges::count_if(stages_, [](const Stage& stage) {
    return stage.step != nullptr && stage.step->waits_for_host();
  });
}

}  // namespace assay
