// Attention over dense tensors. attend.cc has its arithmetic.
#include <algorithm>
#include <cmath>
#include <mutex>
#include <vector>

#include "reference/attend.h"
#include "reference/attention_cases.h"
#include "reference/attention_parts.h"
#include "reference/families.h"
#include "reference/rounding.h"
#include "reference/shapes.h"
#include "reference/tasks.h"

namespace assay::reference {
namespace {

constexpr int64_t kTaskQueries = 384;

struct AttentionDefinition : DenseHeads<ExtendedAttention> {
  static constexpr bool kRowRanges = true;

  Shapes InputShapes(const Shape& dims) const {
    Shapes in = FactorShapes(dims);
    in.insert(in.end(), {{dims[0], dims[1], dims[3], dims[4]}, {dims[1]}});
    return in;
  }
  Shapes OutputShapes(const Shapes& in) const {
    Shapes out = ResultShapes(in);
    const Shape& lse = out[1];
    if (!in[3].empty()) {
      RequireRank("bias", in[3], 4, "[B,H,L,S], with 1 on any axis that it repeats along");
      RequireBroadcast("bias", in[3], {lse[0], lse[1], lse[2], Stored(in[1])[2]});
    }
    RequireOptional("sinks", in[4], {lse[1]});
    return out;
  }
  double Flops(const Shapes& in) const { return ForwardFlops(in); }

  void MakeInputs(InputMaker& maker) const {
    if (maker.recipe() == "one_key") AimQueries(maker, maker.input(0), maker.input(1));
    ShapeScores(maker, scale);
    ShapeSinks(maker, maker.input(4), softcap);
  }

  void AimQueries(const InputMaker& maker, const InputMaker::Tensor& q,
                  const InputMaker::Tensor& k) const {
    const Shape shape = Stored(q.shape());
    const int64_t group = shape[1] / Stored(k.shape())[1];
    const int64_t depth = q.width();
    for (int64_t head = 0; head < shape[0] * shape[1]; ++head) {
      const HeadRows queries = Head(q.shape(), head / shape[1], head % shape[1]);
      const HeadRows keys = Head(k.shape(), head / shape[1], head % shape[1] / group);
      for (int64_t i = 0; i < queries.count; ++i) {
        const int64_t row = queries.first + i * queries.step;
        const int64_t key =
            KeyToAimAt(Seen(i, queries.count, keys.count), keys.count, head + i, maker.Random(row));
        const double* aim = &k[(keys.first + key * keys.step) * depth];
        for (int64_t d = 0; d < depth; ++d) q[row * depth + d] = aim[d] < 0 ? -8 : 8;
      }
    }
  }

  void Reference(RefIn q, RefIn k, RefIn v, RefIn bias, RefIn sinks, RefOut y, RefOut lse) const {
    const Shape shape = Stored(q.shape());
    const int64_t group = shape[1] / Stored(k.shape())[1];
    const int64_t count = Stored(k.shape())[2];
    const double factor = ExactScale(scale, q.width());
    const Shape strides = BroadcastStrides(bias.shape(), 4);
    const Shape q_shape = q.shape();
    const Shape k_shape = k.shape();
    y.SetTerms(std::max(count, q.width()));
    if (lse.present()) lse.SetTerms(std::max(count, q.width()));
    double* spread = y.sensitivity();
    double* staged = y.staged();
    y.typical_staged();
    const auto tasks = GroupRows(WantedQueries(y, lse), shape[2], kTaskQueries);
    const double depth_share =
        static_cast<double>(q.width()) / static_cast<double>(std::max(count, q.width()));
    std::mutex mutex;
    RunTasks<Attender>(y, std::ssize(tasks), [&](Attender& attender, int64_t task) {
      const int64_t head = tasks[task][0] / shape[2];
      const int64_t b = head / shape[1];
      const int64_t h = head % shape[1];
      const HeadRows rows = Head(q_shape, b, h);
      const HeadRows keys = Head(k_shape, b, h / group);
      std::vector<Query> queries;
      for (const int64_t index : tasks[task]) {
        const int64_t i = index % shape[2];
        const int64_t row = rows.first + i * rows.step;
        const int64_t biased = b * strides[0] + h * strides[1] + i * strides[2];
        const AssayRange seen = Seen(i, rows.count, count);
        queries.push_back(
            {q.data() + row * q.width(), bias.present() ? bias.data() + biased : nullptr, seen.end,
             y.data() + row * y.width(), spread + row * y.width(), staged + row * y.width(),
             seen.begin, sinks.present() ? sinks[h] : -kInfinity});
      }
      attender.Attend({keys.Of(k.data(), k.width()), keys.Of(v.data(), v.width()), factor,
                       strides[3], SmallestNormal(y.dtype()), softcap},
                      queries);
      const std::lock_guard lock(mutex);
      for (size_t i = 0; i < queries.size(); ++i) {
        const int64_t first = queries[i].y - y.data();
        if (queries[i].softmaxed.masked) {
          AcceptForNoKey(keys.Of(v.data(), v.width()), queries[i], y, first);
        } else if (queries[i].softmaxed.max <= kLowestScore) {
          AcceptAnyFinite(y, first);
        } else {
          FinishRow(queries[i].softmaxed, std::sqrt(depth_share), y, first);
        }
        if (lse.present()) SetLse(queries[i].softmaxed, base2_lse, lse, tasks[task][i]);
      }
    });
  }

  // In the order of lse: by batch, head and query.
  std::vector<bool> WantedQueries(const RefOut& y, const RefOut& lse) const {
    const Shape stored = y.shape();
    const Shape shape = Stored(stored);
    const std::vector<bool> rows = WantedRows(y, y.width());
    std::vector<bool> queries = WantedRows(lse, 1);
    queries.resize(rows.size());
    for (int64_t head = 0; head < shape[0] * shape[1]; ++head) {
      const HeadRows of = Head(stored, head / shape[1], head % shape[1]);
      for (int64_t i = 0; i < of.count; ++i) {
        if (rows[of.first + i * of.step]) queries[head * of.count + i] = true;
      }
    }
    return queries;
  }

  // A mask of the lowest number swallows the scores, so how the keys weigh depends on how they are
  // split. But frameworks choose this mask so as to get no NaN.
  static void AcceptAnyFinite(const RefOut& y, int64_t first) {
    y.KeepIgnoredFinite();
    std::fill_n(y.sensitivity() + first, y.width(), 0);
    for (int64_t e = 0; e < y.width(); ++e) y.Ignore(first + e);
  }

  // A mask of the lowest finite number makes all the keys that it hides weigh alike.
  static void AcceptForNoKey(const Factor& v, const Query& query, const RefOut& y, int64_t first) {
    for (int64_t column = 0; column < v.columns; ++column) y.AlsoAccept(first + column, kNan);
    for (const bool hidden_only : {false, true}) {
      if (hidden_only && query.bias == nullptr) break;
      std::vector<double> sums(v.columns);
      std::vector<double> sizes(v.columns);
      double count = 0;
      for (int64_t key = hidden_only ? query.keys : 0; key < v.rows; ++key, ++count) {
        for (int64_t column = 0; column < v.columns; ++column) {
          sums[column] += v.data[key * v.row_stride + column];
          sizes[column] += std::abs(v.data[key * v.row_stride + column]);
        }
      }
      for (int64_t column = 0; column < v.columns && count > 0; ++column) {
        y.AlsoAccept(first + column, sums[column] / count);
        if (std::isfinite(sizes[column])) y.magnitude()[first + column] = sizes[column] / count;
      }
    }
  }

  std::string OutputAxes() const {
    return (heads_inside ? "batch,query,head,column" : "batch,head,query,column") +
           std::string(";batch,head,query");
  }

  static void CaseSpace(Space& space) { AddAttentionSpace(space); }
  static void Cases(CaseList& cases) { AddAttentionCases(cases); }
};

}  // namespace

void AddAttention(Registry& registry) { registry.AddOp<AttentionDefinition>(); }

}  // namespace assay::reference
