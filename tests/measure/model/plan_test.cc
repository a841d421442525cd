// Which model tests the flags select, and what they refuse.
#include <gmock/gmock.h>

#include <set>

#include "runner/base/text.h"
#include "tests/measure/model/small_models.h"

namespace assay::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class ModelPlan : public SmallModels {
 public:
  std::vector<std::string> List(const std::string& flags) const {
    return Split(Trim(InFolder(AssayProgram() + " list " + flags + " 2>/dev/null").text), '\n');
  }
  Outcome InFolder(const std::string& command) const {
    return Shell("cd " + ShellQuote(folder.path().string()) + " && (" + command + ")");
  }

  std::string plugin = " --plugin " + ShellQuote(TestPlugin("probes"));
};

TEST_F(ModelPlan, APluginSelectsItsBackendsAndAUseItsDTypes) {
  EXPECT_THAT(List("--model block.onnx --shape 1x8" + plugin),
              ElementsAre("block/packed/f32/1x8", "block/probe/f32/1x8"));
  EXPECT_THAT(List("--model block.onnx --shape 1x8 --use rms_norm=probe.right --use matmul=packed" +
                   plugin),
              ElementsAre("block/eigen+matmul=packed+rms_norm=probe.right/f32/1x8"));
  EXPECT_THAT(
      List("--model block.onnx --shape 1x8 --shape 3x5 --backend packed+fused --dtype bf16" +
           plugin),
      ElementsAre("block/packed+fused/bf16/1x8", "block/packed+fused/bf16/3x5"));
}

TEST_F(ModelPlan, PatternsChooseAmongAllBackends) {
  EXPECT_THAT(List("--model block.onnx --shape 1x8 -k '*/fused/*' -x '*16/*'" + plugin),
              ElementsAre("block/fused/f32/1x8"));
}

TEST_F(ModelPlan, TheFullSuiteSweepsBatchAndSequence) {
  const std::string flags = " --suite full --device cpu --backend eigen --dtype f32";
  const std::vector<std::string> text = List("--model block.onnx" + flags);
  ASSERT_EQ(text.size(), 36);
  EXPECT_EQ(text.front(), "block/eigen/f32/1x16");
  EXPECT_EQ(text.back(), "block/eigen/f32/32x512");
  EXPECT_EQ(List("--model resnet50" + flags).back(), "resnet50/eigen/f32/16");
}

TEST_F(ModelPlan, AllNamesTheBuiltInModelsOfTheCaseSet) {
  const auto all = [&](const std::string& flags) {
    std::set<std::string> names;
    for (const std::string& id :
         List("--model all --device cpu --dtype f32 --backend eigen" + flags))
      names.insert(Split(id, '/')[0]);
    return names;
  };
  EXPECT_THAT(all(""),
              ElementsAre("bert_base", "llama_tiny", "mobilenet_v3_large", "resnet50", "t5_small"));
  EXPECT_THAT(all(" --case-set 1"),
              ElementsAre("bert_base", "mobilenet_v3_large", "resnet50", "t5_small"));
}

TEST_F(ModelPlan, ShardsShareTheTests) {
  const std::string flags =
      "--model block.onnx --shape 1x8 --shape 2x8 --backend eigen --device cpu";
  std::vector<std::string> joined = List(flags + " --shard 0/2");
  EXPECT_EQ(joined.size(), 3);
  for (const std::string& id : List(flags + " --shard 1/2")) joined.push_back(id);
  EXPECT_THAT(joined, testing::UnorderedElementsAreArray(List(flags)));
}

TEST_F(ModelPlan, GoogleTestRunsModels) {
  const Outcome run =
      InFolder(ShellQuote((BuildFolder() / "tests/assay_suite").string()) + plugin +
               " --model block.onnx --shape 1x8 --backend probe.right --backend probe.off");
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.text, HasSubstr("[       OK ] block.probe.right/f32/1x8"));
  EXPECT_THAT(run.text, HasSubstr("first wrong at node 1"));
}

TEST_F(ModelPlan, BadInputIsExplained) {
  folder.Write("other/block.onnx", Contents(folder / "block.onnx"));
  for (const auto& [flags, message] : std::vector<std::pair<std::string, std::string>>{
           {"--model t5_smal", "did you mean `t5_small`?"},
           {"--model block.onnx --model other/block.onnx", "would both be `block`"},
           {"--use rms_norm=fused", "add --model"},
           {"--suite full", "add --model"},
           {"--model block.onnx --suite cases.txtpb", "a model takes --suite full"},
           {"--model block.onnx --shape 1x2x3", "batch"},
           {"--model block.onnx --use fused", "expected OP=KERNEL"},
           {"--model block.onnx --use rms_nrom=fused", "did you mean `rms_norm`?"},
           {"--model block.onnx --use rms_norm=acme", "load yours with --plugin"},
           {"--model block.onnx --use rms_norm=fused --use rms_norm=eigen", "given to both"},
           {"--model block.onnx --use gelu=fused", "the model has no gelu; its ops are add,"},
           {"--model block.onnx --use matmul=packed --dtype f16" + plugin,
            "the kernel is for f32 on cpu"},
           {"--model block.onnx --backend fussed", "did you mean `fused`?"},
           {"--model chain.onnx --backend fused", "has no kernel for any node"}}) {
    const Outcome run = Plain("--accuracy " + flags);
    EXPECT_EQ(run.status, 2) << flags;
    EXPECT_THAT(run.text, HasSubstr(message)) << flags;
  }
}

}  // namespace

}  // namespace assay::test
