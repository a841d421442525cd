#include "runner/measure/model/model_check.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "runner/base/hash.h"
#include "runner/base/text.h"
#include "runner/device/device_kind.h"
#include "runner/measure/model/node_repro.h"
#include "runner/onnx/graph/node_problem.h"
#include "runner/plan/model_staging.h"
#include "runner/plan/registration.h"
#include "runner/plan/repro.h"
#include "runner/worker/accuracy/compare.h"

namespace assay {
namespace {

bool Took(const proto::ModelRun& run, const std::string& op, const std::string& kernel) {
  return std::ranges::any_of(
      run.taken(), [&](const auto& nodes) { return nodes.op() == op && nodes.kernel() == kernel; });
}

// What a kernel test allows on benign inputs. A node's inputs need not be benign, so to go beyond
// this fails nothing, and only says where to look when the outputs are wrong.
constexpr double kSuspectDeviations = 2;

std::string DescribeOutput(const proto::OutputAccuracy& output) {
  const proto::Element& worst = output.worst();
  return fmt::format("{}: {}; worst at [{}]: got {:.9g}, expected {:.9g}", output.name(),
                     output.wrong() > 0
                         ? fmt::format("{:.0f} elements are not finite", output.wrong())
                         : fmt::format("the RMS error is {:.3g}× its limit of {:.3g}",
                                       output.rms_ratio(), worst.limit()),
                     fmt::join(worst.position(), ", "), worst.got(), worst.expected());
}

// One test on one load of its model.
class Trial {
 public:
  Trial(const RunContext& run, WorkerSet& workers, ModelReference& reference,
        const Attempt& attempt, proto::Result& result)
      : run_(run),
        workers_(workers),
        reference_(reference),
        test_(*attempt.test),
        backend_(ModelBackendOf(test_)),
        model_(*std::get<const ModelCase*>(attempt.job->content)),
        tolerance_(attempt.tolerance),
        environment_(run.plan.environments[test_.environment]),
        staged_(model_, backend_, environment_, run.options.cudnn || test_.timed),
        result_(result) {}

  proto::ModelFacts Run(size_t load) {
    *staged_.bound.mutable_spec() = SpecOf(model_, load);
    try {
      CheckExcuses();
      *result_.mutable_accuracy()->mutable_reference() = reference_.Solve(load);
      result_.mutable_accuracy()->mutable_reference()->set_case_name(model_.instance.name());
      result_.mutable_accuracy()->mutable_reference()->set_dtypes(backend_.dtype);
      worker_ = StartModelWorker(workers_, *staged_.source, reference_.exchange(),
                                 KindOf(backend_.device).is_gpu);
      proto::ModelRequest open;
      *open.mutable_open() = staged_.bound;
      Ask(open);
      for (uint32_t run = 1; run <= run_.options.repeat; ++run) {
        while (Advance()) Step(run);
        Finish(run);
      }
      Conclude();
    } catch (const CheckEnded& ended) {
      SetCause(ended.fault.cause(), ended.fault.message(), *result_.mutable_accuracy());
      if (!DidNotRun(ended.fault.cause())) result_.set_output(ended.fault.output());
      if (ended.fault.cause() == proto::REFERENCE_ERROR) current_.reset();
    }
    worker_.reset();
    result_.mutable_loose_traits()->Assign(loose_.begin(), loose_.end());
    if (current_ && !DidNotRun(result_.accuracy().measured_cause())) Blame(*current_);
    return std::move(checked_);
  }

 private:
  struct Seen {
    uint64_t inputs;
    uint64_t output;
  };

  // A backend that may not run here is not worth a run on the plain kernels alone.
  void CheckExcuses() const {
    const auto& all = staged_.bound.candidates();
    const auto may_run = [](const proto::Candidate& candidate) {
      return !candidate.fallback() && !candidate.has_excuse();
    };
    if (!all.empty() && all[0].has_excuse() && std::ranges::none_of(all, may_run))
      throw CheckEnded{all[0].excuse()};
  }

  proto::ModelReply Ask(const proto::ModelRequest& request) {
    ResourceLimits limits = ModelResourceLimits(run_.options, model_, 1);
    if (current_) limits.seconds = NodeTimeLimit(run_.options, current_->problem());
    return AskModel(*worker_, request, limits);
  }

  bool Advance() {
    current_.reset();
    proto::ModelRequest request;
    request.set_advance(true);
    proto::ModelReply reply = Ask(request);
    if (reply.has_next()) current_ = std::move(*reply.mutable_next());
    return current_.has_value();
  }

  const KernelEntry& KernelAt(const proto::NodeCall& call) const {
    return *staged_.offers[call.candidate()].kernel;
  }

  // That of the kernel's own tests, unless the model has one.
  proto::Tolerance ToleranceOf(const proto::NodeCall& call) const {
    if (tolerance_.ByteSizeLong() > 0) return tolerance_;
    const std::string shape = DimsText(DimsOf(call.problem().instance().operands(0)));
    return run_.policy.Find(KernelAt(call).IdPrefix() + shape, environment_).tolerance;
  }

  void Step(uint32_t run) {
    proto::ModelRequest request;
    request.set_step(true);
    const proto::NodeFacts facts = Ask(request).node();
    const proto::NodeCall& call = *current_;
    if (facts.has_declined()) {
      // What a built-in backend lacks, it lacks for every op.
      if (facts.declined().cause() == proto::UNAVAILABLE && KernelAt(call).source->built_in &&
          backend_.binding.backends == std::vector{call.node().kernel()}) {
        throw CheckEnded{facts.declined()};
      }
      return;
    }
    for (std::string& trait : LooseTraits(facts.traits())) loose_.insert(std::move(trait));
    const bool may_differ =
        facts.traits().nondeterministic() ||
        std::ranges::any_of(facts.traits().nondeterministic_outputs(),
                            [&](const std::string& name) { return HasOperand(call, name); });
    may_differ_ = may_differ_ || may_differ;

    const auto [first, added] =
        seen_.try_emplace(call.node().position(), Seen{facts.input_hash(), facts.output_hash()});
    const bool same_inputs = first->second.inputs == facts.input_hash();
    if (added || !same_inputs || first->second.output != facts.output_hash()) {
      CheckNode(call, facts, run);
      if (!added && same_inputs && !may_differ && !flaky_) flaky_ = call;
    }
  }

  static bool HasOperand(const proto::NodeCall& call, const std::string& name) {
    return std::ranges::any_of(call.problem().instance().operands(), [&](const auto& tensor) {
      return tensor.present() && tensor.name() == name;
    });
  }

  void CheckNode(const proto::NodeCall& call, const proto::NodeFacts& facts, uint32_t run) {
    proto::ModelRequest request;
    proto::ModelRequest::CheckNode& check = *request.mutable_check_node();
    *check.mutable_problem() = call.problem();
    check.set_check_all(run_.options.check_all);
    *check.mutable_compare()->mutable_traits() = facts.traits();
    *check.mutable_compare()->mutable_tolerance() = ToleranceOf(call);
    check.mutable_compare()->add_runs(run);
    const std::string printed = worker_->output();
    proto::ModelReply reply = reference_.Ask(request);
    proto::Accuracy& accuracy = *reply.mutable_accuracy();
    SetCauseFromOutputs(accuracy);
    looseness_ = std::max(looseness_, reply.looseness());
    const proto::OutputAccuracy& output =
        *std::ranges::max_element(accuracy.outputs(), {}, &proto::OutputAccuracy::error);
    sampled_ = sampled_ || output.checked() < output.elements();
    only_sampled_ = only_sampled_ || output.only_sampled();
    current_->mutable_node()->set_error(output.error());
    if (output.error() >= result_.model().least_accurate().error())
      *result_.mutable_model()->mutable_least_accurate() = current_->node();
    if (!suspect_ && reply.deviations() > kSuspectDeviations) {
      suspect_ = current_;
      suspect_deviations_ = reply.deviations();
    }
    if (accuracy.measured_cause() == proto::NONE) return;
    *result_.mutable_accuracy()->mutable_outputs() = accuracy.outputs();
    EndCheck(proto::MISMATCH, accuracy.message(), Printable(printed));
  }

  void Finish(uint32_t run) {
    proto::ModelRequest request;
    request.set_finish(true);
    proto::ModelFacts facts = Ask(request).facts();
    result_.mutable_accuracy()->set_runs(run);
    if (run == 1) {
      result_.mutable_model()->MergeFrom(facts.run());
      *result_.mutable_counters() = facts.counters();
      CheckBound(facts.run());
    } else if (facts.output_hash() == checked_.output_hash()) {
      return;
    }
    differs_ = run > 1;
    CheckOutputs(facts, run);
    if (run == 1) checked_ = std::move(facts);
  }

  void CheckBound(const proto::ModelRun& run) const {
    const auto reasons = [&](const auto& wanted) {
      std::string text;
      for (const proto::ModelRun::Nodes& nodes : run.declined()) {
        if (wanted(nodes))
          text += fmt::format("; it declined {} of {}: {}", Count(nodes.count(), "node"),
                              nodes.op(), nodes.reason());
      }
      return text;
    };
    for (const auto& use : backend_.binding.uses) {
      if (Took(run, use.first, use.second)) continue;
      EndCheck(proto::DECLINED, fmt::format("--use {}={} bound nothing{}", use.first, use.second,
                                            reasons([&](const auto& nodes) {
                                              return nodes.op() == use.first &&
                                                     nodes.kernel() == use.second;
                                            })));
    }
    const auto asked = [&](const proto::Candidate& candidate) {
      return !candidate.fallback() && Took(run, candidate.op(), candidate.kernel());
    };
    if (!run.taken().empty() && std::ranges::none_of(staged_.bound.candidates(), asked))
      EndCheck(proto::DECLINED,
               "it took no node" + reasons([](const auto& /*nodes*/) { return true; }));
  }

  void CheckOutputs(proto::ModelFacts& facts, uint32_t run) {
    proto::ModelRequest request;
    *request.mutable_check_outputs()->mutable_tolerance() = tolerance_;
    request.mutable_check_outputs()->set_looseness(looseness_);
    request.mutable_check_outputs()->set_run(run);
    proto::ModelReply reply = reference_.Ask(request);
    for (int i = 0; i < reply.limits_size(); ++i)
      facts.mutable_samples(i)->set_limit(reply.limits(i));
    facts.set_looseness(looseness_);
    proto::Accuracy& accuracy = *reply.mutable_accuracy();
    *result_.mutable_accuracy()->mutable_outputs() = accuracy.outputs();
    SetCauseFromOutputs(accuracy);
    for (const proto::OutputAccuracy& output : accuracy.outputs()) {
      if (WorstRatio(output) <= 1) continue;
      if (!model_.loads[0].data_set.empty()) EndCheck(proto::MISMATCH, accuracy.message());
      current_ = suspect_;
      inputs_kept_ = false;
      EndCheck(proto::MISMATCH,
               suspect_
                   ? fmt::format("its RMS error is {:.3g}× what its arithmetic explains, and that "
                                 "shows in the model's output; {}",
                                 suspect_deviations_ / kSuspectDeviations, DescribeOutput(output))
                   : DescribeOutput(output) +
                         "; every node is right on its own inputs, so a kernel writes to another's "
                         "memory, or a fusion is wrong");
    }
  }

  void Conclude() {
    proto::Accuracy& accuracy = *result_.mutable_accuracy();
    for (proto::OutputAccuracy& output : *accuracy.mutable_outputs()) {
      output.set_only_sampled(only_sampled_ && !reference_.whole());
      output.set_may_differ(may_differ_);
      output.set_differing(differs_ ? 1 : 0);
      if (may_differ_) output.clear_error_level();
    }
    if (!may_differ_) accuracy.set_output_hash(HashText(checked_.output_hash()));
    const bool flaky = flaky_ || (differs_ && !may_differ_);
    accuracy.set_measured_cause(flaky ? proto::NONDETERMINISTIC : proto::NONE);
    accuracy.set_message(flaky ? "the output's bits differ between runs on the same input; every "
                                 "run is within its limits"
                               : "");
    current_ = flaky_;
    inputs_kept_ = false;
    if (!reference_.whole())
      result_.add_notes("too large for the check end to end, which --check-all makes");
    if (sampled_) result_.add_notes("its largest nodes were checked on a sample of rows");
  }

  void Blame(const proto::NodeCall& call) {
    proto::Accuracy& accuracy = *result_.mutable_accuracy();
    const proto::ModelRun::Node& node = call.node();
    const bool flaky = accuracy.measured_cause() == proto::NONDETERMINISTIC;
    *result_.mutable_model()->mutable_first_wrong() = node;
    accuracy.set_message(fmt::format("first {} at {}, {} by {}; {}", flaky ? "differs" : "wrong",
                                     NodeText(node), node.op(), node.kernel(), accuracy.message()));
    const NodeRepro repro = ReproduceNode(
        run_, test_.id,
        {&KernelAt(call), call.problem(), ToleranceOf(call), accuracy.measured_cause(),
         inputs_kept_ ? reference_.exchange().inputs() : -1});
    if (!repro.command.empty()) result_.set_repro(repro.command);
    if (!repro.note.empty()) result_.add_notes(Printable(repro.note));
  }

  const RunContext& run_;
  WorkerSet& workers_;
  ModelReference& reference_;
  const Test& test_;
  const ModelBackend& backend_;
  const ModelCase& model_;
  const proto::Tolerance& tolerance_;
  const proto::Environment& environment_;
  StagedModel staged_;
  proto::Result& result_;

  std::unique_ptr<LoadedWorker> worker_;
  std::optional<proto::NodeCall> current_;  // Whatever goes wrong now is this call's doing.
  bool inputs_kept_ = true;                 // The inputs file holds those of that call.
  std::optional<proto::NodeCall> flaky_;
  std::optional<proto::NodeCall> suspect_;
  double suspect_deviations_ = 0;
  std::map<uint32_t, Seen> seen_;  // In the first run.
  std::set<std::string> loose_;
  proto::ModelFacts checked_;
  double looseness_ = 1;
  bool may_differ_ = false;
  bool differs_ = false;
  bool sampled_ = false;
  bool only_sampled_ = false;  // The other rows of some node were not screened either.
};

}  // namespace

proto::ModelFacts CheckModel(const RunContext& run, WorkerSet& workers, ModelReference& reference,
                             const Attempt& attempt, proto::Result& result) {
  const ModelCase& model = *std::get<const ModelCase*>(attempt.job->content);
  proto::Accuracy& accuracy = *result.mutable_accuracy();
  if (!model.unsupported.empty() || ModelBackendOf(*attempt.test).idle) {
    SetCause(proto::UNAVAILABLE,
             model.unsupported.empty() ? "the backend has a kernel for no node" : model.unsupported,
             accuracy);
    return {};
  }
  proto::ModelFacts checked;
  for (size_t load = 0; load < model.loads.size(); ++load) {
    result.clear_model();
    result.mutable_model()->set_repro(
        ReproCommand(run.options, {Repro::kAccuracy, {attempt.test}}));
    checked = Trial(run, workers, reference, attempt, result).Run(load);
    if (accuracy.measured_cause() == proto::NONE) continue;
    if (model.loads.size() > 1 && !DidNotRun(accuracy.measured_cause())) {
      accuracy.set_message(Printable(model.loads[load].data_set.filename().string()) + ": " +
                           accuracy.message());
    }
    break;
  }
  return checked;
}

}  // namespace assay
