// The fusions that a decoder gets on request, and the suite of the cases that a model runs.
#include <gmock/gmock.h>

#include <filesystem>
#include <map>

#include "runner/base/text.h"
#include "tests/measure/model/small_models.h"

namespace assay::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Key;
using testing::Not;
using testing::Pair;

class Decoder : public SmallModels {
 public:
  Decoder() {
    folder.Write("llama.onnx",
                 Contents(SourceFolder() / "tests/onnx/exports/llama_script17/model.onnx"));
  }

  // How many nodes each "op=kernel" took, in a test that must pass.
  std::map<std::string, int> Taken(const std::string& flags) const {
    const Outcome run = Plain("--accuracy " + llama + flags);
    EXPECT_EQ(run.status, 0) << run.text;
    std::map<std::string, int> taken;
    for (const auto& nodes : run.Only().model().taken())
      taken[nodes.op() + "=" + nodes.kernel()] = static_cast<int>(nodes.count());
    return taken;
  }
  Outcome List(const std::string& flags) const {
    return Shell("cd " + ShellQuote(folder.path().string()) + " && " + AssayProgram() + " list " +
                 flags);
  }

  std::string llama = "--model llama.onnx --shape 2x5 --dtype f32 ";
  std::string uses = "--use rope=eigen --use swiglu=fused.in_place --use add_rms_norm=fused ";
};

TEST_F(Decoder, AUseGetsItsFusionAndNoOther) {
  EXPECT_THAT(Taken(uses),
              IsSupersetOf({Pair("rope=eigen", 2), Pair("swiglu=fused.in_place", 1),
                            Pair("add_rms_norm=fused", 2), Pair("rms_norm=eigen", 1)}));
  EXPECT_THAT(Taken("--use silu=eigen"),
              IsSupersetOf({Pair("silu=eigen", 1), Pair("mul=eigen", 5), Pair("add=eigen", 4)}));
  const Outcome both = Plain("--accuracy " + llama + "--use silu=eigen --use swiglu=fused");
  EXPECT_EQ(both.status, 2);
  EXPECT_THAT(both.text, HasSubstr("no silu outside its swiglu nodes"));
  EXPECT_THAT(List(llama + "--ops --backend eigen").text,
              testing::ContainsRegex("rope +2 nodes, if --use names it"));
}

TEST_F(Decoder, ABackendGetsTheFusionsThatTakeNothingAway) {
  EXPECT_THAT(Taken("--backend fused"),
              IsSupersetOf({Pair("swiglu=fused", 1), Pair("rms_norm=fused", 3)}));
  EXPECT_THAT(Taken("--backend fused --use mul=eigen"),
              IsSupersetOf({Pair("mul=eigen", 6), Pair("sigmoid=eigen", 1)}));
  EXPECT_THAT(Taken("--backend fused --case-set 1"), Not(Contains(Key("swiglu=fused"))));
}

TEST_F(Decoder, BothOutputsOfANodeAreCheckedAndMayBeInPlace) {
  EXPECT_THAT(
      Taken("--use add_rms_norm=probe.in_place --plugin " + ShellQuote(TestPlugin("probes"))),
      Contains(Pair("add_rms_norm=probe.in_place", 2)));
  const Outcome run = Probing("--accuracy " + llama + "--use add_rms_norm=probe.off");
  EXPECT_EQ(run.Only().cause(), proto::MISMATCH);
  EXPECT_THAT(run.Only().message(), HasSubstr("add_rms_norm by probe.off; sum: 1 of"));
  EXPECT_EQ(Rerun(run.Only().repro()).Only().op(), "add_rms_norm");
}

TEST_F(Decoder, TheBuiltInOneMatchesItsGoldens) {
  const Outcome run =
      Plain("--accuracy --model llama_tiny --device cpu --dtype f32 --require-goldens");
  EXPECT_EQ(run.status, 0) << run.text;
  EXPECT_EQ(run.Only("llama_tiny/fused/f32/1x33").counters().at("fused_nodes"), 17);
}

TEST_F(Decoder, AWrittenSuiteRunsEachCaseOnce) {
  const Outcome list = List("--model llama.onnx --shape 2x5 " + uses + "--write-suite new/s.txtpb");
  ASSERT_EQ(list.status, 0) << list.text;
  const Outcome run = Plain("--accuracy --suite new/s.txtpb -k '*/eigen/f32/*'");
  EXPECT_EQ(run.status, 0) << run.text;
  for (const char* id : {"add_rms_norm/eigen/f32/2x5x16-epsilon=1e-06", "rope/eigen/f32/2x5x2x4",
                         "matmul/eigen/f32/10x8-a=10x8-b=8x16", "attention/*-bias=2x1x5x5"})
    EXPECT_EQ(run.Matching(id).size(), 1) << id;
  // The model's seven products have three shapes, and each other op but rope has one case.
  EXPECT_THAT(list.text, HasSubstr("wrote 10 cases to new/s.txtpb"));
  EXPECT_EQ(std::ranges::count(Contents(folder / "new/s.txtpb"), '\n'), 2 + 10);
  EXPECT_THAT(List(llama + "--backend eigen --write-suite -").text,
              AllOf(HasSubstr(R"(case { op: "sigmoid" shape: "2x5x8" })"), Not(HasSubstr("rope"))));
}

TEST_F(Decoder, ASuiteIsNotWrittenByMistake) {
  for (const auto& [flags, message] : std::vector<std::pair<std::string, std::string>>{
           {"--write-suite s.txtpb", "add --model"},
           {llama + "--write-suite ./llama.onnx", "would overwrite llama.onnx"},
           {llama + "--write-suite llama.onnx/s.txtpb", "llama.onnx/s.txtpb"},
           {llama + "--write-suite=", "expected a value"},
           {llama + "--use gelu=fused --write-suite s.txtpb", "binds nothing"}}) {
    const Outcome run = List(flags);
    EXPECT_EQ(run.status, 2) << flags;
    EXPECT_THAT(run.text, HasSubstr(message)) << flags;
  }
  EXPECT_THAT(Plain("--accuracy " + llama + "--write-suite s.txtpb").text,
              HasSubstr("belongs to a listing"));
  EXPECT_FALSE(std::filesystem::exists(folder / "s.txtpb"));
}

}  // namespace

}  // namespace assay::test
