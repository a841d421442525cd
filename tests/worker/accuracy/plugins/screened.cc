// Kernels that are wrong in rows that a sample leaves out.
#include <algorithm>
#include <cmath>

#include "assay/plugin.h"

namespace {

using assay::In;
using assay::Out;

void FoldTripled(assay::Folding folding, const assay::RefIn& x, const assay::RefOut& y) {
  for (int64_t row = 0; row < x.rows(); ++row)
    folding.Apply(x.data() + row * x.width(), 1, y.data() + row * y.width());
  for (int64_t i = 0; i < y.size(); ++i) y[i] *= 3;
}

// Triples, and claims so much work that it is sampled.
struct Triple : assay::UnaryOp {
  static constexpr const char* kId = "triple";
  static constexpr bool kRowRanges = true;
  static double Flops(const assay::Shapes& /*in*/) { return 4e11; }
  static void Reference(assay::RefIn x, assay::RefOut y) {
    y.SetExact();
    for (int64_t i = y.row_begin() * y.width(); i < y.row_end() * y.width(); ++i) y[i] = 3 * x[i];
  }
  static void Fold(assay::Folding folding, assay::RefIn x, assay::RefOut y) {
    y.SetExact();
    FoldTripled(folding, x, y);
  }
};

// Its Fold states no error terms.
struct Unbounded : Triple {
  static constexpr const char* kId = "unbounded";
  static void Fold(assay::Folding folding, assay::RefIn x, assay::RefOut y) {
    FoldTripled(folding, x, y);
  }
};

// Every row of 1,000 has a NaN.
struct Holed : Triple {
  static constexpr const char* kId = "holed";
  static void MakeInputs(assay::InputMaker& maker) {
    const assay::InputMaker::Tensor x = maker.input(0);
    for (int64_t i = 200; i < x.size(); i += 1000) x[i] = NAN;
  }
};

using Fault = void (*)(float* row, int64_t width);

template <class Op = Triple>
void AddTriple(assay::Registry& registry, const char* name, Fault fault) {
  registry.Add(name, [=](assay::Cpu& /*cpu*/, const Op& /*op*/, In<float> x, Out<float> y) {
    for (int64_t i = 0; i < x.size(); ++i) y.data()[i] = 3 * x.data()[i];
    fault(y.data() + 1234 * x.dim(-1), x.dim(-1));
    return assay::Ok();
  });
}

assay::Status WrongRelu(assay::Cpu& /*cpu*/, const assay::Relu& /*op*/, In<float> x, Out<float> y) {
  std::transform(x.data(), x.data() + x.size(), y.data(),
                 [](float value) { return (value + std::abs(value)) / 2; });
  for (int64_t row = 0; row < 250; ++row) y.data()[row * x.dim(-1) + 7] += 1;
  return assay::Ok();
}

// The largest error is in the first rows, and the one that is most times its limit is not.
void Roughen(float* row, int64_t width) {
  const auto smaller = [](float a, float b) { return std::abs(a) < std::abs(b); };
  float* first = row - 1234 * width;
  *std::max_element(first, first + 32 * width, smaller) += 5e-4F;
  *std::min_element(row, row + width, smaller) += 4e-4F;
}

}  // namespace

ASSAY_PLUGIN(registry) {
  registry.AddOp<Triple>();
  AddTriple(registry, "right", [](float* /*row*/, int64_t /*width*/) {});
  // Far too little for a checksum to show.
  AddTriple(registry, "wrong.first", [](float* row, int64_t /*width*/) { row[0] *= 1 + 0x1p-22F; });
  AddTriple(registry, "wrong.last",
            [](float* row, int64_t width) { row[width - 1] *= 1 + 0x1p-22F; });
  AddTriple(registry, "wrong.middle", [](float* row, int64_t /*width*/) { row[500] += 0.01F; });
  AddTriple(registry, "wrong.swapped",
            [](float* row, int64_t /*width*/) { std::swap(row[500], row[501]); });
  AddTriple(registry, "wrong.zeros",
            [](float* row, int64_t width) { std::fill(row + 100, row + width - 100, 0); });
  AddTriple(registry, "narrow.rough", Roughen);
  AddTriple(registry, "narrow.wrong",
            [](float* row, int64_t /*width*/) { row[1] *= 1 + 0x1p-22F; });

  registry.AddOp<Unbounded>();
  AddTriple<Unbounded>(registry, "right", [](float* /*row*/, int64_t /*width*/) {});
  AddTriple<Unbounded>(registry, "wrong", [](float* row, int64_t /*width*/) { row[0] += 0.01F; });

  registry.AddOp<Holed>();
  AddTriple<Holed>(registry, "right", [](float* /*row*/, int64_t /*width*/) {});
  AddTriple<Holed>(registry, "wrong", [](float* row, int64_t /*width*/) { row[500] += 0.01F; });
  AddTriple<Holed>(registry, "wrong.filled", [](float* row, int64_t /*width*/) { row[200] = 1; });

  registry.Add("wrong", WrongRelu);
}
