#include "runner/measure/record.h"

#include <algorithm>

#include "runner/base/problem.h"
#include "runner/base/text.h"
#include "runner/measure/timing/times.h"
#include "runner/plan/registration.h"
#include "runner/plan/speed_words.h"
#include "runner/verdict/accuracy_verdict.h"

namespace assay {
namespace {

void RecordTraits(const proto::Traits& traits, proto::Result& result) {
  const std::vector<std::string> loose = LooseTraits(traits);
  result.mutable_loose_traits()->Assign(loose.begin(), loose.end());
}

}  // namespace

proto::Result NewResult(const Job& job, const Test& test, const Options& options) {
  const proto::Kernel& kernel = test.kernel->description;
  proto::Result result;
  result.set_id(test.id);
  result.set_op(kernel.op());
  result.set_kernel(kernel.name());
  result.set_dtype(test.kernel->dtype);
  result.set_case_name(test.id.substr(test.kernel->IdPrefix().size()));
  result.set_device(kernel.device());
  result.set_environment(test.environment);
  result.set_from_user(job.FromUser(test));
  result.set_user_op(!job.op->source->built_in);
  result.set_recipe(job.instance->recipe());
  result.set_repro(Repro(options, options.accuracy ? "--accuracy" : "--performance", {&test}));
  for (const proto::Tensor& tensor : job.instance->operands()) {
    result.set_elements(result.elements() + static_cast<double>(Elements(tensor)));
  }
  RecordTraits(kernel.traits(), result);
  return result;
}

std::string Repro(const Options& options, const char* mode, const std::vector<const Test*>& tests) {
  if (options.repro.empty()) return "";
  std::string command = options.repro + " " + mode;
  if (std::string_view(mode) == "--performance") command += SpeedWords(options);
  const proto::Kernel& kernel = tests.back()->kernel->description;
  if (tests.back()->backend != nullptr) command += tests.back()->backend->words;
  if (kernel.device() != "cpu" || !options.device.empty())
    command += " --device " + ShellQuote(kernel.device());
  // A timed model is checked with the kernels that it is timed with.
  const bool timed_model = tests.back()->backend != nullptr && tests.back()->timed;
  if (kernel.traits().uses_cudnn() || (timed_model && kernel.device() == "cuda"))
    command += " --cudnn";
  if (tests.size() > 1) command += " -j 1";
  for (const Test* test : tests) command += " -k " + ShellQuote(test->id);
  return command;
}

void RecordCheck(Measurement measurement, proto::Result& result) {
  *result.mutable_accuracy() = std::move(measurement.accuracy);
  if (result.accuracy().measured_verdict() != proto::SKIP) result.set_output(measurement.output);
  if (!measurement.run.has_traits()) return;
  result.set_config(measurement.run.config());
  RecordTraits(measurement.run.traits(), result);
}

void RecordFault(proto::Cause cause, const std::string& message, proto::Result& result) {
  proto::Fault fault;
  fault.set_cause(cause);
  fault.set_message(message);
  JudgeFault(fault, *result.mutable_accuracy());
}

void RecordTimes(const Job& job, const proto::TimeFacts& facts, int threads,
                 proto::Timing& timing) {
  RecordSamples(facts, timing);
  timing.set_flops(job.instance->flops());
  const proto::Problem problem = job.Problem();
  const Packing packing(problem);
  for (const Packing::Operand& operand : packing.operands())
    timing.set_bytes(timing.bytes() + static_cast<double>(operand.bytes));
  timing.set_threads(threads);
}

}  // namespace assay
