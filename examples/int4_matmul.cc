// A new op with its own shapes, error terms and cases, and a kernel that repacks its weights.
#include <assay/plugin.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace {

using assay::bf16;
using assay::i4;
using assay::In;
using assay::Out;
using assay::Shapes;

// y[M,N] = x[M,K] · (weights[N,K] · scales[N,K/group])ᵀ.
struct Int4MatMul {
  static constexpr const char* kId = "int4_matmul";
  static constexpr const char* kShape = "MxNxK";
  static constexpr assay::Operand kOperands[] = {
      assay::Input("x"), assay::Input("weights").Constant(),
      assay::Input("scales").Constant().Positive(), assay::Output("y")};
  int64_t group = 32;
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("group", group);
  }

  Shapes InputShapes(const assay::Shape& dims) const {
    assay::Require(dims.size() == 3 && group > 0 && dims[2] % group == 0,
                   "expected MxNxK, with K a multiple of the group");
    return {{dims[0], dims[2]}, {dims[1], dims[2]}, {dims[1], dims[2] / group}};
  }
  Shapes OutputShapes(const Shapes& in) const {
    assay::Require(
        in[0].size() == 2 && in[1].size() == 2 && in == InputShapes({in[0][0], in[1][0], in[0][1]}),
        "expected x[M,K], weights[N,K] and scales[N,K/group]");
    return {{in[0][0], in[1][0]}};
  }
  static double Flops(const Shapes& in) { return 2.0 * in[0][0] * in[0][1] * in[1][0]; }

  void Reference(assay::RefIn x, assay::RefIn weights, assay::RefIn scales, assay::RefOut y) const {
    const int64_t depth = x.width();
    y.SetTerms(depth);
    std::vector<double> column(depth);
    for (int64_t n = 0; n < y.width(); ++n) {
      for (int64_t k = 0; k < depth; ++k) {
        column[k] = weights[n * depth + k] * scales[(n * depth + k) / group];
      }
      for (int64_t m = 0; m < y.rows(); ++m) {
        double sum = 0;
        double magnitude = 0;
        for (int64_t k = 0; k < depth; ++k) {
          sum += x[m * depth + k] * column[k];
          magnitude += std::abs(x[m * depth + k] * column[k]);
        }
        y[m * y.width() + n] = sum;
        y.magnitude()[m * y.width() + n] = magnitude;
      }
    }
  }

  static void Cases(assay::CaseList& cases) {
    assay::AddDimensionCases(cases, Int4MatMul(), 3);
    cases.Add({5, 19, 384}, Int4MatMul{128});
    cases.Add({1, 512, 4096}, Int4MatMul{128}).Timed();
  }
};

// Interleaves pairs of columns, so that one byte and one x serve two outputs.
class Packed {
 public:
  assay::Status Prepare(assay::Planner& planner, assay::Cpu& /*cpu*/, const Int4MatMul& /*op*/,
                        In<bf16> /*x*/, In<i4> weights, In<bf16> /*scales*/, Out<bf16> /*y*/) {
    const int64_t depth = weights.dim(1);
    pairs_ = planner.Persistent<uint8_t>((weights.dim(0) + 1) / 2 * depth);
    for (int64_t i = 0; i < weights.size(); ++i) {
      const int64_t column = i / depth;
      const int code = assay::Unpack(weights.data(), i) + 8;
      pairs_[column / 2 * depth + i % depth] |= code << (column % 2 * 4);
    }
    return assay::Ok();
  }

  assay::Status Run(assay::Cpu& cpu, const Int4MatMul& op, In<bf16> x, In<i4> /*weights*/,
                    In<bf16> scales, Out<bf16> y) const {
    const int64_t depth = x.dim(1);
    const int64_t columns = y.dim(1);
    cpu.ParallelFor((columns + 1) / 2, [&](int64_t pair) {
      const int64_t left = 2 * pair;
      const int64_t right = std::min(left + 1, columns - 1);
      for (int64_t row = 0; row < y.dim(0); ++row) {
        float totals[2] = {};
        for (int64_t g = 0; g < scales.dim(1); ++g) {
          float sums[2] = {};
          for (int64_t k = g * op.group; k < (g + 1) * op.group; ++k) {
            const float value = x.data()[row * depth + k];
            sums[0] += value * static_cast<float>(pairs_[pair * depth + k] % 16 - 8);
            sums[1] += value * static_cast<float>((pairs_[pair * depth + k] >> 4) - 8);
          }
          totals[0] += sums[0] * scales.data()[left * scales.dim(1) + g];
          totals[1] += sums[1] * scales.data()[right * scales.dim(1) + g];
        }
        for (int64_t n = left; n <= right; ++n) y.data()[row * columns + n] = totals[n - left];
      }
    });
    return assay::Ok();
  }

 private:
  uint8_t* pairs_ = nullptr;
};

}  // namespace

ASSAY_PLUGIN(registry) {
  registry.AddOp<Int4MatMul>();
  registry.Add<Packed>("acme.packed");
}
