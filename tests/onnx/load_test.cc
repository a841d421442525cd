#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "runner/base/text.h"
#include "runner/onnx/passes.h"
#include "tests/onnx/promises.h"
#include "tests/onnx/text_model.h"
#include "tests/support/refusal.h"

namespace assay::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
namespace fs = std::filesystem;

std::string Refused(const std::string& graph) {
  return Refusal([&] { LoadText(graph); });
}

// Of an output that was folded.
std::vector<double> Folded(const std::string& graph, int opset = 18) {
  const Graph loaded = LoadText(graph, {}, opset);
  EXPECT_EQ(Labels(loaded), "");
  return Numbers(loaded.values[loaded.nodes.back().inputs[0]]);
}

TEST(Load, FoldsShapeArithmetic) {
  const Graph graph = LoadText(
      R"((float[batch, sequence, 6] x) => (float y) <int64[1] two = {2}, int64[1] open = {-1}> {
    front = Shape<end = 2>(x)
    count = ReduceProd(front)
    half = Div(count, two)
    shape = Concat<axis = 0>(half, open)
    rows = Reshape(x, shape)
    y = Relu(rows)
  })",
      {.shape = {3, 4}});
  EXPECT_EQ(Labels(graph), "relu");
  EXPECT_THAT(graph.values[graph.outputs[0]].dims, ElementsAre(6, 12));
}

TEST(Load, IntegersTruncateAndWrap) {
  EXPECT_THAT(
      Folded("() => (int64 y) <int64[3] a = {-7, 7, 1}, int64[3] b = {2, 2, 0}> { y = Div(a, b) }"),
      ElementsAre(-3, 3, 0));
  EXPECT_THAT(Folded("() => (int8 y) <int64[3] a = {200, -129, 5}> { y = Cast<to = 3>(a) }"),
              ElementsAre(-56, 127, 5));
  EXPECT_THAT(Folded("() => (bool y) <float[3] a = {0.5, 0, -256}> { y = Cast<to = 9>(a) }"),
              ElementsAre(1, 0, 1));
}

TEST(Load, SlicesTakeTheEndsThatExportersWrite) {
  EXPECT_THAT(
      Folded(
          R"(() => (int64 y) <int64[5] x = {0, 1, 2, 3, 4}, int64[1] zero = {0}, int64[1] step = {-2},
      int64[1] high = {9223372036854775807}, int64[1] low = {-9223372036854775807}> {
    y = Slice(x, high, low, zero, step)
  })"),
      ElementsAre(4, 2, 0));
}

TEST(Load, TakesTheBranchThatAShapeChooses) {
  const std::string graph = R"((float[n] x) => (float y) <int64 one = {1}> {
    size = Size(x)
    single = Equal(size, one)
    y = If<then_branch = a () => (float p) { p = Relu(x) }, else_branch = b () => (float q) { q = Tanh(x) }>(single)
  })";
  EXPECT_EQ(Labels(LoadText(graph, {.shape = {1}})), "relu");
  EXPECT_EQ(Labels(LoadText(graph, {.shape = {2}})), "tanh");
}

TEST(Load, UnrollsALoopWhileItsConditionHolds) {
  const std::string doubling =
      R"(() => (int64 y) <int64 rounds = {9}, int64 v = {1}, int64 limit = {8}> {
    go = Less(v, limit)
    last, all = Loop<body = b (int64 i, bool c, int64 v) => (bool more, int64 twice, int64 each) {
      twice = Add(v, v)
      more = Less(twice, limit)
      each = Add(twice, i)
    }>(rounds, go, v)
    y = Add(all, v)
  })";
  EXPECT_THAT(Folded(doubling), ElementsAre(3, 6, 11));
  const auto with = [&](const std::string& from, const std::string& to) {
    return std::string(doubling).replace(doubling.find(from), from.size(), to);
  };
  EXPECT_THAT(Folded(with("{9}", "{2}")), ElementsAre(3, 6));
  EXPECT_THAT(Refused(with("Add(twice, i)", "Det(twice)")), testing::EndsWith("support: Det"));
  EXPECT_THAT(Refused(with("int64 i, ", "")), HasSubstr("expected a body with 3 inputs"));
  EXPECT_THAT(
      Refused(with("() => (int64 y) <int64 rounds = {9}, ", "(int64 rounds) => (int64 y) <")),
      HasSubstr("Loop with a shape or setting that is known only in the run"));
  EXPECT_THAT(Refused(R"((float[2] x) => (float y) <int64 rounds = {1000000000}> {
    y = Loop<body = b (int64 i, bool c, float[2] v) => (bool c, float[2] v) { w = Identity(v) }>(rounds, , x)
  })"),
              HasSubstr("Loop with too many rounds to unroll"));
}

TEST(Load, ASequenceIsOnlyFilledAndJoined) {
  EXPECT_THAT(Refused("(float[2] x) => (float y) { s = SequenceEmpty() y = SequenceInsert(s, x) }"),
              HasSubstr("sequences as outputs"));
  EXPECT_THAT(Refused("(float[2] x) => (float y) { s = SequenceEmpty() y = Add(x, s) }"),
              HasSubstr("Add with a sequence"));
  EXPECT_THAT(Refused("(float[2] x) => (float y) { y = SequenceInsert(x, x) }"),
              HasSubstr("expected a sequence"));
}

TEST(Load, ResizeFoldsAndRefusesWhatItLacks) {
  const auto resize = [](const std::string& attributes, const std::string& scale = "2") {
    return "() => (float y) <float[2] x = {0, 4}, float[1] s = {" + scale + "}> { y = Resize<" +
           attributes + ">(x, , s) }";
  };
  EXPECT_THAT(Folded(resize(R"(mode = "linear")")), ElementsAre(0, 1, 3, 4));
  EXPECT_THAT(Refused(resize(R"(mode = "area")")), HasSubstr("Resize with the mode area"));
  EXPECT_THAT(Refused(resize(R"(mode = "linear", antialias = 1)", "0.5")),
              HasSubstr("Resize with antialias"));
  EXPECT_THAT(Refused(resize(R"(coordinate_transformation_mode = "align_corners")", "1.7")),
              HasSubstr("a scale that gives no whole size"));
  EXPECT_THAT(Refused(resize(R"(mode = "linear")", "-1")), HasSubstr("cannot resize an axis of 2"));
}

TEST(Load, OutputsMayRepeatOrBeInputs) {
  const Graph graph =
      LoadText("(float[2] x) => (float x, float y, float z) { y = Relu(x) z = Identity(y) }");
  ASSERT_EQ(graph.outputs.size(), 3);
  EXPECT_EQ(graph.values[graph.outputs[2]].name, "z");
}

TEST(Load, NamesAllThatIsUnsupportedAtOnce) {
  EXPECT_THAT(
      Refused(R"((float[1, 1, 4, 4, 4] x, string[2] words, int64[1] shape) => (float y) {
    a = Det(x)
    b = Relu(a)
    c = acme.Magic(b)
    d = Det(c)
    e = MaxPool<kernel_shape = [2, 2, 2]>(x)
    f = Relu<slope = 2.0>(x)
    y = Reshape(x, shape)
  })"),
      testing::EndsWith("m.onnx uses what assay does not support: Det, MaxPool with more than two "
                        "spatial axes, Relu with the attribute slope, Reshape with a shape or "
                        "setting that is known only in the run, acme.Magic, type string"));
}

TEST(Load, NamesTheNodeAndShapeThatDoNotFit) {
  EXPECT_THAT(
      Refused("(float[batch, width] x, float[4, 5] w) => (float y) { y = MatMul(x, w) }"),
      HasSubstr("m.onnx at batch=1,width=33: node `y` (MatMul): cannot multiply 1x33 by 4x5"));
  EXPECT_THAT(Refused("(float[2] x) => (float y) { y = Add(x, w) }"),
              HasSubstr("expected `w` to be an input"));
  EXPECT_THAT(Refused("(float[2] x, int64[2] i) => (float y) { y = Add(x, i) }"),
              HasSubstr("found f32 and i64"));
  EXPECT_THAT(Refused("(float[0] x) => (float y) { y = Relu(x) }"), HasSubstr("nothing to check"));
  EXPECT_THAT(Refused("(float[1000000, 1] x, float[1000000] w) => (float y) { y = Mul(x, w) }"),
              HasSubstr("at most 2^36 elements"));
  EXPECT_THAT(Refusal([] {
                Folded("() => (float y) <float[2] x = {1, 2}, int64 i = {2}> { y = Gather(x, i) }");
              }),
              HasSubstr("expected indices from -2 to 1, found 2"));
}

TEST(Load, SaysWhatAFileIsInstead) {
  const TempFolder folder;
  const auto refused = [&](std::string_view bytes) {
    return Refusal([&] { OnnxModel{folder.Write("m.onnx", bytes)}; });
  };
  EXPECT_THAT(refused("version https://git-lfs.github.com/spec/v1\n"), HasSubstr("git lfs pull"));
  EXPECT_THAT(refused("PK\3\4...."), HasSubstr("PyTorch checkpoint"));
  EXPECT_THAT(Refusal([&] { OnnxModel{folder.path()}; }), HasSubstr("found a folder"));
  const std::string whole = ModelBytes("(float[2] x) => (float y) { y = Relu(x) }");
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_THAT(refused(whole.substr(0, size)), HasSubstr("m.onnx: expected")) << size;
}

TEST(Load, ReadsShapesByPlaceOrName) {
  const TempFolder folder;
  const OnnxModel model(folder.Write(
      "m.onnx",
      ModelBytes("(float[batch, sequence] x, float[sequence] w) => (float y) { y = Add(x, w) }")));
  for (const char* text : {"1x128", "1X128", "(1, 128)", "sequence=128", "sequence = 128, batch=1"})
    EXPECT_THAT(model.ParseShape(text), ElementsAre(1, 128)) << text;
  const auto refused = [&](const char* text) { return Refusal([&] { model.ParseShape(text); }); };
  for (const char* text : {"128", "1x2x3", "1x-4", "", "big"})
    EXPECT_THAT(refused(text), HasSubstr("expected 2 sizes, as in 1x33 or batch=1,sequence=33"))
        << text;
  EXPECT_THAT(refused("sequense=4"), HasSubstr("did you mean `sequence`"));
  EXPECT_THAT(refused("batch=1,batch=2"), HasSubstr("given twice"));
}

class External : public testing::Test {
 protected:
  std::vector<double> Weights(const std::map<std::string, std::string>& entries) const {
    const Graph graph =
        OnnxModel(folder.Write("model/m.onnx",
                               ModelBytes("() => (float w) <float[2] w = {0, 0}> { y = Relu(w) }",
                                          18, entries)))
            .Load({});
    return Numbers(graph.values[graph.nodes[0].inputs[0]]);
  }
  std::string Refused(const std::map<std::string, std::string>& entries) const {
    return Refusal([&] { Weights(entries); });
  }

  static constexpr float kData[] = {1, 2, 3};
  const std::string_view bytes = {reinterpret_cast<const char*>(kData), sizeof kData};
  const TempFolder folder;
  const fs::path inside = folder.Write("model/data/w.bin", bytes);
  const fs::path outside = folder.Write("model2/w.bin", bytes);
};

TEST_F(External, IsReadFromInsideTheFolder) {
  EXPECT_THAT(Weights({{"location", "data/w.bin"}, {"offset", "4"}, {"length", "8"}}),
              ElementsAre(2, 3));
  fs::create_symlink("data/w.bin", folder / "model/link");
  EXPECT_THAT(Weights({{"location", "./link"}}), ElementsAre(1, 2));
}

TEST_F(External, MayNotLeaveTheFolder) {
  for (const std::string& location : {outside.string(), std::string("../model2/w.bin"),
                                      std::string("data/../../model2/w.bin"), std::string()})
    EXPECT_THAT(Refused({{"location", location}}), HasSubstr("inside the model's folder"));
  fs::create_symlink(outside, folder / "model/file");
  fs::create_directory_symlink("../model2", folder / "model/folder");
  for (const char* location : {"file", "folder/w.bin", "folder/../model2/w.bin"})
    EXPECT_THAT(Refused({{"location", location}}), HasSubstr("a link that leaves"));
}

TEST_F(External, MustBeThereInFull) {
  EXPECT_THAT(Refused({{"location", "w.bin"}}), HasSubstr("tensor `w`: cannot open"));
  EXPECT_THAT(Refused({{"location", "data"}}), HasSubstr("regular file"));
  EXPECT_THAT(Refused({{"location", "data/w.bin"}, {"length", "12"}}),
              HasSubstr("expected 8 bytes"));
  EXPECT_THAT(Refused({{"location", "data/w.bin"}, {"offset", "-4"}}), HasSubstr("whole number"));
  for (const char* offset : {"8", "18446744073709551612"})
    EXPECT_THAT(Refused({{"location", "data/w.bin"}, {"offset", offset}}),
                HasSubstr("has only 12"));
}

constexpr const char* kSeeded =
    R"((int64[8, 64] ids, int64[8, 64] attention_mask) => (float y, float z) {
  table = RandomNormal<shape = [7, 1000], mean = 1.0, scale = 0.5>()
  flat = Flatten<axis = 0>(ids)
  y = Gather(table, flat)
  z = Cast<to = 1>(attention_mask)
})";

TEST(Seeding, InputsSuitTheirUse) {
  const Graph graph = LoadText(kSeeded);
  EXPECT_EQ(Labels(graph), "embedding cast");
  const std::vector<double> ids = Numbers(graph.values[graph.inputs[0]]);
  EXPECT_THAT(std::set(ids.begin(), ids.end()), ElementsAre(0, 1, 2, 3, 4, 5, 6));
  const std::vector<double> mask = Numbers(graph.values[graph.inputs[1]]);
  EXPECT_THAT(std::set(mask.begin(), mask.end()), ElementsAre(0, 1));
  for (auto row = mask.begin(); row != mask.end(); row += 64) {
    EXPECT_TRUE(std::is_sorted(row, row + 64, std::greater()));
    EXPECT_EQ(row[47], 1);
  }
}

TEST(Seeding, WeightsFollowFromTheSeed) {
  const auto table = [](uint64_t seed) {
    const Graph graph = LoadText(kSeeded, {.seed = seed});
    return Numbers(graph.values[graph.nodes[1].inputs[0]]);
  };
  const std::vector<double> weights = table(0);
  EXPECT_EQ(weights, table(0));
  EXPECT_NE(weights, table(1));
  EXPECT_NEAR(std::reduce(weights.begin(), weights.end()) / 7000, 1, 0.03);
  EXPECT_NEAR(std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0) / 7000, 1.25,
              0.06);
}

TEST(Seeding, ComputedIndicesNeverReachAKernel) {
  EXPECT_EQ(
      Labels(LoadText("(int64[3] i, float[4, 2] t) => (float y) { j = Neg(i) y = Gather(t, j) }")),
      "neg gather");
}

TEST(Seeding, EmbeddingBagsShareTheLookupsEvenly) {
  for (const char* name : {"bags_script17", "bags_dynamo18"}) {
    SCOPED_TRACE(name);
    const OnnxModel model(SourceFolder() / "tests/onnx/exports" / name / "model.onnx");
    const Graph graph = model.Load({.shape = model.ParseShape("batch=3,lookups=8")});
    CheckPromises(graph);
    EXPECT_THAT(Numbers(graph.values[graph.inputs[1]]), ElementsAre(0, 3, 6));
    EXPECT_EQ(std::ranges::count(graph.nodes, "embedding", &Node::op), 2);
    EXPECT_EQ(std::ranges::count(graph.nodes, "reduce_max", &Node::op), 3);
  }
}

TEST(Retyping, FoldsFirstAndSaturates) {
  const Graph graph = LoadText(
      R"((float[3] x) => (float y) <float[3] a = {-3e38, 1e6, 1}, float[3] b = {1, 1e6, 0}> {
    c = Div(a, b)
    y = Add(x, c)
  })",
      {.dtype = &GetDType("f16")});
  for (const Value& value : graph.values) EXPECT_STREQ(value.dtype->name, "f16");
  EXPECT_THAT(Numbers(graph.values[graph.nodes[0].inputs[1]]), ElementsAre(-65504, 1, HUGE_VAL));
}

std::map<std::string, int> Census(const fs::path& file, const std::vector<int64_t>& shape = {},
                                  const std::set<std::string>& fusions = {}) {
  const Graph graph = OnnxModel(file).Load({.shape = shape, .fusions = fusions});
  CheckPromises(graph);
  std::map<std::string, int> counts;
  for (const std::string& label : Split(Labels(graph), ' ')) ++counts[label];
  return counts;
}

auto Has(const char* label, int count) { return testing::Contains(testing::Pair(label, count)); }
auto Lacks(const char* label) { return testing::Not(testing::Contains(testing::Key(label))); }

TEST(BuiltInModels, HaveTheirLayers) {
  const fs::path folder = SourceFolder() / "models";
  EXPECT_THAT(Census(folder / "t5_small.onnx"),
              AllOf(Has("rms_norm", 32), Has("attention", 18), Has("matmul", 97), Lacks("copy")));
  EXPECT_THAT(Census(folder / "bert_base.onnx"),
              AllOf(Has("layer_norm", 25), Has("attention", 12), Has("gelu", 12), Lacks("copy")));
  EXPECT_THAT(Census(folder / "resnet50.onnx"),
              AllOf(Has("conv", 53), Has("global_average_pool", 1)));
  EXPECT_THAT(Census(folder / "mobilenet_v3_large.onnx"),
              AllOf(Has("conv", 62), Has("hard_swish", 21)));
}

TEST(Exports, AreFusedWhicheverExporterMadeThem) {
  const auto census = [](const char* name) {
    const bool images = std::string_view(name).starts_with("convnet");
    return Census(SourceFolder() / "tests/onnx/exports" / name / "model.onnx",
                  images ? std::vector<int64_t>{2} : std::vector<int64_t>{2, 9});
  };
  const auto each = [&](const char* script, const char* dynamo) {
    return std::vector{census(script), census(dynamo)};
  };
  EXPECT_THAT(each("bert_script14", "bert_dynamo23"),
              Each(AllOf(Has("layer_norm", 3), Has("attention", 1), Has("gelu", 1))));
  EXPECT_THAT(each("t5_script17", "t5_dynamo18"),
              Each(AllOf(Has("rms_norm", 7), Has("attention", 3))));
  EXPECT_THAT(each("llama_script17", "llama_dynamo23"),
              Each(AllOf(Has("rms_norm", 3), Has("attention", 1))));
  EXPECT_THAT(each("convnet_script13", "convnet_dynamo20"), Each(Has("gelu", 1)));
}

TEST(Exports, DecodersAreFusedOnRequest) {
  for (const auto& [file, layers] : {std::pair("tests/onnx/exports/llama_script17/model.onnx", 1),
                                     {"tests/onnx/exports/llama_dynamo23/model.onnx", 1},
                                     {"models/llama_tiny.onnx", 4}}) {
    SCOPED_TRACE(file);
    EXPECT_THAT(Census(SourceFolder() / file, {2, 9}),
                AllOf(Has("rms_norm", 2 * layers + 1), Has("sigmoid", layers), Lacks("swiglu")));
    EXPECT_THAT(
        Census(SourceFolder() / file, {2, 9}, {"add_rms_norm", "rope", "swiglu"}),
        AllOf(Has("add_rms_norm", 2 * layers), Has("rope", 2 * layers), Has("swiglu", layers),
              Has("attention", layers), Has("rms_norm", 1), Lacks("sigmoid"), Lacks("neg")));
  }
}

TEST(Manual, ListsEverySupportedOp) {
  const std::string manual = Contents(SourceFolder() / "docs/onnx.md");
  for (const std::string& type : importer::SupportedTypes())
    EXPECT_THAT(manual, testing::ContainsRegex("[ `]" + type + "[ ,`]")) << type;
}

}  // namespace

}  // namespace assay::test
