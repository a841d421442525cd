#include "reference/attend.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <vector>

#include "reference/exp.h"

namespace assay::reference {
namespace {

constexpr int64_t kQueriesAtOnce = 48;

using Row = Eigen::Map<Eigen::ArrayXd>;

// Takes a query's products with the keys, and their magnitudes. Leaves the exponentials in
// `scores`, those times the size of the exponent's terms in `sizes`, and what their rounding is
// relative to in `rounded`. All are zero from the query's last key up to `count`.
Softmaxed Exponentiate(const KeyHead& head, const Query& query, int64_t count,
                       double* __restrict scores, double* __restrict sizes,
                       double* __restrict rounded) {
  int64_t keys = query.keys;
  for (int64_t j = 0; j < keys; ++j) {
    scores[j] =
        scores[j] * head.scale + (query.bias != nullptr ? query.bias[j * head.bias_stride] : 0);
  }
  Softmaxed row;
  if (keys > 0) row.max = Row(scores, keys).maxCoeff<Eigen::PropagateNaN>();
  row.masked = row.max == -kInfinity;
  if (row.masked) keys = 0;
  for (double* array : {scores, sizes, rounded}) std::fill(array + keys, array + count, 0);
  if (row.masked) return row;

  for (int64_t j = 0; j < keys; ++j) rounded[j] = ExpOfNegative(scores[j] - row.max);
  const double scale = std::abs(head.scale);
  for (int64_t j = 0; j < keys; ++j) {
    const double exponent = scores[j] - row.max;
    const double power = rounded[j];
    const double size = (1 + sizes[j] * scale - exponent) * power;
    scores[j] = exponent < kLeastExponent ? 0 : power;
    sizes[j] = exponent < kLeastExponent ? 0 : size;
  }
  row.sum = Row(scores, keys).sum();
  row.weight = Row(sizes, keys).sum() / row.sum;
  const double smallest = head.smallest * row.sum;
  for (int64_t j = 0; j < keys; ++j) rounded[j] = scores[j] > 0 ? std::max(scores[j], smallest) : 0;
  return row;
}

bool AllFinite(const Factor& matrix) {
  int64_t others = 0;
  for (int64_t row = 0; row < matrix.rows; ++row) {
    const double* values = matrix.data + row * matrix.row_stride;
    for (int64_t i = 0; i < matrix.columns; ++i) others |= std::isfinite(values[i]) ? 0 : 1;
  }
  return others == 0;
}

}  // namespace

class Attender::Impl {
 public:
  void Load(const KeyHead& head) {
    if (loaded_ == head.k.data) return;
    loaded_ = head.k.data;
    keys_.Load(head.k.Transposed());
    values_.Load(head.v);
    finite_ = AllFinite(head.v);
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
      own += pitch;
    }
    const Multiplier::Part part = {count, head.v.columns};
    multiply(values_, part, [&](const Query& query, const double* own) {
      return ProductRow{own, query.y, nullptr};
    });
    multiply(values_, part, [&](const Query& query, const double* own) {
      return ProductRow{own + block, nullptr, query.magnitude};
    });
    multiply(values_, part, [&](const Query& query, const double* own) {
      return ProductRow{own + 2 * block, nullptr, query.staged};
    });
    for (const Query& query : queries) {
      if (query.softmaxed.masked) continue;
      for (double* result : {query.y, query.magnitude, query.staged})
        Row(result, head.v.columns) /= query.softmaxed.sum;
    }
  }

 private:
  const double* loaded_ = nullptr;
  bool finite_ = true;
  Multiplier keys_;
  Multiplier values_;
  std::vector<ProductRow> rows_;
  Eigen::ArrayXd scratch_;
};

Attender::Attender() : impl_(std::make_unique<Impl>()) {}
Attender::~Attender() = default;

void Attender::Attend(const KeyHead& head, std::span<Query> queries) {
  impl_->Load(head);
  for (int64_t first = 0; first < std::ssize(queries); first += kQueriesAtOnce) {
    impl_->Attend(head,
                  queries.subspan(first, std::min(kQueriesAtOnce, std::ssize(queries) - first)));
  }
}

}  // namespace assay::reference
