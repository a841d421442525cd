#include <gmock/gmock.h>

#include "tests/support/cli.h"

namespace assay::test {
namespace {

using testing::HasSubstr;
namespace fs = std::filesystem;

const fs::path kVectors = ASSAY_ONNX_VECTORS;

int Passes(const Outcome& outcome, const std::string& pattern) {
  return static_cast<int>(
      std::ranges::count(outcome.Matching(pattern), proto::PASS, &proto::Result::verdict));
}

void CopyTest(const std::string& name, const fs::path& to) {
  fs::create_directories(to);
  fs::copy(kVectors / "node" / name, to, fs::copy_options::recursive);
}

TEST(StandardTests, OnnxsOwnPass) {
  const Outcome nodes =
      Assay("--accuracy --device cpu --onnx-tests " + (kVectors / "node").string());
  EXPECT_EQ(nodes.status, 0) << nodes.text;
  EXPECT_GE(Passes(nodes, "*/eigen/*"), 580);
  EXPECT_EQ(Passes(nodes, "test_resize_*/eigen/*"), 20);
  EXPECT_EQ(nodes.Only("test_loop11/eigen/*").verdict(), proto::PASS);
  EXPECT_EQ(nodes.Only("test_relu/eigen/f32/stored").op(), "test_relu");
  EXPECT_THAT(nodes.Only("test_det_2d/eigen/*").message(), HasSubstr("unsupported: Det"));
  EXPECT_THAT(nodes.Only("test_max_float64/eigen/*").message(), HasSubstr("type f64"));
  EXPECT_EQ(nodes.Only("test_softmax_example/fused/*").verdict(), proto::PASS);
  EXPECT_EQ(nodes.Only("test_relu/fused/*").verdict(), proto::SKIP);
  EXPECT_EQ(nodes.Only("test_relu/fused/*").loose_traits_size(), 0);
  EXPECT_EQ(nodes.Matching("*/fused/*").size(), nodes.Matching("*/eigen/*").size());

  const Outcome old =
      Assay("--accuracy --backend eigen --onnx-tests " + (kVectors / "pytorch-converted").string() +
            " --onnx-tests " + (kVectors / "pytorch-operator").string());
  EXPECT_EQ(old.status, 0) << old.text;
  EXPECT_GE(Passes(old, "*"), 90);
}

TEST(StandardTests, BothExportersGivePyTorchsOutputs) {
  const Outcome outcome = Assay("--accuracy --device cpu --onnx-tests " +
                                (SourceFolder() / "tests/onnx/exports").string());
  EXPECT_EQ(outcome.status, 0) << outcome.text;
  EXPECT_EQ(Passes(outcome, "*/eigen/*"), 10);
  EXPECT_EQ(Passes(outcome, "*/fused/*"), 8);

  const Outcome fused = Assay(
      "--accuracy --device cpu --use rope=eigen --use swiglu=fused --use add_rms_norm=fused "
      "-k 'llama*/eigen+*' --onnx-tests " +
      (SourceFolder() / "tests/onnx/exports").string());
  EXPECT_EQ(Passes(fused, "*"), 2) << fused.text;
}

TEST(StandardTests, EveryDataSetCounts) {
  const TempFolder folder;
  CopyTest("test_add", folder / "sum.v1");
  fs::copy(kVectors / "node/test_sub/test_data_set_0", folder / "sum.v1/test_data_set_1");
  const Outcome outcome = Assay("--accuracy --backend eigen --onnx-tests " + folder / "sum.v1/");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.Only().op(), "sum.v1");
  EXPECT_EQ(outcome.Only().cause(), proto::MISMATCH);
  EXPECT_THAT(outcome.Only().message(), HasSubstr("test_data_set_1"));
  EXPECT_EQ(Shell(outcome.Only().repro()).status, 1);
}

TEST(StandardTests, BadFoldersAreRefused) {
  const TempFolder folder;
  const auto refusal = [&](const std::string& more = "") {
    const Outcome outcome = Assay("--accuracy --onnx-tests " + folder.path().string() + more);
    EXPECT_EQ(outcome.status, 2) << outcome.text;
    return outcome.text;
  };
  EXPECT_THAT(refusal(), HasSubstr("found none in"));
  EXPECT_THAT(refusal("/absent"), HasSubstr("cannot read the folder"));
  CopyTest("test_det_2d", folder / "a/one");
  EXPECT_THAT(refusal(), HasSubstr("unsupported: Det"));
  EXPECT_THAT(refusal(" --shape 2"), HasSubstr("add --model"));
  CopyTest("test_add", folder / "b/one");
  EXPECT_THAT(refusal(), HasSubstr("would both be `one`"));
  fs::remove(folder / "b/one/test_data_set_0/output_0.pb");
  EXPECT_THAT(refusal("/b"), HasSubstr("output_0.pb: cannot open it"));
}

}  // namespace

}  // namespace assay::test
