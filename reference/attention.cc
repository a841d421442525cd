// Attention's shapes and inputs. attend.cc has its arithmetic.
#include <algorithm>
#include <cmath>
#include <mutex>
#include <vector>

#include "reference/attend.h"
#include "reference/attention_cases.h"
#include "reference/families.h"
#include "reference/rounding.h"
#include "reference/shapes.h"
#include "reference/tasks.h"

namespace assay::reference {
namespace {

constexpr int64_t kTaskQueries = 384;

// Where the rows of one head lie in q, k, v or y.
struct HeadRows {
  Factor Of(const double* data, int64_t width) const {
    return {data + first * width, count, width, step * width};
  }
  int64_t first;
  int64_t step;
  int64_t count;
};

struct AttentionDefinition : Attention {
  static constexpr const char* kShape = "BxHxGxLxSxD";
  static constexpr bool kRowRanges = true;

  // Turns [B,heads,sequence,·] into the stored order, and back.
  Shape Stored(Shape shape) const {
    if (heads_inside) std::swap(shape[1], shape[2]);
    return shape;
  }
  Shapes InputShapes(const Shape& dims) const {
    if (dims.size() != 7) RequireRank("the shape", dims, 6, "BxHxGxLxSxD or BxHxGxLxSxDxE");
    return {Stored({dims[0], dims[1], dims[3], dims[5]}),
            Stored({dims[0], dims[2], dims[4], dims[5]}),
            Stored({dims[0], dims[2], dims[4], dims.back()}),
            {dims[0], dims[1], dims[3], dims[4]}};
  }
  Shapes OutputShapes(const Shapes& in) const {
    RequireFinite("scale", scale);
    for (size_t i = 0; i < 3; ++i) {
      RequireRank(kOperands[i].abi.name, in[i], 4,
                  heads_inside ? "[B,sequence,heads,depth]" : "[B,heads,sequence,depth]");
      RequireRows(kOperands[i].abi.name, in[i]);
    }
    const Shape q = Stored(in[0]);
    const Shape k = Stored(in[1]);
    RequireShape("k", in[1], Stored({q[0], k[1], k[2], q[3]}));
    RequireShape("v", in[2], Stored({q[0], k[1], k[2], in[2][3]}));
    Require(q[1] > 0 && k[1] > 0 && q[1] % k[1] == 0,
            "expected H to be a positive multiple of G, found H = " + std::to_string(q[1]) +
                " and G = " + std::to_string(k[1]));
    Require(k[2] > 0, "expected at least one key, found k" + Text(in[1]));
    if (!in[3].empty()) {
      RequireRank("bias", in[3], 4, "[B,H,L,S], with 1 on any axis that it repeats along");
      RequireBroadcast("bias", in[3], {q[0], q[1], q[2], k[2]});
    }
    return {Stored({q[0], q[1], q[2], in[2][3]}), {q[0], q[1], q[2]}};
  }
  // Counts the keys that a causal mask leaves.
  double Flops(const Shapes& in) const {
    const Shape q = Stored(in[0]);
    const double queries = q[2];
    const double keys = Stored(in[1])[2];
    const double side = std::min(queries, keys);
    const double beside = side * ((align_end ? keys : queries) - side);
    const double pairs = causal ? side * (side + 1) / 2 + beside : queries * keys;
    return 2 * pairs * q[0] * q[1] * (static_cast<double>(q[3]) + in[2][3]);
  }

  HeadRows Head(const Shape& stored, int64_t batch, int64_t head) const {
    if (heads_inside) return {batch * stored[1] * stored[2] + head, stored[2], stored[1]};
    return {(batch * stored[1] + head) * stored[2], 1, stored[2]};
  }
  int64_t LastKey(int64_t query, int64_t queries, int64_t keys) const {
    return causal ? std::min(keys - 1, query + (align_end ? keys - queries : 0)) : keys - 1;
  }

  // `sharp` gives scores in the hundreds, and `opposed` makes them all very negative. `peaked` puts
  // the weight on a few keys, so that the answer does not average away however many there are.
  // `flat` spreads it over large values, so that their sum is huge until it is normalised.
  void MakeInputs(InputMaker& maker) const {
    const InputMaker::Tensor q = maker.input(0);
    const InputMaker::Tensor k = maker.input(1);
    const auto change = [](const InputMaker::Tensor& tensor, double (*function)(double)) {
      std::transform(tensor.data(), tensor.data() + tensor.size(), tensor.data(), function);
    };
    if (maker.recipe() == "one_key") AimQueries(maker, q, k);
    if (maker.recipe() == "sunken") SinkScores(q, k);
    if (maker.recipe() == "flat") {
      change(q, [](double value) { return value / 16; });
      change(maker.input(2), [](double value) { return 512 + 64 * value; });
    }
    if (maker.recipe() == "sharp") change(q, [](double value) { return 48 * value; });
    if (maker.recipe() == "peaked") change(q, [](double value) { return 4 * value; });
    if (maker.recipe() == "opposed") {
      change(q, [](double value) { return 32 * std::abs(value); });
      change(k, [](double value) { return -std::abs(value); });
    }
  }

  // Takes about 160 off every score, at any depth and scale, and leaves their spread as it is.
  void SinkScores(const InputMaker::Tensor& q, const InputMaker::Tensor& k) const {
    const double factor = scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(q.width()));
    for (int64_t row = 0; row < q.rows(); ++row) q[row * q.width()] = 10 / factor;
    for (int64_t row = 0; row < k.rows(); ++row) k[row * k.width()] = -16;
  }

  // Points each query at one key: in turn the last that it may see, the first, the first
  // that it may not see, and any. Losing or admitting that key then changes the whole answer.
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
        const int64_t last = LastKey(i, queries.count, keys.count);
        const auto any = static_cast<int64_t>(maker.Random(row) % keys.count);
        const int64_t choices[] = {last, 0, last + 1, any};
        const int64_t key = std::clamp<int64_t>(choices[(head + i) % 4], 0, keys.count - 1);
        const double* aim = &k[(keys.first + key * keys.step) * depth];
        for (int64_t d = 0; d < depth; ++d) q[row * depth + d] = aim[d] < 0 ? -8 : 8;
      }
    }
  }

  void Reference(RefIn q, RefIn k, RefIn v, RefIn bias, RefOut y, RefOut lse) const {
    const Shape shape = Stored(q.shape());
    const int64_t group = shape[1] / Stored(k.shape())[1];
    const int64_t count = Stored(k.shape())[2];
    const double factor = scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(q.width()));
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
        queries.push_back(
            {q.data() + row * q.width(), bias.present() ? bias.data() + biased : nullptr,
             std::max<int64_t>(LastKey(i, rows.count, count) + 1, 0), y.data() + row * y.width(),
             spread + row * y.width(), staged + row * y.width()});
      }
      attender.Attend({keys.Of(k.data(), k.width()), keys.Of(v.data(), v.width()), factor,
                       strides[3], SmallestNormal(y.dtype())},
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
        if (lse.present()) SetLse(queries[i].softmaxed, lse, tasks[task][i]);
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

  // The sums behind the scores have `score_sums` times the error of the longest sum.
  static void FinishRow(const Softmaxed& row, double score_sums, const RefOut& y, int64_t first) {
    const int64_t end = first + y.width();
    double* magnitude = y.magnitude();
    double* staged = y.staged();
    double* typical_staged = y.typical_staged();
    double* sensitivity = y.sensitivity();
    // Scores that are rounded to 8 bits may be off by so much that a key with little weight gains
    // this many times more than its weight suggests, though never more than all.
    const double growth = std::exp(std::min(row.weight / 64, 600.0));
    // In bf16 they can make another key the heaviest, whose value may be the head's largest.
    const double other_value = y.dtype().code == kAssayBfloat ? row.largest_value : 0;
    for (int64_t i = first; i < end; ++i) {
      const double size = std::abs(y[i]);
      const double spread = sensitivity[i];
      typical_staged[i] = std::min(1.0, 1.5 * row.concentration) * staged[i] + size;
      staged[i] += size;
      magnitude[i] = staged[i] + score_sums * spread;
      const double most = row.weight * std::max(staged[i], other_value);
      // Weights that come from an lse need not sum to 1.
      sensitivity[i] = std::max(spread, std::min(growth * spread, most)) +
                       size * std::abs(row.max) / 8 + kClampedExp;
    }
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

  static void SetLse(const Softmaxed& row, const RefOut& lse, int64_t index) {
    lse[index] = row.max + std::log(row.sum);
    if (row.masked || row.max <= kLowestScore) {
      // The last three are the lowest numbers of f32, bf16 and f16, which a mask may be made of.
      for (const double other :
           {-kInfinity, kInfinity, kNan, 0.0, -0x1.FFFFFEp127, -0x1.FEp127, -65504.0})
        lse.AlsoAccept(index, other);
      return;
    }
    lse.magnitude()[index] = std::max(row.weight - std::abs(row.max) / 2, 1.0);
    lse.sensitivity()[index] = std::abs(row.max) + std::log(row.sum);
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
