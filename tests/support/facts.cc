#include "tests/support/facts.h"

#include "runner/base/text.h"

namespace assay::test {

proto::Environment Avx2Cpu() {
  proto::Environment cpu;
  cpu.set_device("cpu");
  cpu.set_model("AMD EPYC 7B13");
  cpu.set_architecture("x86_64-avx2");
  for (const char* tag : {"cpu", "x86_64", "amd", "avx", "avx2"}) cpu.add_tags(tag);
  return cpu;
}

proto::Environment H100() {
  proto::Environment gpu;
  gpu.set_device("cuda");
  gpu.set_model("NVIDIA H100 80GB HBM3");
  gpu.set_architecture("sm_90");
  for (const char* tag : {"cuda", "nvidia", "sm_90"}) gpu.add_tags(tag);
  gpu.mutable_versions()->insert({{"sm", "90"}, {"cuda", "12.10"}, {"cudnn", "9.1.0"}});
  return gpu;
}

proto::Result Named(const std::string& id) {
  const std::vector<std::string> parts = Split(id, '/');
  proto::Result result;
  result.set_id(id);
  result.set_op(parts.at(0));
  result.set_kernel(parts.at(1));
  result.set_dtype(parts.at(2));
  result.set_case_name(parts.at(3));
  return result;
}

proto::Result Measured(const std::string& id, proto::Verdict verdict, proto::Cause cause) {
  proto::Result result = Named(id);
  proto::Accuracy& accuracy = *result.mutable_accuracy();
  accuracy.set_measured_verdict(verdict);
  accuracy.set_measured_cause(cause);
  if (verdict != proto::PASS) accuracy.set_message("as measured");
  proto::ReferenceDigest& digest = *accuracy.mutable_reference();
  digest.set_case_name(result.case_name());
  digest.set_dtypes(result.dtype());
  digest.set_op_version(1);
  digest.set_input_hash("in");
  for (const double value : {1.5, -200.0}) {
    digest.add_values(value);
    digest.add_limits(0.01);
  }
  if (verdict == proto::SKIP) return result;
  accuracy.set_output_hash("bits");
  accuracy.add_outputs()->set_name("y");
  accuracy.mutable_outputs(0)->set_elements(1);
  accuracy.mutable_outputs(0)->set_error_level(1);
  return result;
}

}  // namespace assay::test
