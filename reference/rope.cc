// Rotary position embedding.
#include <algorithm>
#include <cmath>

#include "reference/families.h"
#include "reference/shapes.h"

namespace assay::reference {
namespace {

struct RopeDefinition : ExtendedRope {
  static constexpr const char* kShape = "BxSxHxD";
  static constexpr bool kRowRanges = true;

  static Shapes InputShapes(const Shape& dims) {
    RequireRank("the shape", dims, 4, kShape);
    const Shape table = {dims[1], dims[3] / 2};
    return {dims, table, table, {dims[0], dims[1]}};
  }
  static Shapes OutputShapes(const Shapes& in) {
    const Shape& x = in[0];
    const Shape& cos = in[1];
    RequireRank("x", x, 4, "[B,S,H,D]");
    RequireOptional("positions", in[3], {x[0], x[1]});
    Require(
        cos.size() == 2 && (cos[0] == x[1] || (!in[3].empty() && cos[0] > 0)) && cos[1] > 0 &&
            cos[1] <= x[3] / 2,
        "expected cos to be [S,R/2] with R from 2 to D, found " + Text(cos) + " for x" + Text(x));
    RequireShape("sin", in[2], cos);
    return {x};
  }
  static double Flops(const Shapes& in) { return 6 * Count(in[0]) / in[0][3] * in[1][1]; }

  // Random points of the unit circle, from the tangent of half the angle.
  static void MakeInputs(InputMaker& maker) {
    const InputMaker::Tensor cos = maker.input(1);
    const InputMaker::Tensor sin = maker.input(2);
    const int64_t count = cos.size();
    for (int64_t i = 0; i < count; ++i) {
      const double t = 2 * maker.Uniform(2 * i) - 1;
      const double side = maker.Uniform(2 * i + 1) < 0.5 ? -1 : 1;
      cos[i] = side * (1 - t * t) / (1 + t * t);
      sin[i] = 2 * t / (1 + t * t);
    }
    // Positions are random, and include both ends of the tables.
    const InputMaker::Tensor positions = maker.input(3);
    for (int64_t i = 0; i < positions.size(); ++i) {
      const auto any = static_cast<int64_t>(maker.Random(2 * count + i) % cos.dim(0));
      positions[i] = static_cast<double>(i == 0 ? cos.dim(0) - 1 : (i == 1 ? 0 : any));
    }
  }

  void Reference(RefIn x, RefIn cos, RefIn sin, RefIn positions, RefOut y) const {
    y.SetTerms(2);
    double* magnitude = y.magnitude();
    double* staged = y.staged();
    const auto set = [&](int64_t index, double first, double second) {
      y[index] = first + second;
      // Frameworks round each product to the dtype.
      magnitude[index] = staged[index] = std::abs(first) + std::abs(second);
    };
    const int64_t pairs = cos.width();
    for (int64_t row = y.row_begin(); row < y.row_end(); ++row) {
      const int64_t token = row / x.dim(2);
      const int64_t angles =
          pairs * (positions.present() ? IndexAt("positions", positions, token, cos.dim(0))
                                       : token % x.dim(1));
      const int64_t first = row * x.width();
      std::copy_n(x.data() + first, x.width(), &y[first]);
      for (int64_t pair = 0; pair < pairs; ++pair) {
        const int64_t a = first + (interleaved ? 2 * pair : pair);
        const int64_t b = a + (interleaved ? 1 : pairs);
        set(a, x[a] * cos[angles + pair], -x[b] * sin[angles + pair]);
        set(b, x[a] * sin[angles + pair], x[b] * cos[angles + pair]);
      }
    }
  }

  static std::string OutputAxes() { return "batch,token,head,column"; }

  static void CaseSpace(Space& space) {
    space.AddSize("B", {2, 1}).Most(8).Batch();
    space.AddSize("S", {16, 1}).Most(512).Cheap().Batch();
    space.AddSize("H", {4, 1, 8, 32}).Most(128);
    space.AddSize("D", {64, 128, 80}).MultipleOf(2).Most(512).Longest(512);
    space.AddSize("PAIRS", {16, 8, 32}).Most(32).Longest(32);
    space.AddOptions({"", "interleaved"});
    space.AddOptions({"", "cos={S}x{PAIRS}-sin={S}x{PAIRS}"});
    space.AddOptions({"", "positions"});
    space.AddRecipes({"large", "nan"});
  }

  static void Cases(CaseList& cases) {
    for (const Rope& op : {Rope{false}, Rope{true}}) {
      for (const int64_t depth : {2, 6, 16, 34, 80, 258}) cases.Add({2, 5, 3, depth}, op);
      for (const int64_t depth : {37, 128}) {
        cases.Add({2, 5, 3, depth}, op).Reshape("cos", {5, 16}).Reshape("sin", {5, 16});
      }
      cases.Add({1, 1, 33, 64}, op);
      cases.Add({2, 5, 3, 64}, op).Recipe("nan");
      cases.Add({2, 5, 3, 64}, op).Recipe("large");
      cases.Add({2, 17, 4, 64}, op).Probe();
      cases.Add({1, 64, 32, 128}, op).Timed();  // Llama 7B, in both of its weight layouts
    }
    TimeOnGpus(cases.Add({1, 8192, 32, 128}));  // Llama 3 8B: prefill
    cases.Add({3, 7, 5, 18}).Probe();
    cases.Add({0, 5, 3, 64});
    cases.Add({1, 65537, 1, 4});
    cases.Add({65537, 1, 1, 4});

    cases.Since(2);
    const auto at_positions = [&](const Shape& dims, const Rope& op, const Shape& table) -> Case& {
      return cases.Add(dims, op).With("positions").Reshape("cos", table).Reshape("sin", table);
    };
    for (const Rope& op : {Rope{false}, Rope{true}}) {
      at_positions({5, 1, 3, 64}, op, {300, 32});
      at_positions({2, 19, 3, 80}, op, {2051, 16});
      at_positions({2, 19, 3, 8}, op, {65540, 4});
      for (const int64_t depth : {64, 128})
        at_positions({2, 5, 2, depth}, op, {65540, depth / 2}).Costly();
    }
    at_positions({64, 1, 32, 64}, Rope(), {2048, 32}).Timed();  // Llama 3.2 1B: decode
  }
};

}  // namespace

void AddRopes(Registry& registry) { registry.AddOp<RopeDefinition>(); }

}  // namespace assay::reference
