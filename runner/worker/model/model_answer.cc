#include "runner/worker/model/model_answer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runner/base/fault.h"
#include "runner/base/hash.h"
#include "runner/base/text.h"
#include "runner/onnx/graph/node_problem.h"
#include "runner/worker/accuracy/assess.h"
#include "runner/worker/accuracy/compare.h"

namespace assay {
namespace {

// A model's outputs may have this many times the RMS error of the rough run.
constexpr double kRoughErrors = 4;

Expected ExpectedOf(const Value& value, const Doubles& values) {
  return {Printable(value.name), value.dtype, value.dims, values.span()};
}

// Adds to the digest two elements, and a mean to which every element and its place contribute.
void AddSamples(const ReferenceOutput& output, proto::ReferenceDigest& digest) {
  const std::span<const double> values = output.exact.span();
  if (values.empty()) return;
  double sum = 0;
  for (size_t i = 0; i < values.size(); ++i)
    sum += static_cast<double>(1 + i % 4) * FiniteOrZero(values[i] / (1 + std::abs(values[i])));
  const double mean = sum / static_cast<double>(values.size());
  for (const double value :
       {FiniteOrZero(values[values.size() / 3]), FiniteOrZero(values.back()), mean}) {
    digest.add_values(value);
    digest.add_limits(1e-5 * std::abs(value) + 1e-7 * output.signal + 1e-37);
  }
}

proto::OutputAccuracy CompareStored(const Value& value, const Value& stored, const std::byte* data,
                                    const proto::Tolerance& tolerance) {
  if (stored.dims != value.dims || stored.dtype != value.dtype) {
    throw Fault(proto::MISMATCH, fmt::format("{}: expected {} of {}, as stored, and got {} of {}",
                                             value.name, DimsText(stored.dims), stored.dtype->name,
                                             DimsText(value.dims), value.dtype->name));
  }
  std::vector<std::byte> bytes(stored.bytes());
  stored.read(bytes.data());
  const Doubles expected(value.elements());
  Decode(*value.dtype, bytes.data(), 0, expected.span());
  return Comparator(ExpectedOf(value, expected), StoredLimits{bytes.data()}, tolerance)
      .Compare(data);
}

}  // namespace

ModelAnswer::ModelAnswer(const Plugin& reference, const proto::ModelRequest::Solve& request)
    : graph_(LoadGraph(request.spec())), offsets_(OutputOffsets(graph_)) {
  if (!graph_.stored.empty()) return;
  uint64_t hash = 0;
  for (const ValueId input : graph_.inputs) {
    std::vector<std::byte> bytes(graph_.values[input].bytes());
    graph_.values[input].read(bytes.data());
    hash = Hash(bytes, hash);
  }
  digest_.set_input_hash(HashText(hash));
  digest_.set_op_version(1);
  if (request.whole()) outputs_ = RunReference(reference, graph_);
  if (!request.digested()) return;
  for (const ReferenceOutput& output : outputs_) AddSamples(output, digest_);
}

proto::ModelReply ModelAnswer::Check(const proto::ModelRequest::CheckOutputs& request,
                                     MemoryFile& file) const {
  const std::byte* outputs = file.View(offsets_.back()).data();
  proto::ModelReply reply;
  const proto::Tolerance& tolerance = request.tolerance();
  for (size_t i = 0; i < graph_.stored.size(); ++i) {
    *reply.mutable_accuracy()->add_outputs() = CompareStored(
        graph_.values[graph_.outputs[i]], graph_.stored[i], outputs + offsets_[i], tolerance);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Value& value = graph_.values[graph_.outputs[i]];
    if (!value.dtype->floating()) continue;
    const ReferenceOutput& answer = outputs_[i];
    // The RMS of only a few errors varies a lot by chance, so a small output gets a wider limit.
    const double luck = 1 + 32 / std::max(static_cast<double>(value.elements()), 1.0);
    const double rounding = std::ldexp(answer.signal, -value.dtype->precision) / 4;
    const RmsLimit limit = {
        kRoughErrors * luck * std::max(answer.rough_error, rounding) * request.looseness(),
        answer.signal};
    proto::OutputAccuracy& facts = *reply.mutable_accuracy()->add_outputs() =
        Comparator(ExpectedOf(value, answer.exact), limit, tolerance)
            .Compare(outputs + offsets_[i]);
    facts.set_run(request.run());
    reply.add_limits(Widen(limit.error, limit.signal, tolerance));
  }
  return reply;
}

proto::ModelReply CheckNode(const Plugin& reference, const proto::ModelRequest::CheckNode& request,
                            WorkerFiles& files) {
  Solution solution(reference.op(request.problem().op().id()), request.problem(), 0);
  const Packing& packing = solution.packing();
  const std::span<const std::byte> packed = files.inputs.View(packing.input_bytes());
  solution.SolveFor(solution.Unpack(packed), request.check_all());
  const std::span<const std::byte> got = files.outputs.View(packing.output_bytes());
  proto::ModelReply reply;
  *reply.mutable_accuracy() = Assess(solution, request.compare(), packed, got);
  double excused = 1;
  for (const proto::OutputAccuracy& output : reply.accuracy().outputs()) {
    if (output.error() > 0) excused = std::max(excused, output.derived_ratio() / output.error());
  }
  const NodeSurvey survey = SurveyNode(solution, request.compare().traits(), got.data());
  reply.set_looseness(survey.looseness * excused);
  reply.set_deviations(survey.deviations / excused);
  return reply;
}

}  // namespace assay
