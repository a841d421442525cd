// The calls for a convolution's gradients. The descriptors are cuDNN's own, and the functions that
// need a GPU are stand-ins, which write down their arguments.
#include "kernels/cudnn/gradient_plan.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

namespace assay::cudnn_backend {
namespace {

using testing::ElementsAre;

// One of the heuristic's candidates.
struct Offer {
  int id;
  cudnnDeterminism_t determinism = CUDNN_DETERMINISTIC;
  size_t bytes = 0;
  cudnnStatus_t listed = CUDNN_STATUS_SUCCESS;
  cudnnStatus_t under_our_math = CUDNN_STATUS_SUCCESS;
};
using Offers = std::vector<Offer>;

// The stand-ins get this as their handle.
struct Script {
  static Script& Of(cudnnHandle_t handle) { return *reinterpret_cast<Script*>(handle); }
  cudnnHandle_t Handle() { return reinterpret_cast<cudnnHandle_t>(this); }

  Offers data = {{CUDNN_CONVOLUTION_BWD_DATA_ALGO_1}};
  Offers filter = {{CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1}};
  std::vector<std::string> calls;
};

// A tensor is written as its sizes, and a buffer holds its own name.
std::string Word(cudnnTensorDescriptor_t tensor) {
  const auto get =
      Cudnn::Get().library.Find<decltype(cudnnGetTensorNdDescriptor)>("cudnnGetTensorNdDescriptor");
  cudnnDataType_t type = CUDNN_DATA_FLOAT;
  int rank = 0;
  std::array<int, 4> dims = {};
  std::array<int, 4> strides = {};
  EXPECT_EQ(get(tensor, 4, &type, &rank, dims.data(), strides.data()), CUDNN_STATUS_SUCCESS);
  std::string text;
  for (const int dim : dims) text += (text.empty() ? "" : "x") + std::to_string(dim);
  return text;
}
std::string Word(const void* buffer) { return static_cast<const char*>(buffer); }
std::string Word(cudnnFilterDescriptor_t /*filter*/) { return "filter"; }
std::string Word(cudnnConvolutionDescriptor_t /*conv*/) { return "conv"; }
std::string Word(size_t number) { return std::to_string(number); }
size_t Factor(const void* factor) {
  return static_cast<size_t>(*static_cast<const float*>(factor));
}

template <class... Arguments>
cudnnStatus_t Note(cudnnHandle_t handle, std::string call, Arguments... arguments) {
  ((call += " " + Word(arguments)), ...);
  Script::Of(handle).calls.push_back(std::move(call));
  return CUDNN_STATUS_SUCCESS;
}

// The parameters have the same order for both gradients: two inputs, the convolution, the result.
template <Offers Script::*kOffers>
struct StandIns {
  static constexpr auto kRank = [](cudnnHandle_t handle, auto first, auto dy, auto conv,
                                   auto result, int room, int* count, auto* ranked) {
    const Offers& offers = Script::Of(handle).*kOffers;
    *count = std::min(room, static_cast<int>(offers.size()));
    for (int i = 0; i < *count; ++i) {
      ranked[i].algo = static_cast<decltype(ranked->algo)>(offers[i].id);
      ranked[i].status = offers[i].listed;
      ranked[i].determinism = offers[i].determinism;
    }
    return Note(handle, "rank", first, dy, conv, result);
  };
  static constexpr auto kMeasure = [](cudnnHandle_t handle, auto first, auto dy, auto conv,
                                      auto result, auto id, size_t* bytes) {
    const Offer& offer =
        *std::ranges::find(Script::Of(handle).*kOffers, static_cast<int>(id), &Offer::id);
    *bytes = offer.bytes;
    Note(handle, "measure", first, dy, conv, result);
    return offer.under_our_math;
  };
};

Cudnn WithStandIns() {
  const auto compute = [](cudnnHandle_t handle, const void* alpha, auto... rest) {
    return [&](auto first, auto first_data, auto dy, auto dy_data, auto conv, auto id,
               auto workspace, size_t bytes, const void* beta, auto result, auto result_data) {
      return Note(handle, "compute", Factor(alpha), first, first_data, dy, dy_data, conv,
                  static_cast<size_t>(id), workspace, bytes, Factor(beta), result, result_data);
    }(rest...);
  };
  Cudnn cudnn = Cudnn::Get();
  cudnn.cudnnGetConvolutionBackwardDataAlgorithm_v7 = StandIns<&Script::data>::kRank;
  cudnn.cudnnGetConvolutionBackwardDataWorkspaceSize = StandIns<&Script::data>::kMeasure;
  cudnn.cudnnConvolutionBackwardData = compute;
  cudnn.cudnnGetConvolutionBackwardFilterAlgorithm_v7 = StandIns<&Script::filter>::kRank;
  cudnn.cudnnGetConvolutionBackwardFilterWorkspaceSize = StandIns<&Script::filter>::kMeasure;
  cudnn.cudnnConvolutionBackwardFilter = compute;
  cudnn.cudnnConvolutionBackwardBias = [](cudnnHandle_t handle, const void* alpha, auto dy,
                                          auto dy_data, const void* beta, auto bias, auto data) {
    return Note(handle, "bias", Factor(alpha), dy, dy_data, Factor(beta), bias, data);
  };
  return cudnn;
}

class CudnnGradients : public testing::Test {
 protected:
  GradientPlan Plan(const char* only = "both", cudnnDataType_t type = CUDNN_DATA_FLOAT) {
    return {cudnn_,       script_.Handle(), ConvBackward{Conv(), only}, type, {2, 3, 9, 11},
            {4, 3, 3, 5}, {2, 4, 7, 7}};
  }

  // The calls of one run.
  std::vector<std::string> Calls(const GradientPlan& plan, bool with_bias) {
    std::array<std::string, 4> names = {"dx", "dw", "dbias", "workspace"};
    script_.calls.clear();
    plan.Run(script_.Handle(), {"x", "w", "dy", names[0].data(), names[1].data(),
                                with_bias ? names[2].data() : nullptr, names[3].data()});
    return script_.calls;
  }

  const Cudnn cudnn_ = WithStandIns();
  Script script_;
};

TEST_F(CudnnGradients, PassEachOperandInItsPlaceAndOverwriteTheOutputs) {
  script_.data = {{CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, CUDNN_DETERMINISTIC, 64}};
  script_.filter = {{CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3, CUDNN_NON_DETERMINISTIC, 512}};
  const GradientPlan plan = Plan();
  EXPECT_THAT(
      script_.calls,
      ElementsAre("rank filter 2x4x7x7 conv 2x3x9x11", "measure filter 2x4x7x7 conv 2x3x9x11",
                  "rank 2x3x9x11 2x4x7x7 conv filter", "measure 2x3x9x11 2x4x7x7 conv filter"));
  EXPECT_EQ(plan.WorkspaceBytes(), 512);
  EXPECT_EQ(plan.Describe(),
            "dx: ALGO_1, 64 bytes of workspace; dw: ALGO_3, 512 bytes of workspace");
  EXPECT_THAT(Calls(plan, true),
              ElementsAre("compute 1 filter w 2x4x7x7 dy conv 1 workspace 64 0 2x3x9x11 dx",
                          "compute 1 2x3x9x11 x 2x4x7x7 dy conv 3 workspace 512 0 filter dw",
                          "bias 1 2x4x7x7 dy 0 1x4x1x1 dbias"));
}

TEST_F(CudnnGradients, NeedNoAlgorithmForAGradientThatIsLeftOut) {
  script_.filter = {};
  EXPECT_THAT(Calls(Plan("dx"), false), ElementsAre(testing::EndsWith(" dx")));
  EXPECT_EQ(nvidia::Attempt([&] { Plan(); }).code(), kAssayUnsupported);
  std::swap(script_.data, script_.filter);
  EXPECT_THAT(Calls(Plan("dw"), false), ElementsAre(testing::EndsWith(" dw")));
  EXPECT_EQ(Plan("dw").Describe(), "dw: ALGO_1, 0 bytes of workspace");
}

TEST_F(CudnnGradients, TakeTheFirstAlgorithmThatRunsAndFits) {
  script_.data = {
      {.id = CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT, .listed = CUDNN_STATUS_NOT_SUPPORTED},
      {.id = CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT_TILING, .bytes = kMostWorkspaceBytes + 1},
      {.id = CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, .under_our_math = CUDNN_STATUS_NOT_SUPPORTED},
      {CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, CUDNN_NON_DETERMINISTIC, kMostWorkspaceBytes},
      {CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD}};
  const GradientPlan plan = Plan("dx");
  EXPECT_EQ(plan.Describe(), "dx: ALGO_0, 1073741824 bytes of workspace");
  EXPECT_EQ(plan.Refined({}).nondeterministic_outputs, "dx");
  EXPECT_FALSE(plan.Refined({}).transform);
}

TEST_F(CudnnGradients, ExemptOnlyTheOutputsWhoseAlgorithmVaries) {
  const auto varying = [&](const char* only = "both") {
    const Traits traits = Plan(only).Refined({});
    EXPECT_TRUE(traits.deterministic);
    return traits.nondeterministic_outputs;
  };
  script_.data.push_back({CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, CUDNN_NON_DETERMINISTIC});
  EXPECT_EQ(varying(), "");
  // The same algorithm under another math type.
  script_.filter.push_back({CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, CUDNN_NON_DETERMINISTIC});
  EXPECT_EQ(varying(), "dw");
  EXPECT_EQ(varying("dx"), "");
  std::swap(script_.data[0], script_.data[1]);
  EXPECT_EQ(varying(), "dx,dw");
  script_.filter[1].listed = CUDNN_STATUS_NOT_SUPPORTED;
  EXPECT_EQ(varying(), "dx");
}

TEST_F(CudnnGradients, DeclareATransformForFftAndWinogradAlone) {
  const auto check = [&](Offers& offers, int count, const char* only) {
    for (int id = 0; id < count; ++id) {
      offers = {{id}};
      const GradientPlan plan = Plan(only);
      EXPECT_EQ(plan.Refined({}).transform, plan.Describe().find("ALGO_") == std::string::npos)
          << plan.Describe();
    }
  };
  check(script_.data, CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT, "dx");
  check(script_.filter, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT, "dw");
}

TEST_F(CudnnGradients, DeclareRoundedSumsOnlyInSixteenBits) {
  EXPECT_TRUE(Plan("both", CUDNN_DATA_HALF).Refined({}).truncated_sums);
  EXPECT_TRUE(Plan("both", CUDNN_DATA_HALF).Refined({}).rounded_intermediates);
  for (const Offer& offer : {Offer{CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, CUDNN_NON_DETERMINISTIC},
                             Offer{CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD_NONFUSED}}) {
    script_.filter = {offer};
    EXPECT_TRUE(Plan("both", CUDNN_DATA_BFLOAT16).Refined({}).rounded_intermediates);
    EXPECT_FALSE(Plan().Refined({}).rounded_intermediates);
    EXPECT_FALSE(Plan().Refined({}).truncated_sums);
  }
}

}  // namespace
}  // namespace assay::cudnn_backend
