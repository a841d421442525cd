// Small ONNX files for tests, and assay run on them.
#ifndef ASSAY_TESTS_MEASURE_MODEL_SMALL_MODELS_H_
#define ASSAY_TESTS_MEASURE_MODEL_SMALL_MODELS_H_

#include <gtest/gtest.h>

#include <string>

#include "tests/support/cli.h"

namespace assay::test {

class SmallModels : public testing::Test {
 public:
  SmallModels();

  // Runs assay in the models' folder, with the plugin `probes` loaded.
  Outcome Probing(const std::string& arguments) const;
  // The same without it.
  Outcome Plain(const std::string& arguments, const std::string& variables = "") const;
  // Runs a command that assay printed.
  Outcome Rerun(const std::string& command) const;

  // Holds these, all with seeded weights:
  //   block.onnx     two spelled-out RMS norms, `first` and `second`, around a residual MLP; then a
  //                  slice, a concat, a transpose, and a product of two computed values
  //   long_sum.onnx  one matmul of 4096 terms
  //   chain.onnx     twenty ReLUs of [batch,4096], and a slice
  //   steep.onnx     products whose values leave the range of f16
  TempFolder folder;
};

}  // namespace assay::test

#endif  // ASSAY_TESTS_MEASURE_MODEL_SMALL_MODELS_H_
