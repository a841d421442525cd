// Holds each backward reference against central differences of its forward one. Operands are paired
// by name: the output `dx` is the gradient of the forward input `x`.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <string>

#include "assay/ops.h"
#include "tests/reference/driver.h"

namespace assay::test {
namespace {

// The differences are off by about kStep² times a third derivative, and by 1e-15 / kStep.
constexpr double kStep = 0x1p-17;
constexpr double kLimit = 1e-7;

struct Passes {
  Driver forward;
  Driver backward;
  Shape dims;
  // What the backward op has and the forward one lacks.
  double gain_offset = 0;
  int64_t frozen_row = -1;
  std::string unwanted = {};  // An output that is empty.
};

template <class T>
T Pick(Dice& dice, std::initializer_list<T> choices) {
  return choices.begin()[dice.Between(0, std::ssize(choices) - 1)];
}

Shape RowDims(Dice& dice) { return dice.Dims(dice.Flip() ? 2 : 3, 2, 5); }

Passes RmsNormPasses(Dice& dice) {
  const RmsNormBackward op{Pick(dice, {1e-5F, 0.25F}), Pick(dice, {0.0F, 1.0F})};
  return {Driver(RmsNorm{op.epsilon}), Driver(op), RowDims(dice), op.gain_offset};
}

Passes LayerNormPasses(Dice& dice) {
  const float epsilon = Pick(dice, {1e-3F, 0.25F});
  return {Driver(LayerNorm{epsilon}), Driver(LayerNormBackward{epsilon}), RowDims(dice)};
}

Passes SoftmaxPasses(Dice& dice) {
  return {Driver(Softmax()), Driver(SoftmaxBackward()), RowDims(dice)};
}

Passes SwiGluPasses(Dice& dice) {
  return {Driver(SwiGlu()), Driver(SwiGluBackward()), RowDims(dice)};
}

Passes CrossEntropyPasses(Dice& dice) {
  CrossEntropy op{Pick(dice, {"none", "sum", "mean"}), Pick(dice, {-100, 0}),
                  Pick(dice, {0.0F, 0.3F}), Pick(dice, {0.0F, 0.1F}), Pick(dice, {0.0F, 1.5F})};
  std::vector<std::string> absent;
  if (dice.Flip()) absent.emplace_back("class_weights");
  if (absent.empty() && op.reduction == "mean") op.z_loss = 0;
  return {Driver(op).Without(absent), Driver(CrossEntropyBackward{op}).Without(absent),
          dice.Dims(2, 2, 7)};
}

Passes AttentionPasses(Dice& dice) {
  const ExtendedAttention op{{Pick(dice, {0.0F, 0.3F}), dice.Flip(), dice.Flip(), dice.Flip()},
                             Pick(dice, {-1, -1, 0, 2}),
                             Pick(dice, {-1, -1, 0, 1}),
                             Pick(dice, {0.0F, 1.5F}),
                             dice.Flip()};
  const int64_t key_heads = dice.Between(1, 2);
  return {Driver(op).Without({"bias", "sinks"}),
          Driver(AttentionBackward{op}),
          {dice.Between(1, 2), key_heads * dice.Between(1, 2), key_heads, dice.Between(1, 5),
           dice.Between(1, 5), dice.Between(1, 3), dice.Between(1, 3)}};
}

Passes ConvPasses(Dice& dice) {
  const Conv op{dice.Dims(2, 1, 3), dice.Dims(4, 0, 2), dice.Dims(2, 1, 2), dice.Between(1, 2)};
  const std::string only = Pick(dice, {"both", "both", "dx", "dw"});
  return {.forward = Driver(op),
          .backward = Driver(ConvBackward{op, only}),
          .dims = {dice.Between(1, 2), op.groups * dice.Between(1, 2), dice.Between(5, 6),
                   dice.Between(3, 5), op.groups * dice.Between(1, 2), dice.Between(1, 3),
                   dice.Between(1, 2)},
          .unwanted = only == "both" ? "" : (only == "dx" ? "dw" : "dx")};
}

Passes EmbeddingPasses(Dice& dice) {
  const EmbeddingBackward op{dice.Between(-1, 2)};
  return {.forward = Driver(Embedding()),
          .backward = Driver(op),
          .dims = dice.Dims(dice.Flip() ? 3 : 4, 3, 7),
          .frozen_row = op.padding_index};
}

// Or -1.
int64_t PlaceOf(const std::vector<OperandInfo>& operands, const std::string& name) {
  const auto found = std::ranges::find(operands, name, &OperandInfo::name);
  return found == operands.end() ? -1 : found - operands.begin();
}

// The gradient of the sum of `upstream` times the first output.
Array Differences(const Driver& forward, Inputs inputs, int64_t place, const Array& upstream) {
  Array gradient = Array::Of(inputs[place].shape);
  for (size_t i = 0; i < gradient.values.size(); ++i) {
    double& value = inputs[place].values[i];
    const double middle = value;
    for (const double step : {kStep, -kStep}) {
      value = middle + step;
      const std::vector<double> y = forward(inputs).values;
      gradient.values[i] +=
          std::inner_product(y.begin(), y.end(), upstream.values.begin(), 0.0) / (2 * step);
    }
    value = middle;
  }
  return gradient;
}

// Gives the backward op what the forward pass saves. What it made for itself must be the same.
void PassOnResults(const Passes& passes, const Inputs& primal, Inputs& given) {
  const std::vector<Result> results = passes.forward.Evaluate(primal);
  for (size_t i = 0; i < results.size(); ++i) {
    const std::string& name = passes.forward.outputs()[i].name;
    const int64_t saved = PlaceOf(passes.backward.inputs(), name);
    if (saved < 0) continue;
    if ((passes.backward.inputs()[saved].flags & kAssayMade) != 0) {
      EXPECT_TRUE(Near(given[saved], results[i])) << name;
    }
    given[saved] = {results[i].shape, results[i].values};
  }
}

void ExpectGradientsAgree(const Passes& passes, Dice& dice) {
  const Driver& forward = passes.forward;
  const Driver& backward = passes.backward;
  Inputs given = backward.Draw(backward.InputShapes(passes.dims), dice, "", -2);
  if (const int64_t weights = PlaceOf(backward.inputs(), "class_weights"); weights >= 0)
    for (double& weight : given[weights].values) weight = 0.5 + std::abs(weight);
  Inputs primal = forward.Draw(forward.InputShapes(passes.dims), dice, "", -2);
  for (size_t i = 0; i < primal.size(); ++i) {
    const std::string& name = forward.inputs()[i].name;
    if (const int64_t same = PlaceOf(backward.inputs(), name); same >= 0) primal[i] = given[same];
    if (name != "gain") continue;
    for (double& gain : primal[i].values) gain += passes.gain_offset;
  }
  PassOnResults(passes, primal, given);
  const Array& upstream = given.at(PlaceOf(backward.inputs(), "d" + forward.outputs()[0].name));
  const std::vector<Result> gradients = backward.Evaluate(given);
  for (size_t i = 0; i < gradients.size(); ++i) {
    const std::string& name = backward.outputs()[i].name;
    const int64_t place = PlaceOf(forward.inputs(), name.substr(1));
    ASSERT_GE(place, 0) << name;
    Array expected =
        name == passes.unwanted ? Array::Of({0}) : Differences(forward, primal, place, upstream);
    for (int64_t column = 0; passes.frozen_row >= 0 && column < expected.shape[1]; ++column)
      expected({passes.frozen_row, column}) = 0;
    EXPECT_TRUE(Near(gradients[i], expected, kLimit)) << name;
  }
}

TEST(BackwardReferences, AgreeWithDifferencesOfTheirForwardOnes) {
  const std::map<std::string, Passes (*)(Dice&)> makers = {
      {"attention_backward", AttentionPasses},
      {"conv_backward", ConvPasses},
      {"cross_entropy_backward", CrossEntropyPasses},
      {"embedding_backward", EmbeddingPasses},
      {"layer_norm_backward", LayerNormPasses},
      {"rms_norm_backward", RmsNormPasses},
      {"softmax_backward", SoftmaxPasses},
      {"swiglu_backward", SwiGluPasses}};
  size_t checked = 0;
  for (const std::string& id : Driver::Ids()) {
    if (!id.ends_with("_backward")) continue;
    ASSERT_TRUE(makers.contains(id)) << "add " << id << " to this test";
    for (int seed = 0; seed < 64 && !HasFailure(); ++seed) {
      SCOPED_TRACE(id + ", seed " + std::to_string(seed));
      Dice dice(seed);
      ExpectGradientsAgree(makers.at(id)(dice), dice);
    }
    ++checked;
  }
  EXPECT_EQ(checked, makers.size());
}

}  // namespace
}  // namespace assay::test
