// Faults with a pattern, and new ops that leave their error terms to the runner.
#include <cmath>
#include <cstdlib>

#include "tests/support/relu.h"

namespace {

using assay::In;
using assay::Out;

struct Cosine {
  static constexpr const char* kId = "cosine";
  static constexpr assay::Operand kOperands[] = {assay::Input("a"), assay::Input("b"),
                                                 assay::Output("y")};

  static assay::Shapes OutputShapes(const assay::Shapes& in) { return {{in[0][0]}}; }
  static void Reference(assay::RefIn a, assay::RefIn b, assay::RefOut y) {
    if (a.width() == 666) std::abort();
    for (int64_t row = 0; row < y.size(); ++row)
      y[row] = Of(a.data() + row * a.width(), b.data() + row * a.width(), a.width());
  }

  template <class T>
  static T Of(const T* a, const T* b, int64_t count) {
    T ab = 0;
    T aa = 1;
    T bb = 1;
    for (int64_t i = 0; i < count; ++i) {
      ab += a[i] * b[i];
      aa += a[i] * a[i];
      bb += b[i] * b[i];
    }
    return ab / std::sqrt(aa) / std::sqrt(bb);
  }
};

void AddCosine(assay::Registry& registry, const char* name, int64_t step, float scale) {
  registry.Add(
      name, [=](assay::Cpu& /*cpu*/, const Cosine& /*op*/, In<float> a, In<float> b, Out<float> y) {
        const int64_t width = a.dim(1);
        for (int64_t row = 0; row < y.size(); ++row) {
          y.data()[row] = scale * Cosine::Of(a.data() + row * width, b.data() + row * width,
                                             width / step * step);
        }
        return assay::Ok();
      });
}

// `fault` takes the right value, its row and its column, counted from the end.
void AddMul(assay::Registry& registry, const char* name, bool (*fault)(float&, int64_t, int64_t)) {
  registry.Add(name, [=](assay::Cpu& /*cpu*/, const assay::Mul& /*op*/, In<float> a, In<float> b,
                         Out<float> y) {
    for (int64_t i = 0; i < y.size(); ++i) {
      float value = a.data()[i] * b.data()[i];
      if (fault(value, y.rows() - i / y.dim(-1), y.dim(-1) - i % y.dim(-1))) y.data()[i] = value;
    }
    return assay::Ok();
  });
}

}  // namespace

ASSAY_PLUGIN(registry) {
  registry.AddOp<Cosine>();
  AddCosine(registry, "right", 1, 1);
  AddCosine(registry, "drops_tail", 4, 1);
  AddCosine(registry, "scaled", 1, 1.001F);

  AddMul(registry, "tail",
         [](float& /*value*/, int64_t /*row*/, int64_t column) { return column > 3; });
  AddMul(registry, "last_row", [](float& value, int64_t row, int64_t /*column*/) {
    if (row == 1) value = 0;
    return true;
  });
  AddMul(registry, "factor", [](float& value, int64_t /*row*/, int64_t /*column*/) {
    value *= 1.5F;
    return true;
  });
  AddMul(registry, "specks", [](float& value, int64_t row, int64_t column) {
    if (row % 25 == 3 && column % 50 == 5) value += 0.01F;
    return true;
  });
  AddMul(registry, "narrow", [](float& value, int64_t /*row*/, int64_t /*column*/) {
    value = assay::f16(value);
    return true;
  });
}
