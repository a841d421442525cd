// Batch normalisation, for inference.
#include <algorithm>
#include <cmath>

#include "reference/families.h"
#include "reference/shapes.h"

namespace assay::reference {
namespace {

struct BatchNormDefinition : BatchNorm {
  static constexpr const char* kShape = "NxCxHxW";
  static constexpr bool kRowRanges = true;

  static Shapes InputShapes(const Shape& dims) {
    RequireMinRank("x", dims, 2, "[N,C,...]");
    const Shape channels = {dims[1]};
    return {dims, channels, channels, channels, channels};
  }
  Shapes OutputShapes(const Shapes& in) const {
    RequireEpsilon(epsilon);
    const Shapes expected = InputShapes(in[0]);
    for (size_t i = 1; i < in.size(); ++i) RequireShape(kOperands[i].abi.name, in[i], expected[i]);
    return {in[0]};
  }
  static double Flops(const Shapes& in) { return 2 * Count(in[0]); }

  void Reference(RefIn x, RefIn gain, RefIn bias, RefIn mean, RefIn variance, RefOut y) const {
    y.SetTerms(1);
    double* sensitivity = y.sensitivity();
    double* staged = y.staged();
    const int64_t plane = x.size() == 0 ? 0 : x.size() / x.dim(0) / x.dim(1);
    const int64_t end = y.row_end() * y.width();
    for (int64_t i = y.row_begin() * y.width(); i < end;) {
      const int64_t c = i / plane % x.dim(1);
      const double scale = gain[c] / std::sqrt(variance[c] + epsilon);
      for (const int64_t stop = std::min(end, (i / plane + 1) * plane); i < stop; ++i) {
        const double scaled = (x[i] - mean[c]) * scale;
        y[i] = scaled + bias[c];
        // Kernels fold the four constants into one scale and one shift.
        sensitivity[i] = (std::abs(x[i]) + std::abs(mean[c])) * std::abs(scale) + std::abs(bias[c]);
        staged[i] = 2 * std::abs(scaled);
      }
    }
  }

  static void MakeInputs(InputMaker& maker) {
    if (maker.recipe() != "small_variance") return;
    const InputMaker::Tensor variance = maker.input(4);
    for (int64_t c = 0; c < variance.size(); ++c) variance[c] *= 0x1p-13;
  }

  static std::string OutputAxes() { return "image,channel,row,column"; }

  static void CaseSpace(Space& space) {
    AddImageSpace(space, "");
    space.AddShapes({"NxC", "NxCxW"});
    space.AddOptions({"", "epsilon=0.001"});
    space.AddRecipes({"large", "offset", "nan", "variance=near_zero", "mean=large"});
  }

  static void Cases(CaseList& cases) {
    for (const int64_t size : {1, 3, 8, 17, 33, 72}) {
      cases.Add({2, size, 5, 7});
      cases.Add({3, 5, 1, size});
    }
    for (const Shape& dims : {Shape{19, 37},
                              {3, 8, 129},
                              {2, 3, 4, 5, 6},
                              {0, 8, 4, 4},
                              {65537, 2, 1, 1},
                              {1, 65537, 1, 2},
                              {1, 2, 65, 127}}) {
      cases.Add(dims);
    }
    cases.Add({2, 16, 8, 8}).Probe();
    cases.Add({3, 19, 5, 7}).Probe();
    for (const char* recipe : {"large", "offset", "nan", "small_variance"}) {
      cases.Add({2, 16, 4, 12}).Recipe(recipe);
    }
    cases.Add({2, 16, 4, 12}, BatchNorm{1e-3F}).Recipe("small_variance");
    cases.Add({2, 16, 4, 12}, BatchNorm{0.25F});
    cases.Add({1, 64, 56, 56}).Timed();                     // ResNet-50
    cases.Add({1, 672, 14, 14}, BatchNorm{1e-3F}).Timed();  // MobileNetV3
    TimeOnGpus(cases.Add({32, 256, 56, 56}));               // ResNet-50
  }
};

}  // namespace

void AddBatchNorms(Registry& registry) { registry.AddOp<BatchNormDefinition>(); }

}  // namespace assay::reference
