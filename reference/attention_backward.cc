// The gradients of attention.
//
// With P for the softmax's weights, dP = dy·vᵀ and δ = Σ P·dP for each query, the scores' gradient
// is dS = P·(dP - δ). Then dq = scale · dS·k, dk = scale · dSᵀ·q and dv = Pᵀ·dy. A kernel may round
// P and dS to the dtype, take δ from the rounded y, and round each head's share of dk and dv.
#include <algorithm>
#include <cmath>
#include <vector>

#include "reference/attention_cases.h"
#include "reference/attention_parts.h"
#include "reference/exp.h"
#include "reference/families.h"
#include "reference/matrix.h"

namespace assay::reference {
namespace {

// A gradient of one head, with its error terms. `squares` sums those of the staged values.
struct HeadGradient {
  HeadGradient(int64_t rows, int64_t width)
      : value(Matrix::Zero(rows, width)), magnitude(value), sensitivity(value), squares(value) {}

  // Adds it to the rows `of` an output, whose typical staged sizes are still squares.
  void AddTo(const RefOut& out, const HeadRows& of, int64_t first = 0) const {
    for (int64_t i = 0; i < value.rows(); ++i) {
      const int64_t row = of.first + (first + i) * of.step;
      Rows(out, out.data()).row(row) += value.row(i);
      Rows(out, out.magnitude()).row(row) += magnitude.row(i);
      Rows(out, out.sensitivity()).row(row) += sensitivity.row(i);
      Rows(out, out.typical_staged()).row(row) += squares.row(i) + 2 * value.row(i).square();
    }
  }

  Matrix value;
  Matrix magnitude;
  Matrix sensitivity;
  Matrix squares;
};

Matrix HeadMatrix(const RefIn& in, const HeadRows& of, int64_t first, int64_t count) {
  return Rows(in)(Eigen::seqN(of.first + first * of.step, count, of.step), Eigen::indexing::all);
}

struct AttentionBackwardDefinition : DenseHeads<AttentionBackward> {
  Shapes InputShapes(const Shape& dims) const {
    Shapes in = FactorShapes(dims);
    const Shapes results = ResultShapes(in);
    in.insert(in.end(), {results[0], results[1], results[0]});
    return in;
  }
  Shapes OutputShapes(const Shapes& in) const {
    const Shapes results = ResultShapes(in);
    RequireShape("y", in[3], results[0]);
    RequireShape("lse", in[4], results[1]);
    RequireShape("dy", in[5], results[0]);
    return {in[0], in[1], in[2]};
  }
  double Flops(const Shapes& in) const { return 2.5 * ForwardFlops(in); }

  // Calls `visit(head, queries, keys)` for each head of each batch.
  template <class Visit>
  void ForEachHead(const Shape& q, const Shape& k, const Visit& visit) const {
    const int64_t heads = Stored(q)[1];
    const int64_t group = heads / Stored(k)[1];
    for (int64_t head = 0; head < q[0] * heads; ++head)
      visit(head, Head(q, head / heads, head % heads), Head(k, head / heads, head % heads / group));
  }

  // The forward pass, in an order of its own, since inputs must have the same bits everywhere.
  void MakeInputs(InputMaker& maker) const {
    const Tensor q = maker.input(0);
    const Tensor k = maker.input(1);
    const Tensor v = maker.input(2);
    const Tensor y = maker.input(3);
    ShapeScores(maker, scale);
    for (const Tensor& factor : {q, k, v}) reference::Scale(factor, 1);
    const int64_t depth = q.width();
    const int64_t width = v.width();
    ForEachHead(
        q.shape(), k.shape(), [&](int64_t head, const HeadRows& queries, const HeadRows& keys) {
          const Eigen::ArrayXXd columns = Eigen::Map<const Matrix>(k.data(), k.rows(), depth)(
              Eigen::seqN(keys.first, keys.count, keys.step), Eigen::indexing::all);
          Eigen::ArrayXd scores;
          for (int64_t i = 0; i < queries.count; ++i) {
            const int64_t row = queries.first + i * queries.step;
            const auto [begin, end] = Seen(i, queries.count, keys.count);
            scores.setZero(end - begin);
            for (int64_t d = 0; d < depth; ++d) {
              const double* column = &columns(0, d) + begin;
              for (int64_t j = 0; j < end - begin; ++j) scores[j] += q[row * depth + d] * column[j];
            }
            for (double& score : scores)
              score = PortableCap(score * ExactScale(scale, depth), softcap);
            maker.input(4)[head * queries.count + i] =
                PortableSoftmax({scores.data(), static_cast<size_t>(scores.size())}) *
                (base2_lse ? std::numbers::log2e : 1);
            double* result = &y[row * width];
            std::fill_n(result, width, 0);
            for (int64_t j = begin; j < end; ++j) {
              const double* value = &v[(keys.first + j * keys.step) * width];
              for (int64_t e = 0; e < width; ++e) result[e] += scores[j - begin] * value[e];
            }
          }
        });
  }

  // What all blocks of one head's queries share.
  struct HeadTask {
    Matrix k;
    Matrix v;
    int64_t queries;
    double inner_sums;  // The error of a sum over the depth, as a share of that of the longest sum.
    double smallest;    // As in KeyHead.
  };

  // The weights of some queries, the slopes of their soft caps, and how far each exponent moves.
  struct Weights {
    Matrix p;
    Matrix slope;
    Matrix summed;
    Matrix stepped;
  };

  Weights Weigh(const HeadTask& task, const Matrix& q, int64_t first) const {
    const double factor = ExactScale(scale, q.cols());
    Weights of;
    of.p = factor * TimesTransposed(q, task.k, &of.summed);
    of.summed *= std::abs(factor);
    of.slope.setOnes(q.rows(), task.k.rows());
    if (softcap != 0) {
      of.p = (of.p / softcap).tanh();
      of.slope -= of.p.square();
      of.p *= softcap;
    }
    of.stepped = 1 + of.summed + softcap / 8;
    for (int64_t i = 0; i < q.rows(); ++i) {
      const auto [begin, end] = Seen(first + i, task.queries, task.k.rows());
      auto row = of.p.row(i);
      row.head(begin).setZero();
      row.tail(row.size() - end).setZero();
      if (begin < end)
        of.stepped.row(i) +=
            std::abs(PortableSoftmax({&row(begin), static_cast<size_t>(end - begin)})) / 2;
    }
    return of;
  }

  // Returns dq for the queries from `first` on, and adds their share to dk and dv.
  HeadGradient Differentiate(const HeadTask& task, const Matrix& q, const Matrix& dy, int64_t first,
                             HeadGradient& dk, HeadGradient& dv) const {
    const double factor = ExactScale(scale, q.cols());
    const double size = std::abs(factor);
    const auto [p, slope, summed, stepped] = Weigh(task, q, first);
    const Matrix seen = (p > 0).cast<double>();
    const auto mean_of = [&p = p](const Matrix& values) -> Matrix {
      return (p * values).rowwise().sum().replicate(1, p.cols());
    };
    Matrix dp_size;
    const Matrix dp = TimesTransposed(dy, task.v, &dp_size);
    const Matrix uncapped = p * (dp - mean_of(dp));
    const Matrix ds = uncapped * slope;
    const Matrix carried = p * slope;  // What an error in dP or δ is multiplied by.
    const Matrix magnitude =
        ds.abs() * (1 + task.inner_sums * summed) +
        carried * (mean_of(dp.abs()) +
                   task.inner_sums * (dp_size + mean_of(dp_size + summed * dp.abs())));
    const Matrix sensitivity =
        uncapped.abs() * stepped + carried * (dp.abs() + mean_of(stepped * dp.abs()));
    const Matrix squares = 2 * (seen * ds.abs().max(task.smallest / std::min(size, 1.0))).square() +
                           (carried * dp).square();
    const Eigen::ArrayXd delta_squares =
        (dy * Times(p, task.v).abs().max(task.smallest)).square().rowwise().sum();

    HeadGradient dq(q.rows(), q.cols());
    dq.value = factor * Times(ds, task.k);
    dq.magnitude = size * Times(magnitude, task.k.abs());
    dq.sensitivity = size * Times(sensitivity, task.k.abs()) + kClampedExp;
    dq.squares = factor * factor *
                 (Times(squares, task.k.square()) +
                  Times(carried, task.k).square().colwise() * delta_squares);
    dk.value += factor * TransposedTimes(ds, q);
    dk.magnitude += size * TransposedTimes(magnitude, q.abs());
    dk.sensitivity += size * TransposedTimes(sensitivity, q.abs()) + kClampedExp;
    dk.squares += factor * factor *
                  TransposedTimes(squares + carried.square().colwise() * delta_squares, q.square());
    dv.value += TransposedTimes(p, dy);
    dv.magnitude += TransposedTimes(p * (1 + task.inner_sums * summed), dy.abs());
    dv.sensitivity += TransposedTimes(p * stepped, dy.abs()) + kClampedExp;
    dv.squares += TransposedTimes((seen * p.max(task.smallest)).square(), dy.square());
    return dq;
  }

  void Reference(RefIn q, RefIn k, RefIn v, RefIn /*y*/, RefIn /*lse*/, RefIn dy, RefOut dq,
                 RefOut dk, RefOut dv) const {
    constexpr int64_t kWeightsAtOnce = 1 << 16;
    const Shape shape = Stored(q.shape());
    const Shape key_shape = Stored(k.shape());
    const int64_t inner = std::max(q.width(), v.width());
    const int64_t terms = std::max({shape[1] / key_shape[1] * shape[2], key_shape[2], inner});
    const int64_t block = std::max<int64_t>(kWeightsAtOnce / key_shape[2], 16);
    ForEachHead(
        q.shape(), k.shape(), [&](int64_t /*head*/, const HeadRows& queries, const HeadRows& keys) {
          const HeadTask task = {HeadMatrix(k, keys, 0, keys.count),
                                 HeadMatrix(v, keys, 0, keys.count), queries.count,
                                 std::sqrt(static_cast<double>(inner) / static_cast<double>(terms)),
                                 SmallestNormal(q.dtype())};
          HeadGradient of_keys(keys.count, k.width());
          HeadGradient of_values(keys.count, v.width());
          for (int64_t first = 0; first < queries.count; first += block) {
            const int64_t count = std::min(block, queries.count - first);
            Differentiate(task, HeadMatrix(q, queries, first, count),
                          HeadMatrix(dy, queries, first, count), first, of_keys, of_values)
                .AddTo(dq, queries, first);
          }
          of_keys.AddTo(dk, keys);
          of_values.AddTo(dv, keys);
        });
    for (const RefOut& out : {dq, dk, dv}) {
      out.SetTerms(terms);
      auto typical = Rows(out, out.typical_staged());
      typical = typical.sqrt();
      Rows(out, out.staged()) = kMostOverTypical * typical;
    }
  }

  std::string OutputAxes() const {
    return heads_inside ? "batch,query,head,column;batch,key,head,column;batch,key,head,column"
                        : "batch,head,query,column;batch,head,key,column;batch,head,key,column";
  }

  static void CaseSpace(Space& space) {
    space.AddSize("B", {1, 2}).Most(4).Longest(300).Batch();
    space.AddSize("G", {2, 1}).Most(4).Longest(300);
    space.AddSize("H", {1, 4, 2}).Times("G").Most(8).Longest(64);
    space.AddSize("S", {64, 128}).Most(512).Longest(5000).WhenLong("peaked");
    space.AddSize("L", {64, 128, 16}).Most(512).Longest(5000).Like("S");
    space.AddSize("D", {64, 32, 128}).Least(4).Most(256).Longest(256);
    space.AddSize("E", {32, 64}).Least(4).Most(128).Longest(128);
    space.AddShapes({"BxHxGxLxSxDxE"});
    space.AddOptions({"", "causal", "causal-align_end"});
    space.AddOptions({"", "heads_inside"});
    space.AddOptions({"", "scale=0.2"});
    AddScoreOptions(space);
    space.AddRecipes({"peaked", "sunken", "dy=outliers"});
  }

  static void Cases(CaseList& cases) {
    cases.Since(2);
    const Attention causal{.causal = true};
    const Attention decoding{.causal = true, .align_end = true};
    for (const int64_t depth : {7, 80, 128}) cases.Add({1, 2, 2, 9, 19, depth});
    cases.Add({2, 12, 3, 5, 11, 7, 9}, Attention{.heads_inside = true});
    cases.Add({0, 2, 2, 16, 32, 64});
    cases.Add({1, 2, 2, 0, 32, 64});
    cases.Add({1, 2, 1, 64, 128, 64}).Probe();
    cases.Add({2, 4, 2, 19, 37, 24}, decoding).Probe();
    for (const Attention& op : {causal, decoding}) {
      cases.Add({1, 2, 1, 67, 131, 64}, op);
      cases.Add({1, 2, 1, 131, 67, 64}, op);
    }
    cases.Add({1, 1, 1, 259, 259, 64}, ExtendedAttention{causal, 64});
    cases.Add({1, 2, 2, 67, 67, 64}, ExtendedAttention{causal, -1, -1, 3});
    cases.Add({1, 12, 12, 128, 128, 64}, causal).Timed();       // GPT-2
    TimeOnGpus(cases.Add({1, 16, 4, 1024, 1024, 64}, causal));  // Half of Llama 3.2 1B's heads
  }
};

}  // namespace

void AddAttentionBackward(Registry& registry) { registry.AddOp<AttentionBackwardDefinition>(); }

}  // namespace assay::reference
