// The cross-entropy loss and its gradient.
#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "reference/exp.h"
#include "reference/families.h"
#include "reference/inputs.h"
#include "reference/rows.h"
#include "reference/shapes.h"

namespace assay::reference {
namespace {

constexpr double kFewestLanes = 8;  // Of a vectorised sum. Each lane's roundings add up.

// What the loss and the gradient of one row both need.
struct LossRow {
  LossRow(const CrossEntropy& op, const RefIn& logits, const RefIn& weights, int64_t row,
          int64_t target)
      : x(Row(logits, row)),
        spread(Eigen::ArrayXd::Constant(x.size(),
                                        op.label_smoothing / static_cast<double>(x.size()))) {
    if (op.softcap != 0) x = op.softcap * (x / op.softcap).tanh();
    max = x.maxCoeff<Eigen::PropagateNaN>();
    p = (x - max).unaryExpr([](double value) { return PortableExp(value); });
    const double sum = p.sum();
    p /= sum;
    lse = max + std::log(sum);
    if (weights.present()) spread *= Row(weights);
    on_target = (1.0 - op.label_smoothing) * (weights.present() ? weights[target] : 1);
    // A tanh that is made from an exponential is off by a rounding of 1.
    lse_steps = std::abs(max) + std::log(sum) + op.softcap / 4;
  }

  Eigen::ArrayXd x;       // The capped logits.
  Eigen::ArrayXd spread;  // What smoothing adds to each class's weight.
  Eigen::ArrayXd p;
  double max;
  double lse;
  double on_target;
  double lse_steps;
};

template <class Op>
struct LossFamily : Op {
  static constexpr const char* kShape = "ROWSxV";

  Shape LossShape(const Shape& logits) const {
    RequireRank("logits", logits, 2, "[ROWS,V]");
    return {this->reduction == "none" ? logits[0] : 1};
  }
  void RequireLoss(const Shape& logits, const Shape& targets, const Shape& weights) const {
    RequireOneOf("reduction", this->reduction, {"none", "mean", "sum"});
    RequireWithin("label_smoothing", this->label_smoothing, 0, 1);
    RequireWithin("z_loss", this->z_loss, 0);
    RequireWithin("softcap", this->softcap, 0);
    LossShape(logits);
    RequireRows("logits", logits);
    RequireShape("targets", targets, {logits[0]});
    RequireOptional("class_weights", weights, {logits[1]});
    Require(weights.empty() || this->z_loss == 0 || this->reduction != "mean",
            "expected no z_loss in a mean with class_weights, as libraries divide it by different "
            "things");
  }

  // The class of a row, or -1 if it is ignored.
  int64_t TargetOf(const RefIn& targets, int64_t row, int64_t classes) const {
    return targets[row] == static_cast<double>(this->ignore_index)
               ? -1
               : IndexAt("targets", targets, row, classes);
  }
  double Divisor(const RefIn& targets, const RefIn& weights, int64_t classes) const {
    double sum = 0;
    for (int64_t row = 0; row < targets.size(); ++row) {
      const int64_t target = TargetOf(targets, row, classes);
      if (target >= 0) sum += weights.present() ? weights[target] : 1;
    }
    return this->reduction == "mean" ? sum : 1;
  }

  // Targets include the last class, the first, and the likeliest. One row in five is ignored. The
  // first row is neither ignored nor right, so that there is always a loss to check.
  void MakeTargets(const InputMaker& maker) const {
    const Tensor logits = maker.input(0);
    const Tensor targets = maker.input(1);
    const std::string_view recipe = maker.recipe();
    const int64_t classes = logits.width();
    const bool finite = this->label_smoothing != 0 || this->softcap != 0;
    ChangeAndRound(logits, [&](double value) {
      if (recipe == "sunken") return value - (this->softcap != 0 ? this->softcap : 120);
      return finite && value == -kInfinity ? -30 : value;
    });
    Draws draws(maker);
    for (int64_t row = 0; row < targets.size(); ++row) {
      const std::span x(&logits[row * classes], classes);
      const int64_t likeliest = std::ranges::max_element(x) - x.begin();
      const int64_t by_turn[] = {classes - 1, 0, likeliest, draws.Below(classes),
                                 draws.Below(classes)};
      int64_t target = by_turn[row % 5];
      if (row == 0 && (target == likeliest || target == this->ignore_index))
        target = std::max<int64_t>(target - 1, 0);
      // A masked target has no finite loss, and one far beyond the cap has no gradient.
      if (std::isinf(x[target]) || (this->softcap != 0 && std::abs(x[target]) > 2 * this->softcap))
        x[target] = -1;
      const bool ignored = recipe == "all_ignored" ||
                           (row > 0 && draws.Chance(recipe == "mostly_ignored" ? 0.9 : 0.2));
      targets[row] = static_cast<double>(ignored ? this->ignore_index : target);
    }
  }

  static void CaseSpace(Space& space) {
    space.AddSize("ROWS", {8, 1, 16}).Most(512).Longest(1 << 17).Batch();
    space.AddSize("V", {128, 1000, 4096})
        .Least(2)
        .Most(32768)
        .Longest(1 << 18)
        .WhenLong("mostly_masked");
    space.AddOptions({"", "reduction=mean", "reduction=sum"});
    space.AddOptions({"", "ignore_index=0", "ignore_index=-1"});
    space.AddOptions({"", "label_smoothing=0.1"});
    space.AddOptions({"", "z_loss=0.01"});
    space.AddOptions({"", "softcap=3", "softcap=30"});
    space.AddOptions({"", "class_weights"});
    space.AddRecipes(
        {"large", "sunken", "dominant", "rising", "masked", "mostly_ignored", "all_ignored"});
  }

  static void Cases(CaseList& cases) {
    cases.Since(2);
    const CrossEntropy mean{"mean"};
    for (const CrossEntropy& op : {CrossEntropy(), mean}) {
      for (const char* recipe : {"", "large", "masked", "all_ignored"})
        cases.Add({13, 1031}, op).Recipe(recipe);
      cases.Add({0, 128}, op);
      cases.Add({5, 66001}, op).Recipe("mostly_masked");
    }
    // An online softmax must survive a first tile with nothing but -inf.
    cases.Add({3, 73739}).Recipe("masked");
    cases.Add({13, 37}, CrossEntropy{"mean", -100, 0.1F}).With("class_weights");
    cases.Add({13, 320}, CrossEntropy{"sum", 0, 0.1F, 0.01F, 3});
    cases.Add({16, 256}).Probe();
    cases.Add({19, 37}, mean).Probe();
    cases.Add({4, 50257}, mean).Timed();         // GPT-2
    cases.Add({128, 1000}, mean).Timed();        // ImageNet
    TimeOnGpus(cases.Add({256, 128256}, mean));  // Llama 3
  }
};

struct CrossEntropyDefinition : LossFamily<CrossEntropy> {
  Shapes InputShapes(const Shape& dims) const {
    LossShape(dims);
    return {dims, {dims[0]}, {dims[1]}};
  }
  Shapes OutputShapes(const Shapes& in) const {
    RequireLoss(in[0], in[1], in[2]);
    return {LossShape(in[0]), in[1]};
  }
  static double Flops(const Shapes& in) { return 4 * Count(in[0]); }

  void MakeInputs(InputMaker& maker) const { MakeTargets(maker); }

  void Reference(RefIn logits, RefIn targets, RefIn class_weights, RefOut loss, RefOut lse) const {
    const int64_t classes = logits.width();
    const int64_t rows = reduction == "none" ? 1 : logits.rows();
    const int64_t terms = std::max(classes, rows);
    const auto share = [&](int64_t count) {
      return std::sqrt(static_cast<double>(count) / static_cast<double>(terms));
    };
    loss.SetTerms(terms);
    loss.SetExact();
    lse.SetTerms(classes);
    lse.SetExact();
    const double divisor = Divisor(targets, class_weights, classes);
    if (divisor == 0) loss.AlsoAccept(0, kNan);
    for (int64_t row = 0; row < logits.rows(); ++row) {
      const int64_t target = TargetOf(targets, row, classes);
      const LossRow of(*this, logits, class_weights, row, std::max<int64_t>(target, 0));
      if (lse.present()) {
        lse[row] = of.lse;
        lse.magnitude()[row] = 1;
        lse.sensitivity()[row] = of.lse_steps;
        if (target < 0) lse.AlsoAccept(row, 0);
      }
      if (target < 0) continue;
      const double spread = of.spread.sum();
      const double smoothed = label_smoothing != 0 ? (of.spread * of.x).sum() : 0;
      const double smoothed_size = label_smoothing != 0 ? (of.spread * of.x.abs()).sum() : 0;
      const double value = (of.on_target * (of.lse - of.x[target]) + spread * of.lse - smoothed +
                            z_loss * of.lse * of.lse) /
                           divisor;
      const double slope = of.on_target + spread + 2 * z_loss * std::abs(of.lse);
      const int64_t i = reduction == "none" ? row : 0;
      loss[i] += value;
      loss.magnitude()[i] +=
          share(classes) * (slope + smoothed_size + spread * std::abs(of.lse)) / divisor +
          2 * share(rows) * std::abs(value);
      loss.sensitivity()[i] +=
          (slope * of.lse_steps + of.on_target * std::abs(of.x[target]) + smoothed_size) / divisor;
      // Each row's loss may be stored in the loss's type before the sum.
      if (reduction != "none" && loss.dtype().bits == 16) loss.staged()[i] += std::abs(value);
    }
  }

  static void CaseSpace(Space& space) {
    LossFamily::CaseSpace(space);
    space.AddOptions({"", "lse"});
  }
};

struct CrossEntropyBackwardDefinition : LossFamily<CrossEntropyBackward> {
  Shapes InputShapes(const Shape& dims) const {
    const Shape loss = LossShape(dims);
    return {dims, {dims[0]}, {dims[0]}, loss, {dims[1]}};
  }
  Shapes OutputShapes(const Shapes& in) const {
    RequireLoss(in[0], in[1], in[4]);
    RequireShape("lse", in[2], in[1]);
    RequireShape("dloss", in[3], LossShape(in[0]));
    return {in[0]};
  }
  static double Flops(const Shapes& in) { return 4 * Count(in[0]); }

  // A mean's gradient is scaled up as f16 training does, so that it does not vanish.
  void MakeInputs(InputMaker& maker) const {
    MakeTargets(maker);
    const Tensor logits = maker.input(0);
    std::vector<double> capped(logits.width());
    for (int64_t row = 0; row < logits.rows(); ++row) {
      for (int64_t i = 0; i < std::ssize(capped); ++i)
        capped[i] = PortableCap(logits[row * std::ssize(capped) + i], softcap);
      maker.input(2)[row] = PortableSoftmax(capped);
    }
    if (reduction == "mean") Scale(maker.input(3), 16);
  }

  void Reference(RefIn logits, RefIn targets, RefIn /*lse*/, RefIn dloss, RefIn class_weights,
                 RefOut dlogits) const {
    const int64_t classes = logits.width();
    const bool divides = reduction == "mean" && class_weights.present();
    dlogits.SetTerms(std::max(classes, divides ? logits.rows() : 0));
    dlogits.SetExact();
    const double divisor = Divisor(targets, class_weights, classes);
    for (int64_t row = 0; row < logits.rows(); ++row) {
      const int64_t target = TargetOf(targets, row, classes);
      if (target < 0) continue;
      const LossRow of(*this, logits, class_weights, row, target);
      const double upstream = dloss[reduction == "none" ? row : 0];
      const double factor = upstream / divisor;
      const double weight = of.on_target + of.spread.sum();
      const double slope = std::abs(factor) * (weight + 2 * z_loss * (std::abs(of.lse) + 1));
      OutputRow out(dlogits, row);
      out.value = factor * ((weight + 2 * z_loss * of.lse) * of.p - of.spread);
      out.value[target] -= factor * of.on_target;
      out.magnitude = slope * of.p + (divides ? 1 : 0) * out.value.abs();
      out.sensitivity = (of.p > 0).select(slope * of.p * (1 + (of.x.abs() + of.lse_steps) / 2), 0) +
                        std::abs(factor) * of.spread + kClampedExp;
      out.sensitivity[target] += std::abs(factor) * of.on_target;
      // Autograd adds the classes' equal shares up again, and they all round the same way.
      if (label_smoothing != 0 && !class_weights.present())
        out.sensitivity += slope * of.p * (static_cast<double>(classes) / kFewestLanes);
      if (softcap != 0) {
        const auto flattening = 1 - (of.x / softcap).square();
        out.sensitivity = out.sensitivity * flattening + out.value.abs();
        out.value *= flattening;
      }
      // A fused kernel stores the gradient in the forward pass, and scales it later.
      out.staged = out.value.abs().max(std::abs(upstream) * SmallestNormal(dlogits.dtype()));
    }
  }
};

}  // namespace

void AddCrossEntropy(Registry& registry) {
  registry.AddOp<CrossEntropyDefinition>();
  registry.AddOp<CrossEntropyBackwardDefinition>();
}

}  // namespace assay::reference
