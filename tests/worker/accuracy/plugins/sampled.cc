// Ops that claim so much work that only some rows are checked, and kernels with one bad row.
#include <cmath>
#include <functional>

#include "assay/plugin.h"
#include "assay/wanted.h"

namespace {

using assay::In;
using assay::Out;

// In the tests' 3000 rows, a width of 4 is little enough to screen every row, and 16 is too much.
double FlopsOf(const assay::Shapes& in) { return 3e12 * static_cast<double>(in[0].back()); }

// Copies, one range of rows at a time.
struct Costly : assay::UnaryOp {
  static constexpr const char* kId = "costly";
  static constexpr bool kRowRanges = true;
  static double Flops(const assay::Shapes& in) { return FlopsOf(in); }
  static void Reference(assay::RefIn x, assay::RefOut y) {
    y.SetExact();
    for (int64_t i = y.row_begin() * y.width(); i < y.row_end() * y.width(); ++i) y[i] = x[i];
  }
  // NaN is then the right answer in every row.
  static void MakeInputs(assay::InputMaker& maker) {
    const assay::InputMaker::Tensor x = maker.input(0);
    for (int64_t row = 0; maker.recipe() == "nan" && row < x.rows(); ++row)
      x[row * x.width()] = NAN;
  }
};

// Its reference states no error terms, and its first column is far larger than the others.
struct Plain : assay::UnaryOp {
  static constexpr const char* kId = "plain";
  static constexpr bool kRowRanges = true;
  static double Flops(const assay::Shapes& in) { return FlopsOf(in); }
  static float Divisor(int64_t column) { return column == 0 ? 0.003F : 3; }
  static void Reference(assay::RefIn x, assay::RefOut y) {
    for (int64_t i = y.row_begin() * y.width(); i < y.row_end() * y.width(); ++i)
      y[i] = x[i] / Divisor(i % y.width());
  }
};

// In bf16, the first column's rounding is larger than the element that this loses.
void AddThird(assay::Registry& registry, const char* name, int64_t row) {
  using assay::bf16;
  registry.Add(name, [=](assay::Cpu& /*cpu*/, const Plain& /*op*/, In<bf16> x, Out<bf16> y) {
    for (int64_t i = 0; i < x.size(); ++i) {
      const bool bad = i + 1 == (row + 1) * x.dim(-1);
      y.data()[i] = bad ? 0 : x.data()[i] / Plain::Divisor(i % x.dim(-1));
    }
    return assay::Ok();
  });
}

// Also gives each row's first element, as attention gives lse.
template <bool kReadsWanted>
struct Heads {
  static constexpr const char* kId = kReadsWanted ? "heads" : "all_heads";
  static constexpr assay::Operand kOperands[] = {assay::Input("x"), assay::Output("y"),
                                                 assay::Output("head")};
  static constexpr bool kRowRanges = true;
  static assay::Shapes OutputShapes(const assay::Shapes& in) {
    return {in[0], {in[0].begin(), in[0].end() - 1}};
  }
  static double Flops(const assay::Shapes& in) { return FlopsOf(in); }
  static void Reference(assay::RefIn x, assay::RefOut y, assay::RefOut head) {
    for (const auto& [out, step] : {std::pair(y, int64_t{1}), {head, x.width()}}) {
      out.SetExact();
      std::vector<AssayRange> ranges = {
          {out.row_begin() * out.width(), out.row_end() * out.width()}};
      if (kReadsWanted) ranges = assay::Wanted(out).ranges();
      for (const AssayRange range : ranges) {
        for (int64_t i = range.begin; i < range.end; ++i) out[i] = x[i * step];
      }
    }
  }
};

// From the right value and what the buffer holds.
using Fault = float (*)(float, float);

float Negated(float right, float /*old*/) { return -right; }
float Unwritten(float /*right*/, float old) { return old; }

// Spoils the last element of one row.
void AddCopy(assay::Registry& registry, const char* name, int64_t row, Fault fault) {
  // So that runs that differ are no reason to fail.
  assay::Traits traits;
  traits.deterministic = false;
  const auto copy = [=](assay::Cpu& /*cpu*/, const Costly& /*op*/, In<float> x, Out<float> y) {
    for (int64_t i = 0; i < x.size(); ++i) {
      const bool bad = i + 1 == (row + 1) * x.dim(-1);
      y.data()[i] = bad ? fault(x.data()[i], y.data()[i]) : x.data()[i];
    }
    return assay::Ok();
  };
  registry.Add(name, copy, traits);
}

template <class Op>
void AddHeads(assay::Registry& registry, const char* name, int64_t row, Fault fault) {
  registry.Add(
      name, [=](assay::Cpu& /*cpu*/, const Op& /*op*/, In<float> x, Out<float> y, Out<float> head) {
        std::copy_n(x.data(), x.size(), y.data());
        for (int64_t i = 0; i < head.size(); ++i) {
          const float right = x.data()[i * x.dim(-1)];
          head.data()[i] = i == row ? fault(right, head.data()[i]) : right;
        }
        return assay::Ok();
      });
}

}  // namespace

// The tests' shape has 3000 rows, of which 1234 is in no sample.
ASSAY_PLUGIN(registry) {
  registry.AddOp<Costly>();
  AddCopy(registry, "right", -1, Negated);
  AddCopy(registry, "unseen", 1234, Negated);
  AddCopy(registry, "odd.unwritten", 1234, Unwritten);
  AddCopy(registry, "odd.nan", 1234, [](float, float) { return NAN; });
  AddCopy(registry, "odd.infinite", 1234, [](float, float) { return -INFINITY; });
  // It swallows the first run's NaN, and keeps the second's huge number.
  AddCopy(registry, "odd.maximum", 1234,
          [](float right, float old) { return std::fmax(right, old); });
  AddCopy(registry, "edge.first", 0, Negated);
  AddCopy(registry, "edge.last", 2999, Negated);
  AddCopy(registry, "edge.batch_end", 1499, Negated);
  AddCopy(registry, "edge.batch_start", 1500, Negated);

  registry.AddOp<Plain>();
  AddThird(registry, "right", -1);
  AddThird(registry, "unseen", 1234);

  registry.AddOp<Heads<true>>();
  AddHeads<Heads<true>>(registry, "right", -1, Negated);
  AddHeads<Heads<true>>(registry, "unseen", 1234, Negated);
  AddHeads<Heads<true>>(registry, "odd.unwritten", 1234, Unwritten);
  AddHeads<Heads<true>>(registry, "edge.batch_start", 1500, Negated);
  registry.AddOp<Heads<false>>();
  AddHeads<Heads<false>>(registry, "right", -1, Negated);
}
