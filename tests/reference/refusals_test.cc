// What the serving, low-precision and training ops refuse: shapes, attributes and indices.
#include <gmock/gmock.h>

#include <cmath>

#include "assay/ops.h"
#include "tests/reference/driver.h"

namespace assay::test {
namespace {

// Each message starts with "expected ", and `rest` follows.
auto Expects(const std::string& rest) { return testing::StartsWith("expected " + rest); }

// The op's objection to the attributes and dimensions of a case.
template <class Op>
std::string CaseRefusal(const Op& op, const Shape& dims) {
  try {
    return Refusal(op, Driver(op).InputShapes(dims));
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
}

std::string ValueRefusal(const Driver& driver, const Inputs& inputs) {
  try {
    driver.Evaluate(inputs);
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "accepted";
}

// The objection to right inputs in which one element has become `value`.
std::string ValueRefusal(const Driver& driver, const Shape& dims, size_t input, size_t element,
                         double value) {
  Dice dice(0);
  Inputs inputs = driver.Draw(driver.InputShapes(dims), dice);
  EXPECT_EQ(ValueRefusal(driver, inputs), "accepted");
  inputs.at(input).values.at(element) = value;
  return ValueRefusal(driver, inputs);
}

TEST(Refusals, CoverAnExtraAxisOnEachInput) {
  const std::vector<std::pair<std::string, Shape>> cases = {
      {"adamw", {3, 5}},
      {"attention", {2, 4, 2, 3, 5, 6}},
      {"attention_backward", {2, 4, 2, 3, 5, 6}},
      {"cache_write", {3, 2, 5, 4}},
      {"conv_backward", {2, 3, 5, 6, 4, 2, 3}},
      {"cross_entropy", {3, 5}},
      {"cross_entropy_backward", {3, 5}},
      {"embedding_backward", {3, 5, 4}},
      {"grouped_matmul", {3, 7, 5, 4}},
      {"layer_norm_backward", {3, 5}},
      {"merge_attention", {2, 3, 4, 5}},
      {"moe_route", {3, 8}},
      {"paged_attention", {3, 4, 2, 2, 9, 5, 4}},
      {"quantize", {3, 8}},
      {"quantized_matmul", {3, 5, 8}},
      {"rms_norm_backward", {3, 5}},
      {"rope", {2, 3, 4, 6}},
      {"scaled_matmul", {3, 5, 8}},
      {"selective_scan", {2, 3, 4, 5, 2, 6}},
      {"softmax_backward", {3, 5}},
      {"swiglu_backward", {3, 5}}};
  for (const auto& [id, dims] : cases) {
    const Driver driver(id, {});
    const Shapes right = driver.InputShapes(dims);
    EXPECT_EQ(driver.OutputShapes(right).size(), driver.outputs().size()) << id;
    for (size_t i = 0; i < right.size(); ++i) {
      Shapes wrong = right;
      wrong[i].push_back(7);
      EXPECT_THAT([&] { driver.OutputShapes(wrong); },
                  testing::ThrowsMessage<std::invalid_argument>(Expects("")))
          << id << ", " << driver.inputs()[i].name;
    }
  }
}

TEST(Refusals, CoverAttentionAndCaches) {
  const Shape dense = {1, 2, 1, 3, 4, 8};
  EXPECT_THAT(CaseRefusal(ExtendedAttention{{}, -2}, dense), Expects("window_left from -1"));
  EXPECT_THAT(CaseRefusal(ExtendedAttention{{}, 0, -2}, dense), Expects("window_right from -1"));
  EXPECT_THAT(CaseRefusal(AttentionBackward{{{}, -1, -1, -3}}, dense), Expects("softcap to be 0"));
  const Shape paged = {2, 4, 2, 1, 9, 8, 4};
  EXPECT_THAT(CaseRefusal(PagedAttention{.latent = 9}, paged), Expects("latent from 0 to 8"));
  EXPECT_THAT(CaseRefusal(PagedAttention{.scale = NAN}, paged), Expects("a finite scale"));
  EXPECT_THAT(CaseRefusal(PagedAttention(), {2, 3, 2, 1, 9, 8, 4}), Expects("H to be a positive"));
  EXPECT_THAT(CaseRefusal(PagedAttention(), {2, 4, 2, 1, 9, 8, 0}), Expects("PAGE to be 1"));
  EXPECT_THAT(CaseRefusal(CacheWrite(), {3, 2, 8, 0}), Expects("PAGE to be 1"));
  EXPECT_EQ(Refusal(CacheWrite(), {{3, 2, 8}, {3, 2, 8}, {3}, {5, 4, 2, 8}, {5, 4, 2, 8}, {}, {3}}),
            "expected v_scale to be [2], found [3]");
  EXPECT_THAT(CaseRefusal(MergeAttention(), {0, 3, 2, 8}), Expects("PARTS to be 1"));
}

TEST(Refusals, CoverChoicesAndScans) {
  EXPECT_EQ(CaseRefusal(TopK{6}, {3, 5}), "expected k from 1 to 5, found 6");
  EXPECT_EQ(CaseRefusal(TopK{0}, {3, 5}), "expected k from 1 to 5, found 0");
  EXPECT_EQ(CaseRefusal(TopK{1, true, "low"}, {3, 5}),
            "expected tie_order to be one of any, first, last, found `low`");
  EXPECT_THAT(CaseRefusal(MoeRoute{.groups = 3}, {3, 8}), Expects("E to be a multiple of groups"));
  EXPECT_THAT(CaseRefusal(MoeRoute{.groups = 0}, {3, 8}), Expects("E to be a multiple of groups"));
  EXPECT_THAT(CaseRefusal(MoeRoute{.top_groups = 2}, {3, 8}), Expects("top_groups from 1 to 1"));
  EXPECT_THAT(CaseRefusal(MoeRoute{.k = 3, .groups = 4}, {3, 8}), Expects("k from 1 to 2"));
  EXPECT_THAT(CaseRefusal(GroupedMatMul(), {0, 3, 4, 5}), Expects("E to be 1 or more"));
  EXPECT_THAT(CaseRefusal(SelectiveScan(), {1, 2, 3, 4, 2, 5}), Expects("H to be a positive"));
}

TEST(Refusals, CoverLowPrecision) {
  EXPECT_THAT(CaseRefusal(Quantize{-1}, {3, 8}), Expects("block to be 0 or more"));
  EXPECT_THAT(CaseRefusal(Quantize{4, true}, {3, 8}), Expects("per_tensor without block"));
  EXPECT_THAT(CaseRefusal(Quantize{0, true}, {0, 8}), Expects("an element for per_tensor"));
  EXPECT_THAT(CaseRefusal(Quantize{0, false, "near"}, {3, 8}), Expects("scale_rule to be one of"));
  EXPECT_THAT(CaseRefusal(ScaledMatMul{{1}}, {3, 4, 8}), Expects("a_block to be two sizes"));
  EXPECT_THAT(CaseRefusal(ScaledMatMul{.b_block = {1, -1}}, {3, 4, 8}), Expects("b_block to be"));
  EXPECT_THAT(CaseRefusal(ScaledMatMul{.alpha = INFINITY}, {3, 4, 8}), Expects("a finite alpha"));
  EXPECT_THAT(CaseRefusal(QuantizedMatMul{-1}, {3, 4, 8}), Expects("group to be 0 or more"));
  const Driver quantize{Quantize()};
  EXPECT_THAT(ValueRefusal(quantize.Without({"given_scale"}), {3, 8}, 0, 5, NAN),
              Expects("x to be finite"));
  EXPECT_THAT(ValueRefusal(quantize, {{{1, 1}, {1}}, {{1, 1}, {1}}}),
              Expects("given_scale or zero_point, found both"));
}

TEST(Refusals, CoverTraining) {
  const Shape dims = {3, 5};
  EXPECT_THAT(CaseRefusal(CrossEntropy{"max"}, dims), Expects("reduction to be one of"));
  EXPECT_THAT(CaseRefusal(CrossEntropy{.label_smoothing = 2}, dims), Expects("label_smoothing"));
  EXPECT_THAT(CaseRefusal(CrossEntropy{.z_loss = -1}, dims), Expects("z_loss to be 0 or more"));
  EXPECT_THAT(CaseRefusal(CrossEntropyBackward{{.softcap = -1}}, dims), Expects("softcap to be"));
  const CrossEntropy mean{.reduction = "mean", .z_loss = 1};
  EXPECT_THAT(CaseRefusal(mean, dims), Expects("no z_loss in a mean with class_weights"));
  EXPECT_EQ(Refusal(mean, {dims, {3}}), "accepted");
  EXPECT_THAT(CaseRefusal(AdamW{.beta1 = 1}, dims), Expects("beta1 from 0"));
  EXPECT_THAT(CaseRefusal(AdamW{.beta2 = -1}, dims), Expects("beta2 from 0"));
  EXPECT_THAT(CaseRefusal(AdamW{.step = 0}, dims), Expects("step to be 1 or more"));
  EXPECT_THAT(CaseRefusal(AdamW{.lr = NAN}, dims), Expects("a finite lr"));
  EXPECT_THAT(CaseRefusal(LayerNormBackward{-1}, dims), Expects("an epsilon of 0 or more"));
  const Array one = {{1, 1}, {1}};
  EXPECT_THAT(ValueRefusal(Driver(RmsNormBackward{1, NAN}), {one, {{1}, {1}}, {{1}, {1}}, one}),
              Expects("a finite gain_offset"));
  EXPECT_THAT(CaseRefusal(EmbeddingBackward{5}, {3, 5, 4}), Expects("padding_index from -1 to 4"));
  EXPECT_THAT(CaseRefusal(ConvBackward{{}, "dy"}, {1, 1, 3, 3, 1, 2, 2}), Expects("only to be"));
}

TEST(Refusals, CoverIndicesOnBothSidesOfTheirRange) {
  struct Indexed {
    Driver driver;
    Shape dims;
    size_t input;
    double count;
    std::string name;
  };
  const Shape paged = {2, 2, 1, 1, 8, 3, 4};
  const std::vector<Indexed> cases = {
      {Driver(PagedAttention()), paged, 3, 5, "pages in page_table"},
      {Driver(PagedAttention()), paged, 4, 9, "kv_lengths"},
      {Driver(CrossEntropy()), {3, 5}, 1, 5, "targets"},
      {Driver(CrossEntropyBackward()), {3, 5}, 1, 5, "targets"},
      {Driver(EmbeddingBackward()), {3, 5, 4}, 1, 5, "indices"},
      {Driver(QuantizedMatMul{4}), {3, 5, 12}, 5, 3, "group_index"},
      {Driver(ExtendedRope()), {2, 3, 1, 4}, 3, 3, "positions"}};
  for (const Indexed& item : cases) {
    for (const double index : {-1.0, item.count}) {
      EXPECT_THAT(ValueRefusal(item.driver, item.dims, item.input, 0, index),
                  Expects(item.name + " from 0 to " + testing::PrintToString(item.count - 1)));
    }
  }
}

TEST(Refusals, CoverOffsetsAndSlots) {
  // The first is not 0, one falls, and the last is not the number of rows.
  for (const auto& [element, value] : {std::pair(0, -1), {1, 7}, {2, 5}}) {
    EXPECT_THAT(ValueRefusal(Driver(GroupedMatMul()), {2, 6, 3, 4}, 2, element, value),
                Expects("offsets to run from 0 to 6"));
    EXPECT_THAT(ValueRefusal(Driver(PagedAttention()), {2, 2, 1, 3, 8, 3, 4}, 5, element, value),
                Expects("q_offsets to run from 0 to 6"));
  }
  const Driver write{CacheWrite()};
  EXPECT_THAT(ValueRefusal(write, {4, 1, 3, 4}, 2, 2, 16), Expects("slots from 0 to 15, found 16"));
  EXPECT_EQ(ValueRefusal(write, {4, 1, 3, 4}, 2, 2, 0), "expected slots to differ, found 0 twice");
  EXPECT_EQ(ValueRefusal(write, {4, 1, 3, 4}, 2, 2, -7), "accepted");
}

}  // namespace
}  // namespace assay::test
