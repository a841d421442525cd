// Whole models under --accuracy: what passes, and where a failure is traced to.
#include <gmock/gmock.h>

#include <filesystem>

#include "runner/base/text.h"
#include "runner/results/result_file.h"
#include "tests/measure/model/small_models.h"

namespace assay::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class ModelAccuracy : public SmallModels {
 public:
  Outcome With(const std::string& kernel, const std::string& flags = "") const {
    return Probing("--accuracy --model block.onnx --shape 2x8 --use rms_norm=probe." + kernel +
                   " " + flags);
  }

  // The result's command must fail one test of the kernel, for the same cause.
  void ExpectReproduced(const proto::Result& result) const {
    const Outcome alone = Rerun(result.repro());
    ASSERT_EQ(alone.status, 1) << result.repro() << "\n" << alone.text;
    EXPECT_EQ(alone.Only().op(), result.model().first_wrong().op());
    EXPECT_EQ(alone.Only().kernel(), result.model().first_wrong().kernel());
    EXPECT_EQ(alone.Only().cause(), result.cause());
  }
};

TEST_F(ModelAccuracy, BuiltInBackendsPassInEveryDType) {
  const Outcome run = Plain("--accuracy --device cpu --model block.onnx --shape 2x8");
  ASSERT_EQ(run.status, 0) << run.text;
  for (const std::string id :
       {"eigen/f32", "eigen/f16", "eigen/bf16", "fused/f32", "fused/f16", "fused/bf16"}) {
    const proto::Result& result = run.Only("block/" + id + "/2x8");
    EXPECT_EQ(result.verdict(), proto::PASS) << id;
    EXPECT_EQ(result.counters().at("fused_nodes"), 2);
    EXPECT_EQ(result.counters().at("fallbacks"), id.starts_with("eigen") ? 0 : 5);
    EXPECT_GT(result.accuracy().outputs(0).error(), 0);
    EXPECT_NE(result.accuracy().output_hash(), "");
  }
  EXPECT_THAT(run.text, HasSubstr("eigen 5, fused 2"));
}

TEST_F(ModelAccuracy, TheSimulatorGivesTheSameAnswerThroughItsStream) {
  const Outcome run =
      Plain("--accuracy --device cuda-sim --dtype f32 --model block.onnx --shape 2x8");
  ASSERT_EQ(run.status, 0) << run.text;
  EXPECT_EQ(run.Only("block/cuda/f32/2x8").verdict(), proto::PASS);
}

TEST_F(ModelAccuracy, BuffersAreReused) {
  const Outcome run =
      Plain("--accuracy --model chain.onnx --shape 16 --device cpu -k '*/eigen/f32/*'");
  EXPECT_EQ(run.Only().verdict(), proto::PASS);
  EXPECT_EQ(run.Only().counters().at("nodes"), 21);
  // The input, and two buffers that take turns.
  EXPECT_EQ(run.Only().counters().at("peak_bytes"), 3 * 16 * 4096 * 4);
}

TEST_F(ModelAccuracy, AnInPlaceKernelGetsACopyOnlyOfWhatIsStillNeeded) {
  const proto::Result apart = With("right").Only();
  const proto::Result in_place = With("in_place").Only();
  EXPECT_EQ(in_place.id(), "block/eigen+rms_norm=probe.in_place/f32/2x8");
  EXPECT_EQ(in_place.verdict(), proto::PASS);
  EXPECT_EQ(in_place.accuracy().output_hash(), apart.accuracy().output_hash());
  EXPECT_EQ(in_place.counters().at("launches"), apart.counters().at("launches") + 1);
}

TEST_F(ModelAccuracy, ADeclinedNodeFallsBackWithItsReason) {
  const Outcome run = With("declines_large");
  EXPECT_EQ(run.Only().verdict(), proto::PASS);
  EXPECT_EQ(run.Only().counters().at("fallbacks"), 1);
  EXPECT_THAT(run.text, HasSubstr("eigen 6, probe.declines_large 1"));
  EXPECT_THAT(run.text, HasSubstr("probe.declines_large declined 1 node of rms_norm: too large"));
}

TEST_F(ModelAccuracy, AUseThatBoundNothingIsAnError) {
  const Outcome alone = With("declines");
  EXPECT_EQ(alone.status, 2);
  EXPECT_THAT(alone.text, HasSubstr("bound nothing; it declined 2 nodes of rms_norm: not today"));
  const Outcome beside = Probing(
      "--accuracy --model block.onnx --model long_sum.onnx --use rms_norm=probe.declines --use "
      "matmul=packed");
  EXPECT_EQ(beside.status, 1);
  EXPECT_EQ(beside.Only("block/*").cause(), proto::DECLINED_ALL);
  EXPECT_EQ(beside.Only("long_sum/*").verdict(), proto::PASS);
}

TEST_F(ModelAccuracy, CudnnIsOffUnlessAskedFor) {
  const Outcome off = With("with_cudnn");
  EXPECT_EQ(off.status, 2);
  EXPECT_THAT(off.text, HasSubstr("cuDNN is off"));
  EXPECT_EQ(With("with_cudnn", "--cudnn").status, 0);
}

TEST_F(ModelAccuracy, AWrongNodeIsReproducedWithoutFilesWherePossible) {
  const proto::Result result = With("off").Only();
  EXPECT_EQ(result.cause(), proto::MISMATCH);
  EXPECT_THAT(result.model().first_wrong().name(), StartsWith("first/"));
  EXPECT_THAT(result.repro(), HasSubstr("--shape 2x8x64-epsilon=1e-06"));
  ExpectReproduced(result);
  EXPECT_EQ(Rerun(result.model().repro()).Only().id(), result.id());
}

TEST_F(ModelAccuracy, ANodeThatNeedsItsOwnInputsKeepsThem) {
  for (const char* kernel : {"off_when_large", "crashes"}) {
    const proto::Result result = With(kernel).Only();
    EXPECT_THAT(result.model().first_wrong().name(), StartsWith("second/"));
    EXPECT_THAT(result.repro(), HasSubstr("--suite"));
    ExpectReproduced(result);
  }
  const proto::Result dumped = With("off", "--dump kept").Only();
  EXPECT_TRUE(std::filesystem::exists(folder / ("kept/" + dumped.id() + "/x.npy")));
  ExpectReproduced(dumped);
}

TEST_F(ModelAccuracy, ANodeHasTheChecksOfAKernelTest) {
  for (const auto& [kernel, cause] : {std::pair{"overruns", proto::OUT_OF_BOUNDS},
                                      {"edits", proto::INPUT_MODIFIED},
                                      {"hangs --timeout 1", proto::TIMEOUT},
                                      {"wobbles", proto::NONDETERMINISTIC}}) {
    const Outcome run = With(kernel);
    EXPECT_EQ(run.status, 1);
    EXPECT_EQ(run.Only().cause(), cause) << run.text;
    EXPECT_EQ(run.Only().model().first_wrong().position(), 1);
    ExpectReproduced(run.Only());
  }
  const Outcome declared = With("declared_wobble");
  EXPECT_EQ(declared.status, 0);
  EXPECT_EQ(declared.Only().accuracy().output_hash(), "");
}

TEST_F(ModelAccuracy, AFaultThatNeedsEarlierCallsIsRepeatedByTheModel) {
  const proto::Result result = With("remembers").Only();
  EXPECT_THAT(result.model().first_wrong().name(), StartsWith("second/"));
  EXPECT_THAT(result.notes(), Contains(HasSubstr("depends on earlier calls")));
  EXPECT_EQ(Rerun(result.repro()).Only().message(), result.message());
}

TEST_F(ModelAccuracy, TheOutputsShowLostPrecisionThatNoElementDoes) {
  const std::string flags = "--accuracy --model long_sum.onnx --use matmul=";
  EXPECT_EQ(Probing(flags + "packed").Only().verdict(), proto::PASS);
  EXPECT_EQ(Probing(flags + "packed.declared_tf32").Only().verdict(), proto::PASS);
  const proto::Result result = Probing(flags + "packed.tf32").Only();
  EXPECT_EQ(result.cause(), proto::MISMATCH);
  EXPECT_LT(result.model().least_accurate().error(), 1);
  ExpectReproduced(result);
}

TEST_F(ModelAccuracy, ADTypeThatTheModelOverflowsIsSkipped) {
  const Outcome run = Plain("--accuracy --device cpu --model steep.onnx --backend eigen");
  EXPECT_EQ(run.status, 0) << run.text;
  EXPECT_EQ(run.Only("*/bf16/*").verdict(), proto::PASS);
  EXPECT_EQ(run.Only("*/f16/*").verdict(), proto::SKIP);
  EXPECT_THAT(run.Only("*/f16/*").message(), HasSubstr("overflow f16"));
}

TEST_F(ModelAccuracy, GoldensNoticeAnotherModelUnderTheSameName) {
  EXPECT_EQ(With("right", "--require-goldens").Only().cause(), proto::NO_GOLDEN);
  ASSERT_EQ(With("right", "--update-goldens").status, 0);
  EXPECT_EQ(With("right", "--require-goldens --bitwise").Only().accuracy().golden(),
            proto::Accuracy::SAME);
  const std::string flags =
      "--accuracy --device cpu -k '*/eigen/f32/*' --model chain.onnx --shape 8";
  ASSERT_EQ(Plain(flags + " --update-goldens").status, 0);
  std::string bytes = Contents(folder / "chain.onnx");
  // The node's type, and not its name.
  bytes.replace(bytes.rfind("Relu"), 4, "Tanh");
  folder.Write("chain.onnx", bytes);
  EXPECT_EQ(Plain(flags).Only().cause(), proto::REFERENCE_CHANGED);
}

TEST_F(ModelAccuracy, SkipListsApplyToAModelAndToItsKernels) {
  folder.Write("skiplists/a.txtpb", R"(
      xfail { test: "block/*probe.crashes/*" cause: CRASH reason: "known" }
      skip { test: "block/*probe.hangs/*" reason: "known" }
      tolerance { test: "rms_norm/probe.off/*" scale: 1000 reason: "known" })");
  EXPECT_EQ(With("crashes").Only().verdict(), proto::XFAIL);
  EXPECT_EQ(With("hangs").Only().cause(), proto::LISTED);
  EXPECT_EQ(With("off").Only().verdict(), proto::PASS);
  const std::string check = "cd " + ShellQuote(folder.path().string()) + " && " + AssayProgram() +
                            " skiplist check --fix --plugin " + ShellQuote(TestPlugin("probes"));
  EXPECT_THAT(Shell(check).text, HasSubstr("if it is for a model"));
  EXPECT_THAT(Shell(check + " --model block.onnx").text, HasSubstr("3 checked, 0 stale"));
}

TEST_F(ModelAccuracy, OneShapeDoesNotMakeAnEntryForAllOfThemNeedless) {
  const std::string entries = R"(xfail { test: "block/*probe.right/*" reason: "at long sequences" }
      skip { test: "*/fused+onednn/*" reason: "known" }
      skip { test: "*/probe.right/f32/8x511" reason: "known" })";
  folder.Write("skiplists/a.txtpb", entries);
  folder.Write("r.json", ResultsJson(With("right").results));
  Shell("cd " + ShellQuote(folder.path().string()) + " && " + AssayProgram() +
        " skiplist check r.json --fix --plugin " + ShellQuote(TestPlugin("probes")));
  EXPECT_EQ(Contents(folder / "skiplists/a.txtpb"), entries);
}

TEST_F(ModelAccuracy, AFaultyNormInT5IsTracedToItsFirstNode) {
  const Outcome run = Probing("--accuracy --model t5_small --shape 1x4 --use rms_norm=probe.off");
  const proto::Result& result = run.Only("t5_small/eigen+rms_norm=probe.off/f32/1x4");
  EXPECT_EQ(result.cause(), proto::MISMATCH);
  EXPECT_EQ(result.model().first_wrong().op(), "rms_norm");
  // Only the embedding and the steps of the masks can come before it.
  EXPECT_LT(result.model().first_wrong().position(), 30);
  EXPECT_THAT(result.repro(), Not(HasSubstr("--model")));
  ExpectReproduced(result);
}

}  // namespace

}  // namespace assay::test
