#include "runner/worker/accuracy/row_checksums.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "assay/folding.h"

namespace assay {
namespace {

// A checksum stands out when it is eight standard deviations off. This counts in median errors, of
// which one is 0.6745 deviations in a normal distribution.
constexpr double kOutlying = 8 / 0.6745;
// Where the output is exact, checksums still differ by the rounding of doubles.
constexpr double kLeastOutlying = 1e-10;

int64_t EdgeOf(int64_t width) { return (width + 1) / 4; }

// Returns `like` with rows of `width`. The result borrows `tensor`, which is set to its shape.
Packing::Operand Narrowed(Packing::Operand like, int64_t width, proto::Tensor& tensor) {
  tensor = *like.tensor;
  tensor.set_dims(tensor.dims_size() - 1, width);
  like.tensor = &tensor;
  like.elements = Elements(tensor);
  like.bytes = like.dtype->Bytes(like.elements);
  return like;
}

double FiniteNorm(std::span<const double> values) {
  const auto square = [](double value) { return std::isfinite(value) ? value * value : 0; };
  return std::sqrt(std::transform_reduce(values.begin(), values.end(), 0.0, std::plus(), square));
}

// How far off a checksum is, relative to the `size` of its row. A NaN or an infinity in the output
// makes that unknown, which gives NaN; FindSuspects looks for those.
float Off(double got, double expected, double size) {
  if (!std::isfinite(got)) return NAN;
  if (!std::isfinite(expected)) return HUGE_VALF;
  return got == expected ? 0 : static_cast<float>(std::abs(got - expected) / size);
}

std::vector<int64_t> FindOutliers(const std::vector<float>& offs, int64_t per_row) {
  std::vector<float> known;
  std::ranges::copy_if(offs, std::back_inserter(known), [](float off) { return off < HUGE_VALF; });
  if (known.empty()) known.push_back(0);
  const auto middle = known.begin() + std::ssize(known) / 2;
  std::ranges::nth_element(known, middle);
  const double least = std::max(kOutlying * *middle, kLeastOutlying);
  std::vector<std::pair<float, int64_t>> found;
  for (size_t i = 0; i < offs.size(); ++i) {
    if (!(offs[i] > least)) continue;
    const int64_t row = static_cast<int64_t>(i) / per_row;
    if (found.empty() || found.back().second != row) found.emplace_back(0, row);
    found.back().first = std::min(found.back().first, -offs[i]);
  }
  std::ranges::sort(found);
  std::vector<int64_t> rows;
  rows.reserve(found.size());
  for (const auto& [off, row] : found) rows.push_back(row);
  return rows;
}

}  // namespace

RowChecksums::RowChecksums(const Packing::Operand& output, int64_t width, const Random& random,
                           const std::function<void(const AssayFolding&, Answer&)>& fold)
    : dtype_(*output.dtype),
      columns_(RowWidth(*output.tensor)),
      rows_(output.elements / columns_),
      width_(width),
      edge_(EdgeOf(width)),
      weights_(columns_, 1) {
  const int64_t stretches = width - 2 * edge_;
  for (int64_t i = 0; i < edge_; ++i) starts_.push_back(i);
  for (int64_t i = 0; i < stretches; ++i)
    starts_.push_back(edge_ + (columns_ - 2 * edge_) * i / stretches);
  for (int64_t i = edge_; i >= 0; --i) starts_.push_back(columns_ - i);
  // No two weights are alike, so that two elements that have swapped places change the sum.
  for (int64_t i = edge_; i < columns_ - edge_; ++i) {
    const uint64_t bits = random.Bits(i);
    weights_[i] = (0.5 + ToUniform(bits)) * (bits % 2 == 0 ? 1 : -1);
  }

  proto::Tensor tensor;
  Answer whole(Narrowed(output, width, tensor));
  whole.rows = {{0, rows_}};
  fold(Abi(), whole);
  Answer& edges = edges_.emplace(Narrowed(output, 2 * edge_, edge_tensor_));
  edges.rows = whole.rows;
  edges.terms = whole.terms;
  edges.flags = whole.flags;
  first_sum_ = (whole.flags & kAssayBounded) != 0 ? edge_ : 0;
  checksums_ = width - 2 * first_sum_;
  sums_ = Doubles(rows_ * checksums_);
  for (int64_t row = 0; row < rows_; ++row) {
    for (size_t k = 0; k < whole.arrays().size(); ++k) {
      const double* from = whole.arrays()[k]->data() + row * width;
      double* to = edges.arrays()[k]->data() + row * 2 * edge_;
      std::copy_n(from + width - edge_, edge_, std::copy_n(from, edge_, to));
    }
    std::copy_n(&whole.values[row * width + first_sum_], checksums_, &sums_[row * checksums_]);
  }
}

double RowChecksums::PeakBytes(const Packing::Operand& output, int64_t width) {
  // The four arrays of the folded answer and of its edges, and the checksums.
  const int64_t doubles = 4 * (width + 2 * EdgeOf(width)) + width;
  const int64_t rows = output.elements / RowWidth(*output.tensor);
  return 8 * static_cast<double>(doubles * rows);
}

AssayFolding RowChecksums::Abi() const {
  return {sizeof(AssayFolding), width_, starts_.data(), weights_.data()};
}

int64_t RowChecksums::ColumnOfEdge(int64_t column) const {
  return column < edge_ ? column : columns_ - 2 * edge_ + column;
}

RowChecksums::Summary RowChecksums::Read(const std::byte* data) const {
  const AssayFolding abi = Abi();
  const Folding folding(abi);
  Summary summary = {std::vector<std::byte>(edges_->operand.bytes), {}};
  std::vector<double> values(columns_);
  std::vector<double> folded(folding.width());
  std::vector<float> offs(rows_ * checksums_);
  for (int64_t row = 0; row < rows_; ++row) {
    Decode(dtype_, data, row * columns_, values);
    folding.Apply(values.data(), 1, folded.data());
    const double size = FiniteNorm(values);
    for (int64_t i = 0; i < checksums_; ++i)
      offs[row * checksums_ + i] = Off(folded[first_sum_ + i], sums_[row * checksums_ + i], size);
    std::copy_n(values.end() - edge_, edge_, std::copy_n(values.begin(), edge_, folded.begin()));
    Encode(dtype_, std::span(folded).first(2 * edge_), row * 2 * edge_, summary.edges.data());
  }
  summary.outliers = FindOutliers(offs, checksums_);
  return summary;
}

}  // namespace assay
