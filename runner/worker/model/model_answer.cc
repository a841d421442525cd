#include "runner/worker/model/model_answer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "runner/base/fault.h"
#include "runner/base/hash.h"
#include "runner/base/text.h"
#include "runner/onnx/graph/node_problem.h"

namespace assay {
namespace {

// Of the rough run's error.
constexpr double kMultiple = 4;
constexpr int64_t kChunk = 1024;
// An error level is steady over this many elements.
constexpr int64_t kSteadyElements = 512;

double Finite(double value) { return std::isfinite(value) ? value : 0; }

double Widen(double limit, double size, const proto::Tolerance& tolerance) {
  return std::max(limit * (tolerance.scale() > 0 ? tolerance.scale() : 1),
                  tolerance.atol() + tolerance.rtol() * size);
}

void SetPosition(const Value& value, int64_t index, proto::Element& element) {
  element.mutable_position()->Resize(static_cast<int>(value.dims.size()), 0);
  for (int axis = element.position_size(); axis-- > 0; index /= value.dims[axis])
    element.set_position(axis, index % value.dims[axis]);
}

proto::OutputAccuracy NewFacts(const Value& value) {
  proto::OutputAccuracy facts;
  facts.set_name(Printable(value.name));
  facts.set_dtype(value.dtype->name);
  facts.set_elements(static_cast<double>(value.elements()));
  facts.set_checked(facts.elements());
  return facts;
}

// Two elements, and a sum in which every element and its place count.
void AddSamples(const ReferenceOutput& output, proto::ReferenceDigest& digest) {
  const std::span<const double> values = output.exact.span();
  if (values.empty()) return;
  double sum = 0;
  for (size_t i = 0; i < values.size(); ++i)
    sum += static_cast<double>(1 + i % 4) * Finite(values[i] / (1 + std::abs(values[i])));
  const double mean = sum / static_cast<double>(values.size());
  for (const double value : {Finite(values[values.size() / 3]), Finite(values.back()), mean}) {
    digest.add_values(value);
    digest.add_limits(1e-5 * std::abs(value) + 1e-7 * output.signal + 1e-37);
  }
}

proto::OutputAccuracy CompareOutput(const Value& value, const ReferenceOutput& answer,
                                    const std::byte* data, double limit) {
  proto::OutputAccuracy facts = NewFacts(value);
  const int64_t elements = value.elements();
  double squares = 0;
  int64_t count = 0;
  int64_t worst = -1;
  std::array<double, kChunk> got = {};
  for (int64_t i = 0; i < elements; ++i) {
    if (i % kChunk == 0)
      Decode(*value.dtype, data, i, std::span(got).first(std::min(kChunk, elements - i)));
    if (!std::isfinite(answer.exact[i])) continue;
    const double difference = std::abs(got[i % kChunk] - answer.exact[i]);
    const double error = std::isnan(difference) ? HUGE_VAL : difference;
    if (std::isinf(error)) facts.set_wrong(facts.wrong() + 1);
    squares += error * error;
    ++count;
    if (worst >= 0 && error <= facts.max_abs_error()) continue;
    worst = i;
    facts.set_max_abs_error(error);
    facts.mutable_worst()->set_got(got[i % kChunk]);
  }
  if (worst < 0) return facts;

  proto::Element& element = *facts.mutable_worst();
  element.set_expected(answer.exact[worst]);
  element.set_limit(limit);
  SetPosition(value, worst, element);
  const double rms = std::sqrt(squares / static_cast<double>(count));
  facts.set_rms_ratio(rms == 0 ? 0 : rms / limit);
  facts.set_error(facts.rms_ratio());
  if (count >= kSteadyElements && answer.signal > 0)
    facts.set_error_level(std::ldexp(rms / answer.signal, value.dtype->precision));
  return facts;
}

// By ONNX's rule for its own tests, and a few roundings of the largest value, which sums that
// cancel need. Integers must be equal.
proto::OutputAccuracy CompareStored(const Value& value, const Value& stored, const std::byte* data,
                                    const proto::Tolerance& tolerance) {
  if (stored.dims != value.dims || stored.dtype != value.dtype) {
    throw Fault(proto::MISMATCH, fmt::format("{}: expected {} of {}, as stored, and got {} of {}",
                                             value.name, DimsText(stored.dims), stored.dtype->name,
                                             DimsText(value.dims), value.dtype->name));
  }
  const DType& dtype = *value.dtype;
  std::vector<std::byte> bytes(stored.bytes());
  stored.read(bytes.data());
  const Doubles expected(value.elements());
  const Doubles got(value.elements());
  Decode(dtype, bytes.data(), 0, expected.span());
  Decode(dtype, data, 0, got.span());
  double largest = 0;
  for (const double element : expected.span())
    largest = std::max(largest, std::abs(Finite(element)));

  proto::OutputAccuracy facts = NewFacts(value);
  for (int64_t i = 0; i < value.elements(); ++i) {
    const size_t at = dtype.Bytes(i);
    if (std::memcmp(&bytes[at], data + at, dtype.Bytes(1)) == 0 ||
        (std::isnan(got[i]) && std::isnan(expected[i])))
      continue;
    const double size = std::abs(Finite(expected[i]));
    const double derived = 1e-7 + 1e-3 * size + std::ldexp(4 * largest, -dtype.precision);
    const double limit = dtype.floating() ? Widen(derived, size, tolerance) : 0;
    const double error = std::abs(got[i] - expected[i]);
    const double ratio = std::isnan(error / limit) ? HUGE_VAL : error / limit;
    if (ratio > 1) facts.set_wrong(facts.wrong() + 1);
    facts.set_max_abs_error(std::max(facts.max_abs_error(), Finite(error)));
    if (ratio <= facts.error()) continue;
    facts.set_error(ratio);
    facts.set_derived_ratio(ratio * std::max(limit / derived, 1.0));
    proto::Element& worst = *facts.mutable_worst();
    SetPosition(value, i, worst);
    worst.set_got(got[i]);
    worst.set_expected(expected[i]);
    worst.set_limit(limit);
  }
  return facts;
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

void ModelAnswer::Compare(const proto::ModelRequest::CheckOutputs& request,
                          const std::byte* outputs, proto::ModelReply& reply) const {
  const proto::Tolerance& tolerance = request.tolerance();
  for (size_t i = 0; i < graph_.stored.size(); ++i) {
    *reply.mutable_accuracy()->add_outputs() = CompareStored(
        graph_.values[graph_.outputs[i]], graph_.stored[i], outputs + offsets_[i], tolerance);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Value& value = graph_.values[graph_.outputs[i]];
    if (!value.dtype->floating()) continue;
    const ReferenceOutput& answer = outputs_[i];
    // The RMS of a few errors is itself a matter of chance.
    const double luck = 1 + 32 / std::max(static_cast<double>(value.elements()), 1.0);
    const double rounding = std::ldexp(answer.signal, -value.dtype->precision) / 4;
    const double derived =
        kMultiple * luck * std::max(answer.rough_error, rounding) * request.looseness();
    const double limit = Widen(derived, answer.signal, tolerance);
    proto::OutputAccuracy& facts = *reply.mutable_accuracy()->add_outputs() =
        CompareOutput(value, answer, outputs + offsets_[i], limit);
    facts.set_derived_ratio(derived > 0 ? facts.rms_ratio() * limit / derived : facts.rms_ratio());
    facts.set_run(request.run());
    reply.add_limits(limit);
  }
}

}  // namespace assay
