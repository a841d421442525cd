#include "runner/worker/model/reference_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "assay/traits.h"
#include "runner/base/fault.h"
#include "runner/onnx/graph/node_problem.h"
#include "runner/onnx/graph/steps.h"
#include "runner/worker/accuracy/limits.h"
#include "runner/worker/accuracy/recipes.h"
#include "runner/worker/kernel/plugin.h"

namespace assay {
namespace {

// Fewer elements than this say little about the size of errors.
constexpr int64_t kSteadyCount = 64;
// SurveyNode looks at about this many elements of each range of rows.
constexpr int64_t kSurveyedElements = 4096;

proto::Traits OrdinaryTraits() {
  const Traits traits;
  const AssayTraits abi = internal::ToAbi(traits);
  return FromAbi(&abi);
}

// Moves each element of the answer up or down by half of its allowed deviation.
void AddErrors(const Solution& solution, const Random& random) {
  const Answer& answer = solution.answers().front();
  const DerivedLimits limits(solution, answer, OrdinaryTraits());
  uint64_t signs = 0;
  for (int64_t i = 0; i < answer.operand.elements; ++i, signs >>= 1U) {
    if (i % 64 == 0) signs = random.Bits(i / 64);
    const double error = limits.At(i).deviation * (static_cast<double>(signs & 1U) - 0.5);
    if (std::isfinite(error) && answer.values[i] != 0) answer.values[i] += error;
  }
}

void Round(const Value& value, std::span<double> values) {
  if (!value.dtype->floating()) return;
  std::vector<std::byte> bytes(value.bytes());
  RoundInput(*value.dtype, values, bytes.data());
}

class ExactAndRoughRun {
 public:
  ExactAndRoughRun(const Plugin& reference, const Graph& graph)
      : reference_(reference),
        graph_(graph),
        exact_(graph.values.size()),
        rough_(graph.values.size()),
        readers_(graph.values.size()) {
    for (const Node& node : graph.nodes) {
      for (const Node& part : Parts(node)) {
        for (const ValueId input : part.inputs) {
          if (input != kAbsent) ++readers_[input];
        }
      }
    }
    for (const ValueId output : graph.outputs) ++readers_[output];
  }

  std::vector<ReferenceOutput> Run() {
    for (const Node& node : graph_.nodes) {
      for (const Node& part : Parts(node)) Compute(part);
      for (const ValueId id : node.outputs()) {
        // A further output that only the node's own parts read has been freed.
        if (rough_[id].data() != nullptr) Round(graph_.values[id], rough_[id].span());
      }
      const Value& value = graph_.values[node.output];
      if (!value.dtype->floating() || value.elements() < kSteadyCount) continue;
      const ReferenceOutput measured = Measure(node.output);
      if (measured.signal > 0) steady_error_ = measured.rough_error / measured.signal;
    }
    std::vector<ReferenceOutput> outputs;
    for (const ValueId id : graph_.outputs) {
      const Value& value = graph_.values[id];
      for (int64_t i = 0; i < value.elements(); ++i) {
        if (!std::isfinite(exact_[id][i]) || std::isfinite(rough_[id][i])) continue;
        throw Fault(
            proto::TOO_LARGE,
            fmt::format("the model's values overflow {}, which leaves `{}` without a right answer",
                        value.dtype->name, value.name));
      }
      ReferenceOutput& output = outputs.emplace_back(Measure(id));
      if (value.elements() < kSteadyCount)
        output.rough_error = std::max(output.rough_error, steady_error_ * output.signal);
      output.exact = std::move(exact_[id]);
    }
    return outputs;
  }

 private:
  static std::span<const Node> Parts(const Node& node) {
    return node.unfused.empty() ? std::span(&node, 1) : node.unfused;
  }
  bool Computed(ValueId id) const { return graph_.values[id].kind == Value::Kind::kComputed; }

  void Compute(const Node& node) {
    for (const ValueId id : node.inputs) {
      if (id == kAbsent || exact_[id].data() != nullptr) continue;
      const Value& value = graph_.values[id];
      const auto bytes = std::make_unique_for_overwrite<std::byte[]>(value.bytes());
      value.read(bytes.get());
      exact_[id] = Doubles(value.elements());
      Decode(*value.dtype, bytes.get(), 0, exact_[id].span());
    }
    exact_[node.output] = Evaluate(node, false);
    rough_[node.output] = Evaluate(node, true);
    for (const ValueId id : node.inputs) {
      // A weight that is read again later is loaded again.
      if (id == kAbsent || (--readers_[id] > 0 && Computed(id))) continue;
      exact_[id] = {};
      rough_[id] = {};
    }
  }

  Doubles Evaluate(const Node& node, bool rough) const {
    std::vector<Doubles> inputs;
    std::vector<const double*> pointers;
    for (const ValueId id : node.inputs) {
      inputs.push_back(id == kAbsent ? Doubles()
                                     : (rough && Computed(id) ? rough_ : exact_)[id].Borrow());
      pointers.push_back(inputs.back().data());
    }
    if (node.kind != Node::Kind::kOp) {
      Doubles output(graph_.values[node.output].elements());
      RunStepInDoubles(graph_.values, node, pointers, output.data());
      return output;
    }
    const Plugin::Op& op = reference_.op(node.op);
    Solution solution(op, ProblemOf(op.description, graph_, node), 0);
    solution.SolveFor(inputs, true);
    if (rough) AddErrors(solution, Random(node.output));
    return std::move(solution).TakeValues();
  }

  ReferenceOutput Measure(ValueId id) const {
    double errors = 0;
    double signals = 0;
    double count = 0;
    for (int64_t i = 0, end = graph_.values[id].elements(); i < end; ++i) {
      const double error = rough_[id][i] - exact_[id][i];
      if (!std::isfinite(error)) continue;
      errors += error * error;
      signals += exact_[id][i] * exact_[id][i];
      ++count;
    }
    count = std::max(count, 1.0);
    return {{}, std::sqrt(errors / count), std::sqrt(signals / count)};
  }

  const Plugin& reference_;
  const Graph& graph_;
  std::vector<Doubles> exact_;
  std::vector<Doubles> rough_;
  std::vector<int> readers_;  // For each value, how many of its readers have yet to run.
  // The relative error of the latest value that had kSteadyCount elements.
  double steady_error_ = 0;
};

}  // namespace

std::vector<ReferenceOutput> RunReference(const Plugin& reference, const Graph& graph) {
  return ExactAndRoughRun(reference, graph).Run();
}

NodeSurvey SurveyNode(const Solution& solution, const proto::Traits& traits,
                      const std::byte* output) {
  const Answer& answer = solution.answers().front();
  const DerivedLimits declared(solution, answer, traits);
  const DerivedLimits ordinary(solution, answer, OrdinaryTraits());
  double allowed = 0;
  double usual = 0;
  double errors = 0;
  for (const RowRange range : answer.rows) {
    const int64_t step = (range.end - range.begin) * answer.width / kSurveyedElements | 1;
    for (int64_t i = range.begin * answer.width; i < range.end * answer.width; i += step) {
      const double deviation = declared.At(i).deviation;
      double got = 0;
      Decode(*answer.operand.dtype, output, i, {&got, 1});
      if (!std::isfinite(deviation + got)) continue;
      errors += std::pow(got - answer.values[i], 2);
      allowed += std::pow(deviation, 2);
      usual += std::pow(ordinary.At(i).deviation, 2);
    }
  }
  if (usual == 0) return {};
  return {std::max(1.0, std::sqrt(allowed / usual)), std::sqrt(errors / allowed)};
}

}  // namespace assay
