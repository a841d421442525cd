// The gradients of convolution. Each group of each image is unfolded into patches[C·R·S, P·Q]. Then
// dw sums dy · patchesᵀ, and dx folds wᵀ · dy back to where the patches came from.
#include <algorithm>
#include <numeric>
#include <vector>

#include "reference/conv_parts.h"
#include "reference/families.h"
#include "reference/matrix.h"

namespace assay::reference {
namespace {

struct ConvBackwardDefinition : ConvShapes<ConvBackward> {
  Shape ResultShape(const Shapes& in) const {
    return ConvShapes::OutputShapes({in[0], in[1], {}})[0];
  }
  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): definitions have no virtual calls.
  Shapes InputShapes(const Shape& dims) const {
    Shapes in = ConvShapes::InputShapes(dims);
    in[2] = ResultShape(in);
    return in;
  }
  Shapes OutputShapes(const Shapes& in) const {
    RequireOneOf("only", only, {"both", "dx", "dw"});
    RequireShape("dy", in[2], ResultShape(in));
    return {only == "dw" ? Nothing() : in[0], only == "dx" ? Nothing() : in[1], {in[1][0]}};
  }
  double Flops(const Shapes& in) const {
    return (only == "both" ? 2 : 1) * ConvShapes::Flops({in[0], in[1], {}});
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

  void Reference(RefIn x, RefIn w, RefIn dy, RefOut dx, RefOut dw, RefOut dbias) const {
    const auto axes = Axes(x.shape(), w.shape());
    const int64_t channels = w.dim(1);
    const int64_t filters = w.dim(0) / groups;
    const int64_t terms = channels * w.dim(2) * w.dim(3);
    const int64_t positions = dy.dim(2) * dy.dim(3);
    const int64_t slab_size = channels * x.dim(2) * x.dim(3);
    const bool whole = x.SmallIntegers() && w.SmallIntegers() && dy.SmallIntegers();
    for (const RefOut& out : {dx, dw, dbias}) {
      out.SetTerms(x.dim(0) * positions);
      out.SetDirectSum(whole);
      out.SetExact();
    }
    dx.SetTerms(filters * w.dim(2) * w.dim(3));
    // Unfolding the places in a slab, counted from 1, gives each patch's source, or 0 in the
    // padding.
    std::vector<double> places(slab_size);
    std::iota(places.begin(), places.end(), 1);
    Matrix sources(terms, positions);
    GatherPatches(places.data(), channels, axes, {0, dy.dim(2)}, sources.data());
    Matrix patches(terms, positions);
    Matrix sizes;
    for (int64_t slab = 0; slab < x.dim(0) * groups; ++slab) {
      const int64_t first = slab % groups * filters;
      const Factor upstream = {dy.data() + slab * filters * positions, filters, positions};
      if (dw.size() > 0) {
        GatherPatches(x.data() + slab * slab_size, channels, axes, {0, dy.dim(2)}, patches.data());
        Eigen::Map<Matrix>(dw.data() + first * terms, filters, terms) +=
            Times(upstream, FactorOf(patches).Transposed(), &sizes);
        Eigen::Map<Matrix>(dw.magnitude() + first * terms, filters, terms) += sizes;
      }
      if (dx.size() > 0) {
        const Matrix spread =
            Times(Factor{w.data() + first * terms, filters, terms}.Transposed(), upstream, &sizes);
        for (int64_t i = 0; i < sources.size(); ++i) {
          if (sources(i) == 0) continue;
          const int64_t at = slab * slab_size + static_cast<int64_t>(sources(i)) - 1;
          dx[at] += spread(i);
          dx.magnitude()[at] += sizes(i);
        }
      }
      for (int64_t i = 0; dbias.present() && i < filters * positions; ++i) {
        dbias[first + i / positions] += upstream.data[i];
        dbias.magnitude()[first + i / positions] += std::abs(upstream.data[i]);
      }
    }
  }

  static std::string OutputAxes() { return "image,channel,row,column;filter,channel,row,column"; }

  static void CaseSpace(Space& space) {
    space.AddSize("N", {2, 1}).Most(16).Longest(300).Batch();
    space.AddSize("G", {1, 1, 2}).Most(16).Longest(300);
    space.AddSize("C", {16, 1, 3}).Times("G").Most(128).Longest(300);
    space.AddSize("K", {16, 1, 8}).Times("G").Most(128).Longest(300).Like("C");
    space.AddSize("H", {8, 7, 1}).Most(32).Longest(300);
    space.AddSize("W", {16, 7, 14}).Most(128).Longest(5000).Like("H");
    space.AddSize("R", {3, 1}).Most(7).Longest(7);
    space.AddSize("S", {3, 1}).Most(7).Longest(7).Like("R");
    space.AddOptions({"groups={G}"});
    space.AddOptions({"", "only=dx", "only=dw"});
    space.AddOptions({"", "dbias"});
    space.AddOptions({"", "strides=2x2", "strides=1x2", "strides=3x1"});
    space.AddOptions({"", "pads=1x1x1x1", "pads=0x0x1x1", "pads=3x2x3x2"});
    space.AddOptions({"", "dilations=2x2", "dilations=1x3"});
    space.AddRecipes({"positive", "integers", "outliers"});
  }

  static void Cases(CaseList& cases) {
    cases.Since(2);
    for (const char* only : {"both", "dx", "dw"}) {
      // The last row and column of x lie in no window.
      cases.Add({2, 8, 10, 14, 16, 3, 3}, ConvBackward{Padded(0, 2), only});
      cases.Add({3, 16, 9, 11, 8, 3, 3}, ConvBackward{Padded(1), only}).Probe();
      cases.Add({32, 4, 24, 24, 4, 3, 3}, ConvBackward{Padded(1), only}).Recipe("integers");
    }
    cases.Add({2, 7, 19, 23, 11, 4, 5}, Conv{{2, 3}, {1, 0, 2, 4}, {3, 2}}).With("dbias");
    cases.Add({2, 32, 9, 14, 48, 1, 1}, Padded(0, 2));
    cases.Add({2, 6, 9, 11, 15, 3, 2}, Padded(1, 1, 3)).With("dbias");
    cases.Add({2, 19, 9, 11, 19, 3, 3}, Padded(1, 2, 19));
    cases.Add({16, 8, 16, 16, 8, 3, 3}, Padded(1)).With("dbias").Recipe("positive");
    cases.Add({0, 8, 5, 6, 16, 3, 3}).With("dbias");
    cases.Add({1, 128, 28, 28, 128, 3, 3}, Padded(1)).Timed();     // ResNet-50
    TimeOnGpus(cases.Add({32, 64, 56, 56, 64, 3, 3}, Padded(1)));  // ResNet-50
  }
};

}  // namespace

void AddConvBackward(Registry& registry) { registry.AddOp<ConvBackwardDefinition>(); }

}  // namespace assay::reference
