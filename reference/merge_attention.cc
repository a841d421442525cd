// Joining attention over several parts of the keys.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "reference/families.h"
#include "reference/inputs.h"
#include "reference/rows.h"
#include "reference/shapes.h"

namespace assay::reference {
namespace {

struct MergeAttentionDefinition : MergeAttention {
  static constexpr const char* kShape = "PARTSxTxHxD";

  static Shapes InputShapes(const Shape& dims) {
    RequireRank("the shape", dims, 4, kShape);
    return {dims, {dims[0], dims[1], dims[2]}};
  }
  static Shapes OutputShapes(const Shapes& in) {
    const Shape& y = in[0];
    RequireRank("y_parts", y, 4, "[PARTS,T,H,D]");
    RequireRows("y_parts", y);
    RequireWithin("PARTS", static_cast<double>(y[0]), 1);
    RequireShape("lse_parts", in[1], {y[0], y[1], y[2]});
    return {{y[1], y[2], y[3]}, {y[1], y[2]}};
  }
  static double Flops(const Shapes& in) { return 2 * Count(in[0]); }

  // Under `empty`, rows lack by turns their first part, all parts, their last, and random ones.
  void MakeInputs(InputMaker& maker) const {
    const Tensor y = maker.input(0);
    const Tensor lse = maker.input(1);
    const std::string_view recipe = maker.recipe();
    const double spread = recipe == "far_apart" ? 200 : 2;
    Change(lse, [&](double value) { return spread * value + (recipe == "sunken" ? -300 : 4); });
    if (recipe != "empty") return;
    Draws draws(maker);
    const int64_t rows = lse.size() / lse.dim(0);
    for (int64_t i = 0; i < lse.size(); ++i) {
      const bool by_turn[] = {i < rows, true, i >= lse.size() - rows, draws.Chance(0.5)};
      if (!by_turn[i % rows % 4]) continue;
      lse[i] = plus_inf_empty ? kInfinity : -kInfinity;
      std::fill_n(&y[i * y.width()], y.width(), 0);
    }
  }

  void Reference(RefIn y_parts, RefIn lse_parts, RefOut y, RefOut lse) const {
    const int64_t parts = y_parts.dim(0);
    const int64_t rows = y.rows();
    const double unit = base2_lse ? std::numbers::log2e : 1;
    for (const RefOut& out : {y, lse}) {
      out.SetTerms(parts);
      out.SetExact();
    }
    Eigen::ArrayXd logs(parts);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t part = 0; part < parts; ++part) {
        const double given = lse_parts[part * rows + row];
        logs[part] = plus_inf_empty && given == kInfinity ? -kInfinity : given / unit;
      }
      const double max = logs.maxCoeff<Eigen::PropagateNaN>();
      if (max == -kInfinity) {
        if (lse.present()) lse[row] = -kInfinity;
        if (lse.present() && plus_inf_empty) lse.AlsoAccept(row, kInfinity);
        continue;
      }
      const double total = max + std::log((logs - max).exp().sum());
      OutputRow out(y, row);
      for (int64_t part = 0; part < parts; ++part) {
        if (logs[part] == -kInfinity) continue;
        const auto term = std::exp(logs[part] - total) * Row(y_parts, part * rows + row);
        out.value += term;
        out.magnitude += term.abs();
        out.sensitivity +=
            term.abs() * (1 + (std::abs(logs[part]) + std::abs(total)) / 4) + kClampedExp;
      }
      out.magnitude += out.value.abs();
      if (!lse.present()) continue;
      lse[row] = unit * total;
      lse.magnitude()[row] = unit;
      lse.sensitivity()[row] = unit * (std::abs(max) + total - max);
    }
  }

  static std::string OutputAxes() { return "token,head,column"; }

  static void CaseSpace(Space& space) {
    space.AddSize("PARTS", {2, 3, 8}).Most(64).Longest(1100);
    space.AddSize("T", {16, 1}).Most(512).Longest(1 << 17).Batch();
    space.AddSize("H", {4, 1, 8}).Most(128).Longest(300);
    space.AddSize("D", {64, 128, 80}).Most(512).Longest(576);
    space.AddModes({"PARTS=2"});
    space.AddOptions({"", "lse"});
    space.AddOptions({"", "base2_lse"});
    space.AddOptions({"", "plus_inf_empty"});
    space.AddRecipes({"empty", "far_apart", "sunken", "large"});
  }

  static void Cases(CaseList& cases) {
    cases.Since(2);
    for (const int64_t parts : {2, 5}) {
      for (const char* recipe : {"", "empty", "far_apart", "sunken"})
        cases.Add({parts, 9, 3, 64}).With("lse").Recipe(recipe);
    }
    cases.Add({2, 9, 3, 64}, MergeAttention{.plus_inf_empty = true}).Recipe("empty");
    cases.Add({2, 9, 3, 64}, MergeAttention{.base2_lse = true}).With("lse");
    for (const int64_t parts : {33, 65, 259})
      cases.Add({parts, 16, 2, 64}).Recipe("far_apart").Costly();
    cases.Add({2, 0, 3, 64});
    cases.Add({2, 16, 4, 128}).Probe();
    cases.Add({3, 7, 5, 40}).With("lse").Probe();
    cases.Add({2, 64, 32, 64}).With("lse").Timed();         // Llama 3.2 1B: a prefix and a suffix
    TimeOnGpus(cases.Add({2, 2048, 32, 128}).With("lse"));  // Llama 3 8B
  }
};

}  // namespace

void AddMergeAttention(Registry& registry) { registry.AddOp<MergeAttentionDefinition>(); }

}  // namespace assay::reference
