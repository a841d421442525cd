// Activations. A new one needs a formula, a sensitivity and its real shapes.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <type_traits>

#include "reference/families.h"
#include "reference/rounding.h"
#include "reference/shapes.h"

namespace assay::reference {
namespace {

double Logistic(double x) { return 1 / (1 + std::exp(-x)); }

template <class Op>
void AddActivationCases(CaseList& cases, const Op& op) {
  AddElementwiseCases(cases, op);
  cases.Add({2, 3, 5, 8}, op);
  cases.Add({256, 256}, op).Recipe("sweep");
}

void AddMobileNetLayers(CaseList& cases) {
  cases.Add({16, 12544}).Timed();
  cases.Add({672, 196}).Timed();
  TimeOnGpus(cases.Add({2048, 12544}));  // A batch of 128
}

// `Self` has Value(x), and may hide the defaults here.
template <class Self, class Op>
struct Activation : Op {
  static constexpr bool kRowRanges = true;

  // Most activations are x times a gate that is computed to a few roundings of 1.
  static double Sensitivity(double x) { return std::abs(x); }
  static void Conventions(double /*x*/, const RefOut& /*y*/, int64_t /*index*/) {}
  static void MoreCases(CaseList& cases) { AddMobileNetLayers(cases); }

  // Whether it is x times a gate, which may be rounded to the dtype first.
  static constexpr bool kGated = false;

  static double Flops(const Shapes& in) { return Self::kFlops * Count(in[0]); }

  void Reference(RefIn x, RefOut y) const {
    const auto& self = static_cast<const Self&>(*this);
    y.SetTerms(1);
    double* sensitivity = y.sensitivity();
    const int64_t end = y.row_end() * y.width();
    for (int64_t i = y.row_begin() * y.width(); i < end; ++i) {
      y[i] = self.Value(x[i]);
      sensitivity[i] = self.Sensitivity(x[i]);
      if (Self::kGated) y.staged()[i] = std::abs(y[i]);
      Self::Conventions(x[i], y, i);
    }
  }

  static void CaseSpace(Space& space) {
    AddElementwiseSpace(space);
    if constexpr (std::is_same_v<Op, Gelu>) space.AddOptions({"", "tanh_form"});
    if constexpr (std::is_same_v<Op, HardSigmoid>) space.AddOptions({"", "alpha=0.75-beta=0.125"});
  }

  static void Cases(CaseList& cases) {
    AddActivationCases(cases, Op());
    Self::MoreCases(cases);
  }

 private:
  Activation() = default;
  friend Self;
};

struct GeluDefinition : Activation<GeluDefinition, Gelu> {
  static constexpr int kFlops = 8;
  static constexpr bool kGated = true;
  // Both forms are written so that nothing cancels for negative x.
  double Value(double x) const {
    constexpr double kRoot = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    if (tanh_form) return x * Logistic(2 * kRoot * (x + 0.044715 * x * x * x));
    return x / 2 * std::erfc(-x / std::numbers::sqrt2);
  }
  static void MoreCases(CaseList& cases) {
    Gelu with_tanh;
    with_tanh.tanh_form = true;
    AddActivationCases(cases, with_tanh);
    cases.Add({524296, 4096}).OnRequest();
    cases.Add({128, 3072}).Timed();             // BERT-base
    cases.Add({128, 1024}, with_tanh).Timed();  // T5-small, version 1.1
    TimeOnGpus(cases.Add({8192, 3072}));        // BERT-base, 16 sequences of 512
  }
};

struct ReluDefinition : Activation<ReluDefinition, Relu> {
  static constexpr int kFlops = 1;
  static double Value(double x) { return x < 0 ? 0 : x; }
  static double Sensitivity(double /*x*/) { return 0; }
  static void Conventions(double x, const RefOut& y, int64_t index) {
    if (std::isnan(x)) y.AlsoAccept(index, 0);
  }
  static void MoreCases(CaseList& cases) {
    cases.Add({64, 3136}).Timed();        // ResNet-50
    cases.Add({128, 2048}).Timed();       // T5-small
    TimeOnGpus(cases.Add({8192, 3136}));  // ResNet-50, a batch of 128
  }
};

struct SigmoidDefinition : Activation<SigmoidDefinition, Sigmoid> {
  static constexpr int kFlops = 4;
  static double Value(double x) { return Logistic(x); }
  static double Sensitivity(double /*x*/) { return 1; }
};

struct SiluDefinition : Activation<SiluDefinition, Silu> {
  static constexpr int kFlops = 4;
  static constexpr bool kGated = true;
  static double Value(double x) { return x * Logistic(x); }
  static void MoreCases(CaseList& cases) {
    cases.Add({1, 11008}).Timed();  // Llama 7B
    cases.Add({16, 11008}).Timed();
    TimeOnGpus(cases.Add({2048, 14336}));  // Llama 3 8B: prefill
    TimeOnGpus(cases.Add({256, 14336}));   // and decode
  }
};

struct TanhDefinition : Activation<TanhDefinition, Tanh> {
  static constexpr int kFlops = 4;
  static double Value(double x) { return std::tanh(x); }
  static double Sensitivity(double /*x*/) { return 1; }
  static void MoreCases(CaseList& cases) {
    cases.Add({8, 768}).Timed();  // BERT-base's pooler
    cases.Add({256, 768}).Timed();
    TimeOnGpus(cases.Add({8192, 3072}));  // Gemma 2 caps its logits with it
  }
};

struct HardSwishDefinition : Activation<HardSwishDefinition, HardSwish> {
  static constexpr int kFlops = 5;
  static constexpr bool kGated = true;
  static double Value(double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }
  static void Conventions(double x, const RefOut& y, int64_t index) {
    if (std::isnan(x)) y.AlsoAccept(index, 0);
    if (x > 0x1p125) y.Ignore(index);  // x · relu6(x + 3) overflows before it is divided by 6.
  }
};

struct HardSigmoidDefinition : Activation<HardSigmoidDefinition, HardSigmoid> {
  static constexpr int kFlops = 4;
  Shapes OutputShapes(const Shapes& in) const {
    RequireFinite("alpha", alpha);
    RequireFinite("beta", beta);
    return {in[0]};
  }
  double Value(double x) const { return std::clamp(alpha * x + beta, 0.0, 1.0); }
  double Sensitivity(double /*x*/) const { return 1 + std::abs(beta); }
  static void Conventions(double x, const RefOut& y, int64_t index) {
    if (!std::isnan(x)) return;
    y.AlsoAccept(index, 0);
    y.AlsoAccept(index, 1);
  }
  static void MoreCases(CaseList& cases) {
    cases.Add({9, 192}, HardSigmoid{{}, 0.75F, 0.125F});
    const HardSigmoid mobilenet{{}, 1.0F / 6, 0.5F};
    cases.Add({1, 960}, mobilenet).Timed();
    cases.Add({128, 960}, mobilenet).Timed();
    TimeOnGpus(cases.Add({2048, 12544}, mobilenet));  // The gate of hard_swish, a batch of 128
  }
};

struct SwiGluDefinition : SwiGlu {
  static constexpr bool kRowRanges = true;

  static Shapes OutputShapes(const Shapes& in) {
    RequireShape("up", in[1], in[0]);
    return {in[0]};
  }
  static double Flops(const Shapes& in) { return 5 * Count(in[0]); }

  static void Reference(RefIn gate, RefIn up, RefOut y) {
    y.SetTerms(1);
    const double least = SmallestNormal(y.dtype());
    const int64_t end = y.row_end() * y.width();
    for (int64_t i = y.row_begin() * y.width(); i < end; ++i) {
      y[i] = SiluDefinition::Value(gate[i]) * up[i];
      y.sensitivity()[i] = std::abs(gate[i] * up[i]);
      // silu(gate) may be rounded first, perhaps to a subnormal.
      y.staged()[i] = std::max(std::abs(y[i]), least * std::abs(up[i]));
    }
  }

  // Keeps the product from overflowing.
  static void MakeInputs(InputMaker& maker) {
    if (maker.recipe() != "sweep") return;
    const InputMaker::Tensor up = maker.input(1);
    const int64_t count = up.size();
    for (int64_t i = 0; i < count; ++i) up[i] = std::clamp(up[i], -1.0, 1.0);
  }

  static void CaseSpace(Space& space) {
    AddElementwiseSpace(space);
    space.AddRecipes({"up=large", "up=nan"});
  }

  static void Cases(CaseList& cases) {
    AddActivationCases(cases, SwiGlu());
    cases.Add({9, 192}).Recipe("nan", "up");
    SiluDefinition::MoreCases(cases);
  }
};

struct SwiGluBackwardDefinition : SwiGluBackward {
  static Shapes OutputShapes(const Shapes& in) {
    RequireRows("gate", in[0]);
    RequireShape("up", in[1], in[0]);
    RequireShape("dy", in[2], in[0]);
    return {in[0], in[0]};
  }
  static double Flops(const Shapes& in) { return 11 * Count(in[0]); }

  // silu(gate) and dy · up may be rounded first, perhaps to subnormals.
  static void Reference(RefIn gate, RefIn up, RefIn dy, RefOut dgate, RefOut dup) {
    for (const RefOut& out : {dgate, dup}) out.SetTerms(1);
    const double least = SmallestNormal(gate.dtype());
    const int64_t count = gate.size();
    for (int64_t i = 0; i < count; ++i) {
      const double sigmoid = 1 / (1 + std::exp(-gate[i]));
      const double silu = gate[i] * sigmoid;
      const double upstream = dy[i] * up[i];
      dgate[i] = upstream * (sigmoid + silu * (1 - sigmoid));
      dgate.sensitivity()[i] = std::abs(upstream) * (1 + std::abs(gate[i]));
      dgate.staged()[i] = std::abs(dgate[i]) + std::abs(upstream * silu * (1 - sigmoid)) +
                          least * (1 + std::abs(up[i]));
      dup[i] = dy[i] * silu;
      dup.sensitivity()[i] = std::abs(dy[i] * gate[i]);
      dup.staged()[i] = std::max(std::abs(dup[i]), least * std::abs(dy[i]));
    }
  }

  static void CaseSpace(Space& space) {
    space.AddSize("ROWS", {4, 1}).Most(16).Longest(1 << 17).Batch();
    space.AddSize("WIDTH", {128, 768}).Most(16384).Longest(1 << 17);
    space.AddRecipes({"large", "tiny", "outliers", "nan", "up=large", "dy=nan"});
  }

  static void Cases(CaseList& cases) {
    cases.Since(2);
    AddElementwiseCases(cases, SwiGluBackward());
    cases.Add({16, 8192}).Timed();         // Llama 3.2 1B
    TimeOnGpus(cases.Add({1024, 14336}));  // Llama 3 8B
  }
};

}  // namespace

void AddActivations(Registry& registry) {
  registry.AddOp<GeluDefinition>();
  registry.AddOp<ReluDefinition>();
  registry.AddOp<SigmoidDefinition>();
  registry.AddOp<SiluDefinition>();
  registry.AddOp<TanhDefinition>();
  registry.AddOp<HardSwishDefinition>();
  registry.AddOp<HardSigmoidDefinition>();
  registry.AddOp<SwiGluDefinition>();
  registry.AddOp<SwiGluBackwardDefinition>();
}

}  // namespace assay::reference
