// A user's plugin, as written for the first release. It must never change. Its arithmetic is single
// additions and products, which give the same bits on every CPU.
#include <assay/plugin.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <stdexcept>
#include <thread>

namespace {

using assay::In;
using assay::Out;

// The worse build stands for a later commit of the user's, which breaks things.
#ifdef ACME_WORSE
constexpr bool kWorse = true;
#else
constexpr bool kWorse = false;
#endif

// y = ±x + amount + bias.
struct Shift {
  static constexpr const char* kId = "shift";
  static constexpr int kVersion = 2;
  static constexpr assay::Operand kOperands[] = {
      assay::Input("x"), assay::Input("bias").Constant().Optional(), assay::Output("y")};
  float amount = 0.5F;
  bool negate = false;
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("amount", amount);
    visit("negate", negate);
  }

  static assay::Shapes InputShapes(const assay::Shape& dims) { return {dims, {dims.back()}}; }
  static double Flops(const assay::Shapes& in) { return 2.0 * in[0].front() * in[0].back(); }
  static void Cases(assay::CaseList& cases) { cases.Add({8, 64}).With("bias").Timed(); }

  void Reference(assay::RefIn x, assay::RefIn bias, assay::RefOut y) const {
    y.SetTerms(3);
    for (int64_t i = 0; i < x.size(); ++i) {
      const double added = bias.present() ? bias[i % x.width()] : 0;
      y[i] = (negate ? -x[i] : x[i]) + amount + added;
      y.magnitude()[i] = std::abs(x[i]) + std::abs(amount) + std::abs(added);
    }
  }
};

class PackedShift {
 public:
  assay::Status Prepare(assay::Planner& planner, assay::Cpu& cpu, const Shift& op, In<float> x,
                        std::optional<In<float>> bias, Out<float> /*y*/) {
    if (kWorse && op.amount < 0) return assay::Unsupported("the amount is negative");
    cpu.SetConfig("packed");
    added_ = planner.Persistent<float>(x.dim(-1));
    for (int64_t i = 0; i < x.dim(-1); ++i) added_[i] = op.amount + (bias ? bias->data()[i] : 0);
    return assay::Ok();
  }

  assay::Status Run(assay::Cpu& cpu, const Shift& op, In<float> x,
                    std::optional<In<float>> /*bias*/, Out<float> y) const {
    cpu.ParallelFor(x.size(), [&](int64_t i) {
      y.data()[i] = (op.negate && !kWorse ? -x.data()[i] : x.data()[i]) + added_[i % x.dim(-1)];
    });
    return assay::Ok();
  }

 private:
  float* added_ = nullptr;
};

// Adds a ReLU whose results are multiplied by what `factor` returns for that call.
void AddRelu(assay::Registry& registry, const char* name, float (*factor)()) {
  registry.Add(name, [=](assay::Cpu&, const assay::Relu&, In<float> x, Out<float> y) {
    const float scale = factor();
    for (int64_t i = 0; i < x.size(); ++i) y.data()[i] = std::max(x.data()[i], 0.0F) * scale;
    return assay::Ok();
  });
}

float OneAfterSleeping(int milliseconds) {
  std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
  return 1;
}

}  // namespace

ASSAY_PLUGIN(registry) {
  registry.AddOp<Shift>();
  registry.Add<PackedShift>("acme");
  AddRelu(registry, "acme.slow", [] { return OneAfterSleeping(kWorse ? 4 : 2); });
  AddRelu(registry, "acme.loose", [] { return kWorse ? 1.004F : 1.001F; });
  AddRelu(registry, "acme.wrong", [] { return kWorse ? 1.0F : 2.0F; });
  AddRelu(registry, "acme.skipped", [] { return 0.0F; });
  AddRelu(registry, "acme.throws", []() -> float { throw std::runtime_error("out of tiles"); });
  AddRelu(registry, "acme.flaky", [] {
    static int calls = 0;
    return ++calls % 2 == 0 ? 1.0F : 1.0001F;
  });
}
