// Each pattern is changed a little, in ways that keep its meaning and in ways that do not.
#include <gmock/gmock.h>

#include "tests/onnx/text_model.h"
#include "tests/support/cli.h"

namespace assay::test {
namespace {

struct Variant {
  const char* name;
  std::vector<std::pair<std::string, std::string>> changes;
  const char* fused;             // The ops that stand for other nodes.
  const char* labels = nullptr;  // All nodes, where it matters.
};

std::string FusedOps(const Graph& graph) {
  std::string ops;
  for (const Node& node : graph.nodes) ops += node.unfused.empty() ? "" : node.op;
  return ops;
}

// A run holds the fused graph against the unfused one, which shows that the meaning was kept.
// `optional` is the op of a fusion that must be asked for.
void Check(const std::string& pattern, const std::vector<Variant>& variants,
           const std::string& optional = "") {
  const TempFolder folder;
  std::string models = optional.empty() ? "" : " --use " + optional + "=eigen";
  size_t count = 0;
  for (const Variant& variant : variants) {
    SCOPED_TRACE(variant.name);
    std::string text = pattern;
    for (const auto& [from, to] : variant.changes) text.replace(text.find(from), from.size(), to);
    const Graph graph = LoadText(text, {.fusions = {optional}});
    EXPECT_EQ(FusedOps(graph), variant.fused);
    EXPECT_EQ(Labels(graph), variant.labels != nullptr ? variant.labels : Labels(graph));
    EXPECT_EQ(FusedOps(LoadText(text, {.fuse = false})), "");
    if (!optional.empty()) {
      EXPECT_THAT(FusedOps(LoadText(text)), testing::Not(testing::HasSubstr(optional)));
    }
    if (*variant.fused == '\0') continue;
    models += " --model " + folder.Write(std::string(variant.name) + ".onnx", ModelBytes(text));
    ++count;
  }
  const Outcome outcome = Assay("--accuracy -k '*/eigen*/f32/*'" + models);
  EXPECT_EQ(outcome.results.results_size(), count) << outcome.text;
  for (const proto::Result& result : outcome.results.results())
    EXPECT_EQ(result.verdict(), proto::PASS) << result.id() << ": " << result.message();
}

constexpr const char* kRmsNorm = R"((float[8, 8] x, float[8, 8] z, float[8] gain) => (float y)
    <float two = {2}, float one = {1}, float epsilon = {0.25}, int64[1] axes = {-1}> {
  square = Pow(x, two)
  mean = ReduceMean(square, axes)
  sum = Add(mean, epsilon)
  root = Sqrt(sum)
  unit = Div(x, root)
  y = Mul(gain, unit)
})";

TEST(Fusion, RmsNorm) {
  Check(
      kRmsNorm,
      {
          {"plain", {}, "rms_norm", "rms_norm"},
          {"product",
           {{"Pow(x, two)", "Mul(x, x)"}, {"mean, epsilon", "epsilon, mean"}},
           "rms_norm",
           "rms_norm"},
          {"reciprocal",
           {{"unit = Div(x, root)", "r = Reciprocal(root) unit = Mul(r, x)"}},
           "rms_norm",
           "rms_norm"},
          {"power",
           {{"one = {1}", "one = {-0.5}"}, {"Sqrt(sum)", "Pow(sum, one)"}, {"Div", "Mul"}},
           "rms_norm",
           "rms_norm"},
          {"gain_first",
           {{"Div(x, root)", "Mul(x, gain)"}, {"Mul(gain, unit)", "Div(unit, root)"}},
           "rms_norm",
           "rms_norm"},
          {"gain_by_row", {{"float[8] gain", "float[8, 1] gain"}}, "rms_norm", "rms_norm mul"},
          {"unit_is_output", {{"(float y)", "(float y, float unit)"}}, "rms_norm", "rms_norm mul"},
          {"other_axis", {{"{-1}", "{0}"}}, ""},
          {"axis_dropped", {{"ReduceMean", "ReduceMean<keepdims = 0>"}}, ""},
          {"sum_not_mean", {{"ReduceMean", "ReduceSum"}}, ""},
          {"fourth_power", {{"two = {2}", "two = {4}"}}, ""},
          {"other_tensor", {{"Div(x,", "Div(z,"}}, ""},
          {"mixed_product", {{"Pow(x, two)", "Mul(x, z)"}}, ""},
          {"times_root", {{"Div", "Mul"}}, ""},
          {"upside_down", {{"Div(x, root)", "Div(root, x)"}}, ""},
          {"epsilon_outside",
           {{"Add(mean, epsilon)", "Sqrt(mean)"}, {"Sqrt(sum)", "Add(sum, epsilon)"}},
           ""},
          {"root_is_output", {{"(float y)", "(float y, float root)"}}, ""},
          {"rounded_inside",
           {{"root = Sqrt(sum)", "a = Cast<to = 10>(sum) b = Cast<to = 1>(a) root = Sqrt(b)"}},
           ""},
      });
}

TEST(Fusion, LooksThroughWideningCasts) {
  const Graph graph =
      LoadText(R"((float16[4, 8] x, float16[8] gain) => (float16 y) <float epsilon = {1e-12}> {
    wide = Cast<to = 1>(x)
    square = Mul(wide, wide)
    mean = ReduceMean<axes = [1]>(square)
    sum = Add(mean, epsilon)
    root = Sqrt(sum)
    unit = Div(wide, root)
    narrow = Cast<to = 10>(unit)
    y = Mul(narrow, gain)
  })",
               {.dtype = &GetDType("bf16")}, 13);
  ASSERT_EQ(Labels(graph), "rms_norm");
  EXPECT_EQ(std::get<double>(graph.nodes[0].attributes[0].value), 1e-12F);
  EXPECT_THAT(Numbers(graph.values[graph.nodes[0].unfused[3].inputs[1]]),
              testing::ElementsAre(1e-12F));
}

constexpr const char* kLayerNorm =
    R"((float[2, 8, 8] x, float[2, 8, 8] z, float[8] gain, float[1, 8] bias) => (float y)
    <float epsilon = {0.125}, int64[1] axes = {2}, int64[1] other = {1}> {
  mean = ReduceMean(x, axes)
  d = Sub(x, mean)
  square = Mul(d, d)
  variance = ReduceMean(square, axes)
  sum = Add(variance, epsilon)
  root = Sqrt(sum)
  unit = Div(d, root)
  scaled = Mul(unit, gain)
  y = Add(scaled, bias)
})";

TEST(Fusion, LayerNorm) {
  // What is left of a near miss is still the RMS norm of d.
  Check(kLayerNorm,
        {
            {"plain", {}, "layer_norm", "layer_norm"},
            {"centred_twice",
             {{"unit = Div(d,", "e = Sub(x, mean) unit = Div(e,"}},
             "layer_norm",
             "layer_norm"},
            {"residual", {{"scaled, bias", "z, scaled"}}, "layer_norm", "layer_norm add"},
            {"bias_taken_away", {{"Add(scaled", "Sub(scaled"}}, "layer_norm", "layer_norm sub"},
            {"mean_of_other", {{"ReduceMean(x,", "ReduceMean(z,"}}, "rms_norm"},
            {"mean_of_other_axis", {{"(x, axes)", "(x, other)"}}, "rms_norm"},
            {"mean_minus_x", {{"Sub(x, mean)", "Sub(mean, x)"}}, "rms_norm"},
            {"mean_is_output", {{"(float y)", "(float y, float mean)"}}, "rms_norm"},
            {"not_centred", {{"Div(d,", "Div(x,"}}, ""},
        });
}

constexpr const char* kGelu = R"((float[4, 32] x, float[4, 32] z) => (float y)
    <float half = {0.5}, float one = {1}, float c = {1.4142135623}, float cubic = {0.044715}, float three = {3}> {
  inner = Div(x, c)
  curve = Erf(inner)
  gate = Add(curve, one)
  product = Mul(x, gate)
  y = Mul(product, half)
})";

TEST(Fusion, Gelu) {
  const std::pair slope = {"1.4142135623", "0.7978845608"};
  const std::pair tanh = {"Erf", "Tanh"};
  const std::pair cubed = {"inner = Div(x, c)",
                           "p = Pow(x, three) q = Mul(cubic, p) r = Add(x, q) inner = Mul(r, c)"};
  const std::pair nested = {
      "inner = Div(x, c)",
      "p = Mul(x, x) q = Mul(p, cubic) r = Add(one, q) s = Mul(x, c) inner = Mul(s, r)"};
  Check(kGelu,
        {
            {"plain", {}, "gelu", "gelu"},
            {"halved_first",
             {{"Mul(x, gate)", "Mul(half, x)"}, {"product, half", "gate, product"}},
             "gelu",
             "gelu"},
            {"times_inverse", {{"1.4142135623", "0.7071067812"}, {"Div", "Mul"}}, "gelu", "gelu"},
            {"cubed", {slope, tanh, cubed}, "gelu", "gelu"},
            {"nested", {slope, tanh, nested}, "gelu", "gelu"},
            {"short_root", {{"1.4142135623", "1.4142"}}, ""},
            {"other_half", {{"{0.5}", "{0.51}"}}, ""},
            {"other_one", {{"one = {1}", "one = {2}"}}, ""},
            {"gated_by_other", {{"Div(x,", "Div(z,"}}, ""},
            {"tanh_without_cube", {tanh}, ""},
            {"erf_with_cube", {slope, cubed}, ""},
            {"other_cubic", {slope, tanh, cubed, {"0.044715", "0.0447"}}, ""},
            {"gate_is_output", {{"(float y)", "(float y, float gate)"}}, ""},
        });
}

constexpr const char* kAttention =
    R"((float[2, 5, 3, 4] q, float[2, 5, 3, 4] k, float[2, 5, 3, 6] v,
    float[1, 3, 5, 5] bias, bool[2, 1, 1, 5] mask) => (float y)
    <float c = {3}, float low = {-1e30}, int64[3] flat = {6, 5, 5}, int64[4] full = {2, 3, 5, 5}> {
  qh = Transpose<perm = [0, 2, 1, 3]>(q)
  kh = Transpose<perm = [0, 2, 3, 1]>(k)
  vh = Transpose<perm = [0, 2, 1, 3]>(v)
  scores = MatMul(qh, kh)
  scaled = Div(scores, c)
  biased = Add(scaled, bias)
  p = Softmax(biased)
  yh = MatMul(p, vh)
  y = Transpose<perm = [0, 2, 1, 3]>(yh)
})";

TEST(Fusion, Attention) {
  const std::pair masked = {"Add(scaled, bias)", "Where(mask, scaled, low)"};
  const std::pair guarded = {"p = Softmax(biased)",
                             "s = Softmax(biased) n = IsNaN(s) o = Sub(c, c) p = Where(n, o, s)"};
  Check(kAttention,
        {
            {"plain", {}, "attention", "attention"},
            {"no_bias", {{"Softmax(biased)", "Softmax(scaled)"}}, "attention", "attention"},
            {"scaled_queries",
             {{"scores = MatMul(qh,", "qs = Mul(c, qh) scores = MatMul(qs,"}},
             "attention",
             "attention"},
            {"scaled_last",
             {{"Div(scores, c)", "Add(bias, scores)"}, {"Add(scaled, bias)", "Div(scaled, c)"}},
             "attention",
             "mul attention"},
            {"two_biases",
             {{"p = Softmax(biased)", "w = Where(mask, biased, low) p = Softmax(w)"}},
             "attention",
             "select add attention"},
            {"masked", {masked}, "attention", "select attention"},
            {"guarded", {guarded}, "attention", "attention not_equal select"},
            {"regrouped",
             {{"p = Softmax(biased)",
               "f = Reshape(biased, flat) s = Softmax(f) p = Reshape(s, full)"}},
             "attention",
             "attention"},
            {"heads_stay_outside", {{"(float y)", "(float yh)"}}, "attention"},
            {"keys_are_output", {{"(float y)", "(float y, float kh)"}}, "attention"},
            {"other_order_after", {{"[0, 2, 1, 3]>(yh)", "[2, 0, 1, 3]>(yh)"}}, "attention"},
            {"heads_first_in_k",
             {{"[2, 5, 3, 4] k", "[3, 5, 2, 4] k"}, {"[0, 2, 3, 1]", "[2, 0, 3, 1]"}},
             "attention"},
            {"shared_keys", {{"[2, 5, 3, 4] k", "[2, 5, 1, 4] k"}}, "attention"},
            {"other_axis", {{"Softmax", "Softmax<axis = 2>"}}, ""},
            {"log_softmax", {{"Softmax", "LogSoftmax"}}, ""},
            {"bias_multiplies", {{"Add(scaled", "Mul(scaled"}}, ""},
            {"scores_taken_away", {{"Add(scaled, bias)", "Sub(bias, scaled)"}}, ""},
            {"capped", {{"Div(scores, c)", "Tanh(scores)"}}, ""},
            {"scores_divide", {{"Div(scores, c)", "Div(c, scores)"}}, ""},
            {"mild_filler", {masked, {"-1e30", "-5"}}, ""},
            {"masked_by_negation",
             {{"biased = Add(scaled, bias)", "drop = Not(mask) biased = Where(drop, low, scaled)"}},
             "attention"},
            {"mask_of_keys_to_drop", {{"Add(scaled, bias)", "Where(mask, low, scaled)"}}, ""},
            {"mask_from_a_kernel",
             {{"bool[2, 1, 1, 5] mask", "float[2, 1, 1, 5] z"},
              {"biased = Add(scaled, bias)",
               "t = Tanh(z) keep = Less(c, t) biased = Where(keep, scaled, low)"}},
             ""},
            {"masked_queries", {masked, {"[2, 1, 1, 5] mask", "[2, 1, 5, 5] mask"}}, ""},
            {"weights_are_output", {{"(float y)", "(float y, float p)"}}, ""},
        });
}

constexpr const char* kGated = R"((float[4, 8] x, float[4, 8] up, float[4, 8] z) => (float y)
    <float c = {1.702}> {
  curve = Sigmoid(x)
  gate = Mul(x, curve)
  y = Mul(gate, up)
})";

TEST(Fusion, Silu) {
  Check(kGated,
        {
            {"plain", {}, "silu", "silu mul"},
            {"swapped", {{"x, curve", "curve, x"}}, "silu", "silu mul"},
            {"gated_by_other", {{"Sigmoid(x)", "Sigmoid(z)"}}, ""},
            {"steeper", {{"curve = Sigmoid(x)", "s = Mul(x, c) curve = Sigmoid(s)"}}, ""},
            {"divided", {{"Mul(x,", "Div(x,"}}, ""},
            {"curve_is_output", {{"(float y)", "(float y, float curve)"}}, ""},
        },
        "silu");
}

TEST(Fusion, SwiGlu) {
  const std::pair swish = {"curve = Sigmoid(x)\n  gate = Mul(x, curve)", "gate = Swish(x)"};
  Check(
      kGated,
      {
          {"plain", {}, "swiglu", "swiglu"},
          {"swapped", {{"x, curve", "curve, x"}, {"gate, up", "up, gate"}}, "swiglu", "swiglu"},
          {"curve_last", {{"x, curve", "up, x"}, {"gate, up", "gate, curve"}}, "swiglu", "swiglu"},
          {"swish", {swish}, "swiglu", "swiglu"},
          {"up_is_gate", {{"gate, up", "gate, x"}}, "swiglu", "swiglu"},
          {"gated_by_other", {{"Sigmoid(x)", "Sigmoid(z)"}}, ""},
          {"tanh", {{"Sigmoid", "Tanh"}}, ""},
          {"added", {{"Mul(gate,", "Add(gate,"}}, ""},
          {"up_broadcasts", {{"[4, 8] up", "[8] up"}}, ""},
          {"gate_is_output", {{"(float y)", "(float y, float gate)"}}, ""},
      },
      "swiglu");
}

constexpr const char* kRope =
    R"((float[2, 5, 3, 4] q, float[2, 3, 5, 4] z, float[1, 1, 5, 2] a, float[1, 1, 5, 2] b) => (float y)
    <int64[1] zero = {0}, int64[1] half = {2}, int64[1] end = {4}, int64[1] last = {3},
     float[4] fixed = {1, 2, 1, 2}> {
  x = Transpose<perm = [0, 2, 1, 3]>(q)
  angles = Concat<axis = -1>(a, a)
  cos = Cos(angles)
  sin = Sin(angles)
  low = Slice(x, zero, half, last)
  high = Slice(x, half, end, last)
  minus = Neg(high)
  turned = Concat<axis = -1>(minus, low)
  straight = Mul(x, cos)
  crossed = Mul(turned, sin)
  y = Add(straight, crossed)
})";

TEST(Fusion, Rope) {
  const std::pair fixed = {"Concat<axis = -1>(a, a)", "Identity(fixed)"};
  const std::pair inside = {"Transpose<perm = [0, 2, 1, 3]>", "Identity"};
  Check(kRope,
        {
            {"plain", {}, "rope", "concat cos sin copy copy rope copy"},
            {"swapped",
             {{"x, cos", "cos, x"},
              {"turned, sin", "sin, turned"},
              {"straight, crossed", "crossed, straight"}},
             "rope"},
            {"heads_inside",
             {inside, {"[1, 1, 5, 2] a", "[5, 1, 2] a"}},
             "rope",
             "concat cos sin copy copy rope"},
            {"not_transposed", {{"Transpose<perm = [0, 2, 1, 3]>(q)", "Relu(z)"}}, "rope"},
            {"positions_by_batch", {{"[1, 1, 5, 2] a", "[2, 1, 5, 2] a"}}, "rope"},
            {"one_position",
             {{"[2, 5, 3, 4] q", "[2, 1, 3, 4] q"}, {"[1, 1, 5, 2] a", "[2] a"}},
             "rope"},
            {"constant_tables", {fixed}, "rope", "rope copy"},
            {"x_is_output", {{"(float y)", "(float y, float x)"}}, "rope"},
            {"unequal_constants", {fixed, {"1, 2, 1, 2", "1, 1, 2, 2"}}, ""},
            {"unequal_halves", {{"(a, a)", "(a, b)"}}, ""},
            {"unequal_sines", {{"Sin(angles)", "Concat<axis = -1>(a, b)"}}, ""},
            {"angles_by_head", {{"[1, 1, 5, 2] a", "[1, 3, 5, 2] a"}}, ""},
            {"no_minus", {{"Neg", "Abs"}}, ""},
            {"halves_not_swapped", {{"Neg(high)", "Neg(low)"}, {"minus, low", "minus, high"}}, ""},
            {"minus_second", {{"minus, low", "low, minus"}}, ""},
            {"half_of_other", {{"Slice(x, zero", "Slice(z, zero"}}, ""},
            {"other_straight", {{"Mul(x, cos)", "Mul(z, cos)"}}, ""},
            {"subtracted", {{"Add(", "Sub("}}, ""},
            {"turned_is_output", {{"(float y)", "(float y, float turned)"}}, ""},
        },
        "rope");
}

constexpr const char* kResidual = R"((float[4, 8] x, float[4, 8] z, float[8] gain) => (float y) {
  sum = Add(x, z)
  early = Tanh(sum)
  unit = RMSNormalization(sum, gain)
  y = Sub(unit, early)
})";

TEST(Fusion, AddRmsNorm) {
  Check(kResidual,
        {
            {"plain", {}, "add_rms_norm", "add_rms_norm tanh sub"},
            {"sum_unread", {{"(float y)", "(float unit)"}}, "add_rms_norm", "add_rms_norm"},
            {"sum_is_output", {{"(float y)", "(float y, float sum)"}}, "add_rms_norm"},
            {"doubled", {{"x, z", "x, x"}}, "add_rms_norm"},
            {"two_norms",
             {{"Tanh(sum)", "RMSNormalization<epsilon = 1.0>(sum, gain)"}},
             "add_rms_norm",
             "add_rms_norm rms_norm sub"},
            {"bias", {{"x, z", "x, gain"}}, ""},
            {"difference", {{"Add", "Sub"}}, ""},
            {"norm_of_other", {{"(sum, gain)", "(early, gain)"}}, ""},
            {"gain_from_sum",
             {{"unit = RMSNormalization(sum, gain)",
               "g = ReduceMax<axes = [0]>(sum) unit = RMSNormalization(sum, g)"}},
             ""},
        },
        "add_rms_norm");
}

}  // namespace

}  // namespace assay::test
