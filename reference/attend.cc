#include "reference/attend.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "reference/exp.h"

namespace assay::reference {
namespace {

constexpr int64_t kQueriesAtOnce = 48;

using Row = Eigen::Map<Eigen::ArrayXd>;

// Takes a query's products with the keys, and their magnitudes. Leaves the exponentials in
// `scores`, those times the size of the exponent's terms in `sizes`, but for the top key, and what
// their rounding is relative to in `rounded`. All are zero from the query's last key up to `count`.
Softmaxed Exponentiate(const KeyHead& head, const Query& query, int64_t count,
                       double* __restrict scores, double* __restrict sizes,
                       double* __restrict rounded) {
  int64_t keys = query.keys;
  const double scale = std::abs(head.scale);
  for (int64_t j = query.first_key; head.softcap != 0 && j < keys; ++j) {
    const double capped = std::tanh(scores[j] * head.scale / head.softcap);
    scores[j] = head.softcap * capped / head.scale;
    // A tanh that is made from an exponential is off by a rounding of 1.
    sizes[j] = sizes[j] * (1 - capped * capped) + std::abs(scores[j]) + head.softcap / 8 / scale;
  }
  for (int64_t j = 0; j < keys; ++j) {
    scores[j] =
        scores[j] * head.scale + (query.bias != nullptr ? query.bias[j * head.bias_stride] : 0);
  }
  std::fill_n(scores, std::min(query.first_key, keys), -kInfinity);
  Softmaxed row;
  if (keys > 0) row.max = Row(scores, keys).maxCoeff<Eigen::PropagateNaN>();
  row.max = std::max(row.max, query.sink);
  row.masked = row.max == -kInfinity;
  if (row.masked) keys = 0;
  for (double* array : {scores, sizes, rounded}) std::fill(array + keys, array + count, 0);
  if (row.masked) return row;

  for (int64_t j = 0; j < keys; ++j) rounded[j] = ExpOfNegative(scores[j] - row.max);
  const double shared = 1 + std::abs(row.max) / 2;
  for (int64_t j = 0; j < keys; ++j) {
    const double exponent = scores[j] - row.max;
    const double power = rounded[j];
    const double size = (shared + sizes[j] * scale - exponent) * power;
    scores[j] = exponent < kLeastExponent ? 0 : power;
    sizes[j] = exponent < kLeastExponent ? 0 : size;
  }
  const double sink = std::exp(query.sink - row.max);
  const double of_keys = Row(scores, keys).sum();
  row.sum = of_keys + sink;
  if (sink > 0) row.sink_weight = (shared + std::abs(query.sink)) * sink / row.sum;
  row.weight = Row(sizes, keys).sum() / row.sum + row.sink_weight;
  if (keys == 0) return row;
  const double smallest = head.smallest * row.sum;
  for (int64_t j = 0; j < keys; ++j) rounded[j] = scores[j] > 0 ? std::max(scores[j], smallest) : 0;
  row.concentration = of_keys > 0 ? Row(rounded, keys).matrix().norm() / of_keys : 1;
  row.top = std::min<int64_t>(std::find(scores, scores + keys, 1.0) - scores, keys - 1);
  row.top_weight = std::exchange(sizes[row.top], 0) / row.sum;
  return row;
}

// The mean of each column, or zeros if that would change little. It is finite only if all values
// are.
Eigen::ArrayXd CentreOf(const Factor& matrix) {
  Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(matrix.columns);
  Eigen::ArrayXd sizes = sums;
  for (int64_t row = 0; row < matrix.rows; ++row) {
    const Eigen::Map<const Eigen::ArrayXd> values(matrix.data + row * matrix.row_stride,
                                                  matrix.columns);
    sums += values;
    sizes += values.abs();
  }
  return sums * ((2 * sums.abs() > sizes).any() ? 1 / static_cast<double>(matrix.rows) : 0);
}

}  // namespace

class Attender::Impl {
 public:
  void Load(const KeyHead& head) {
    if (loaded_ == head.k.data) return;
    loaded_ = head.k.data;
    keys_.Load(head.k.Transposed());
    values_.Load(head.v);
    largest_ = 0;
    for (int64_t key = 0; key < head.v.rows; ++key) {
      for (const double value : ValueOf(head, key)) {
        if (std::isfinite(value)) largest_ = std::max(largest_, std::abs(value));
      }
    }
    centre_ = CentreOf(head.v);
    finite_ = centre_.allFinite();
    if (!finite_) centre_.setZero();
    if (centre_.isZero(0)) return;
    Eigen::ArrayXXd centred(head.v.columns, head.v.rows);
    for (int64_t key = 0; key < head.v.rows; ++key) centred.col(key) = ValueOf(head, key) - centre_;
    centred_.Load({centred.data(), head.v.rows, head.v.columns});
  }

  void Attend(const KeyHead& head, std::span<Query> queries) {
    const int64_t seen = std::ranges::max(queries, {}, &Query::keys).keys;
    // A hidden key's weight of zero still passes on a NaN in its value.
    const int64_t count = finite_ ? seen : head.v.rows;
    // Rows are aligned, so that Eigen treats each alike, and lie in different cache sets.
    const int64_t pitch = head.v.rows / 16 * 16 + 24;
    const int64_t block = std::ssize(queries) * pitch;
    if (scratch_.size() < 3 * block) scratch_.resize(3 * block);
    const auto multiply = [&](Multiplier& by, const Multiplier::Part& part, const auto& row) {
      rows_.clear();
      for (size_t i = 0; i < queries.size(); ++i)
        rows_.push_back(row(queries[i], &scratch_[static_cast<int64_t>(i) * pitch]));
      by.Multiply(rows_, part);
    };
    multiply(keys_, {head.k.columns, seen}, [&](const Query& query, double* own) {
      return ProductRow{query.q, own, own + block};
    });
    for (double* own = scratch_.data(); Query & query : queries) {
      query.softmaxed = Exponentiate(head, query, count, own, own + block, own + 2 * block);
      query.softmaxed.largest_value = largest_;
      own += pitch;
    }
    const Multiplier::Part part = {count, head.v.columns};
    multiply(values_, part, [&](const Query& query, const double* own) {
      return ProductRow{own, query.y, nullptr};
    });
    multiply(centre_.isZero(0) ? values_ : centred_, part,
             [&](const Query& query, const double* own) {
               return ProductRow{own + block, nullptr, query.spread};
             });
    multiply(values_, part, [&](const Query& query, const double* own) {
      return ProductRow{own + 2 * block, nullptr, query.staged};
    });
    for (const Query& query : queries) {
      if (query.softmaxed.masked) continue;
      for (double* result : {query.y, query.spread, query.staged})
        Row(result, head.v.columns) /= query.softmaxed.sum;
      const Softmaxed& row = query.softmaxed;
      const Row y(query.y, head.v.columns);
      Row(query.spread, head.v.columns) +=
          std::max(row.weight - row.top_weight - row.sink_weight, 0.0) * (y - centre_).abs() +
          row.sink_weight * y.abs() + row.top_weight * (y - ValueOf(head, row.top)).abs();
    }
  }

  void Forget() { loaded_ = nullptr; }

 private:
  static Eigen::Map<const Eigen::ArrayXd> ValueOf(const KeyHead& head, int64_t key) {
    return {head.v.data + key * head.v.row_stride, head.v.columns};
  }

  const double* loaded_ = nullptr;
  bool finite_ = true;
  double largest_ = 0;
  Multiplier keys_;
  Multiplier values_;
  Eigen::ArrayXd centre_;
  Multiplier centred_;  // The values less `centre_`, unless that is zero.
  std::vector<ProductRow> rows_;
  Eigen::ArrayXd scratch_;
};

Attender::Attender() : impl_(std::make_unique<Impl>()) {}
Attender::~Attender() = default;

void Attender::Forget() { impl_->Forget(); }

void Attender::Attend(const KeyHead& head, std::span<Query> queries) {
  impl_->Load(head);
  for (int64_t first = 0; first < std::ssize(queries); first += kQueriesAtOnce) {
    impl_->Attend(head,
                  queries.subspan(first, std::min(kQueriesAtOnce, std::ssize(queries) - first)));
  }
}

}  // namespace assay::reference
