// One step of AdamW. Parameters are as small as real weights, so that the limit on p, which is a
// few of its roundings, is far below the change in it.
#include <cmath>

#include "reference/families.h"
#include "reference/inputs.h"
#include "reference/shapes.h"

namespace assay::reference {
namespace {

struct AdamWDefinition : AdamW {
  Shapes OutputShapes(const Shapes& in) const {
    RequireRows("p", in[0]);
    for (size_t i = 1; i < 4; ++i) RequireShape(kOperands[i].abi.name, in[i], in[0]);
    RequireFinite("lr", lr);
    RequireWithin("beta1", beta1, 0, 1 - 0x1p-24);
    RequireWithin("beta2", beta2, 0, 1 - 0x1p-24);
    RequireEpsilon(epsilon);
    RequireFinite("weight_decay", weight_decay);
    RequireWithin("step", static_cast<double>(step), 1);
    RequireFinite("grad_scale", grad_scale);
    return {in[0], in[0], in[0]};
  }
  static double Flops(const Shapes& in) { return 14 * Count(in[0]); }

  // Under `faint`, the root of v is near 1e-8, where the place of epsilon matters. `fresh` has no
  // moments yet, and some gradients of zero.
  static void MakeInputs(InputMaker& maker) {
    const std::string_view recipe = maker.recipe();
    const bool fresh = recipe == "fresh";
    const double size = recipe == "faint" ? 0x1p-26 : (recipe == "steep" ? 0x1p9 : 0x1p-4);
    Scale(maker.input(0), 0x1p-5);
    ChangeAndRound(maker.input(1), [&](double value) {
      return fresh && std::abs(value) < 0.25 ? 0 : size * value;
    });
    Scale(maker.input(2), fresh ? 0 : size / 2);
    Scale(maker.input(3), fresh ? 0 : size * size);
  }

  // 1 - beta^step, and its relative error if beta or the power is off by a quarter of its size.
  std::pair<double, double> Correction(double beta) const {
    const auto steps = static_cast<double>(step);
    const double power = std::pow(beta, steps);
    return {1 - power, (1 + steps * power) / 4 / (1 - power)};
  }

  // An attribute may reach a kernel as a double, so 1 - beta may be off by a rounding of beta.
  void Reference(RefIn p, RefIn grad, RefIn m, RefIn v, RefOut new_p, RefOut new_m,
                 RefOut new_v) const {
    const auto [first, first_error] = Correction(beta1);
    const auto [second, second_error] = Correction(beta2);
    const auto narrow = [](const RefOut& out) { return out.dtype().bits == 16 ? 1 : 0; };
    for (const RefOut& out : {new_p, new_m, new_v}) {
      out.SetTerms(1);
      out.SetExact();
    }
    const int64_t count = p.size();
    for (int64_t i = 0; i < count; ++i) {
      const double g = grad_scale * grad[i];
      const double mean = new_m[i] = beta1 * m[i] + (1.0 - beta1) * g;
      const double square = new_v[i] = beta2 * v[i] + (1.0 - beta2) * g * g;
      const double mean_steps = new_m.sensitivity()[i] =
          std::abs(m[i]) + std::abs(g) * (1.25 - beta1);
      const double square_steps = new_v.sensitivity()[i] = std::abs(v[i]) + g * g * (1.25 - beta2);
      const double rate = lr / first / (std::sqrt(square / second) + epsilon);
      const double update = std::abs(rate * mean);
      new_p[i] = p[i] - rate * mean - static_cast<double>(lr) * weight_decay * p[i];
      new_p.sensitivity()[i] = std::abs(p[i]) / 4 + std::abs(rate) * mean_steps +
                               update * (1 + first_error + second_error / 2 +
                                         (square > 0 ? square_steps / square / 2 : 0));
      // Each tensor of 16 bits may be updated in two steps, and then be read again.
      new_m.staged()[i] = narrow(new_m) * std::abs(m[i]);
      new_v.staged()[i] = narrow(new_v) * std::abs(v[i]);
      new_p.staged()[i] = narrow(new_p) * std::abs(p[i]) +
                          narrow(new_m) * (std::abs(rate * m[i]) + update) + narrow(new_v) * update;
    }
  }

  static void CaseSpace(Space& space) {
    space.AddSize("ROWS", {4, 1}).Most(16).Longest(1 << 17);
    space.AddSize("WIDTH", {128, 768}).Most(16384).Longest(1 << 17);
    space.AddOptions({"", "lr=0.125"});
    space.AddOptions({"", "step=2", "step=37", "step=100000"});
    space.AddOptions({"", "beta1=0.8-beta2=0.95"});
    space.AddOptions({"", "epsilon=0.001"});
    space.AddOptions({"", "weight_decay=0.5", "weight_decay=0"});
    space.AddOptions({"", "grad_scale=0.3"});
    space.AddRecipes({"faint", "fresh", "steep", "grad=nan"});
  }

  static void Cases(CaseList& cases) {
    cases.Since(2);
    for (const char* recipe : {"", "faint", "fresh", "steep"}) {
      cases.Add({3, 1031}).Recipe(recipe);
      cases.Add({4, 256}, AdamW{0.125F, 0.8F, 0.95F, 1e-8F, 0.5F, 7}).Recipe(recipe);
    }
    cases.Add({0, 64});
    cases.Add({4, 256}).Probe();
    cases.Add({19, 37}, AdamW{.step = 3}).Probe();
    cases.Add({256, 768}, AdamW{.step = 1000}).Timed();        // A third of a projection of GPT-2
    TimeOnGpus(cases.Add({4096, 2048}, AdamW{.step = 1000}));  // Half of one of Llama 3 8B
  }
};

}  // namespace

void AddAdamW(Registry& registry) { registry.AddOp<AdamWDefinition>(); }

}  // namespace assay::reference
