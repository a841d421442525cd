#include "runner/worker/accuracy/sampling.h"

#include <algorithm>

#include "runner/base/problem.h"

namespace assay {
namespace {

// A case with more work or more output elements than this is sampled down to about this much.
constexpr double kFlopLimit = 2e10;
constexpr double kElementLimit = 0x1p25;
// The most work that is still done in full, a block at a time. It takes in an attention of 32 heads
// on 32,768 tokens, for which the reference needs a minute or a few.
constexpr double kBlockwiseFlopLimit = 2e13;
// Checksums replace blocks above this many output elements, or above kFlopLimit.
constexpr double kUnfoldedElementLimit = 0x1p28;
// A narrowed row has at least one column from each edge and one checksum.
constexpr int64_t kNarrowestFolding = 3;
constexpr int64_t kWidestFolding = 64;
// Many short ranges meet more of a kernel's tiles than a few long ones.
constexpr int64_t kMostSeededRanges = 512;

const proto::Tensor* FirstOutput(const proto::Problem& problem) {
  for (int i = 0; i < problem.op().operands_size(); ++i) {
    const proto::Tensor& tensor = problem.instance().operands(i);
    if (problem.op().operands(i).output() && tensor.present()) return &tensor;
  }
  return nullptr;
}

// Whether RowChecksums can narrow the op's output.
bool Folds(const proto::Op& op) {
  return op.folds() && std::ranges::count_if(op.operands(), &proto::Operand::output) == 1;
}

std::span<const int64_t> LeadingDims(const proto::Tensor& tensor) {
  return DimsOf(tensor).first(std::max(tensor.dims_size() - 1, 0));
}

// Adds the rows at both ends of the longest axis, and of each other axis whose ends cost at most
// twice the budget. That leaves out short inner axes, such as heads inside the sequence, whose ends
// would be a large part of all rows.
void AddEdges(std::span<const int64_t> axes, int64_t budget, std::vector<RowRange>& ranges) {
  const int64_t rows = Product(axes);
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis] < std::ranges::max(axes) && rows / axes[axis] > budget) continue;
    const int64_t inner = Product(axes.subspan(axis + 1));
    const int64_t step = axes[axis] * inner;
    for (int64_t first = 0; first < rows; first += step) {
      ranges.push_back({first, first + inner});
      ranges.push_back({first + step - inner, first + step});
    }
  }
}

std::vector<RowRange> SampleAxes(std::span<const int64_t> axes, double share,
                                 const Random& random) {
  const int64_t rows = Product(axes);
  const int64_t budget =
      std::max(static_cast<int64_t>(share * static_cast<double>(rows)), 4 * kSampledBlock);
  if (budget >= rows) return {{0, rows}};
  std::vector<RowRange> ranges = {{0, kSampledBlock}, {rows - kSampledBlock, rows}};
  AddEdges(axes, budget, ranges);
  // One range lies in each of `count` equal stretches.
  const int64_t seeded = budget - 2 * kSampledBlock;
  const int64_t size = (seeded + kMostSeededRanges - 1) / kMostSeededRanges;
  const int64_t count = seeded / size;
  const auto start = [&](int64_t i) {
    return kSampledBlock + (rows - 2 * kSampledBlock) * i / count;
  };
  for (int64_t i = 0; i < count; ++i) {
    const int64_t begin = start(i) + random.Below(i, start(i + 1) - start(i) - size + 1);
    ranges.push_back({begin, begin + size});
  }
  Join(ranges);
  return ranges;
}

}  // namespace

double SampledShare(const proto::Problem& problem) {
  const proto::Tensor* output = FirstOutput(problem);
  if (!problem.op().row_ranges() || output == nullptr || Elements(*output) == 0) return 1;
  if (Product(LeadingDims(*output)) == 1) return 1;
  return std::min({1.0, kFlopLimit / std::max(problem.instance().flops(), 1.0),
                   kElementLimit / static_cast<double>(Elements(*output))});
}

int64_t SampledWidth(const proto::Problem& problem, const proto::Tensor& output) {
  const proto::Tensor* first = FirstOutput(problem);
  const bool by_element = SampledShare(problem) < 1 && &output != first &&
                          Elements(output) == Product(LeadingDims(*first));
  return by_element ? 1 : RowWidth(output);
}

Sample SampleRows(const proto::Problem& problem, const Random& random) {
  const double share = SampledShare(problem);
  if (share == 1) return {};
  Sample sample;
  for (int i = 0; i < problem.op().operands_size(); ++i) {
    if (!problem.op().operands(i).output()) continue;
    const proto::Tensor& tensor = problem.instance().operands(i);
    const bool by_element = SampledWidth(problem, tensor) != RowWidth(tensor);
    sample.push_back(
        Elements(tensor) == 0
            ? std::vector<RowRange>{{0, 0}}
            : SampleAxes(by_element ? DimsOf(tensor) : LeadingDims(tensor), share, random));
  }
  return sample;
}

bool ChecksInBlocks(const proto::Problem& problem) {
  if (SampledShare(problem) == 1) return false;
  const proto::Tensor& output = *FirstOutput(problem);
  const double flops = problem.instance().flops();
  if (!Folds(problem.op())) return flops <= kBlockwiseFlopLimit;
  return RowWidth(output) < 2 * kNarrowestFolding ||
         (flops <= kFlopLimit && static_cast<double>(Elements(output)) <= kUnfoldedElementLimit);
}

int64_t FoldedWidth(const proto::Problem& problem) {
  if (!Folds(problem.op()) || SampledShare(problem) == 1 || ChecksInBlocks(problem)) return 0;
  const int64_t columns = RowWidth(*FirstOutput(problem));
  // Checksums of this width cost about as much as the sample does.
  const auto affordable =
      static_cast<int64_t>(SampledShare(problem) * static_cast<double>(columns));
  return std::clamp(affordable, kNarrowestFolding, kWidestFolding);
}

void Join(std::vector<RowRange>& ranges) {
  std::ranges::sort(ranges, {}, &RowRange::begin);
  std::vector<RowRange> joined;
  for (const RowRange range : ranges) {
    if (joined.empty() || range.begin > joined.back().end) joined.push_back(range);
    joined.back().end = std::max(joined.back().end, range.end);
  }
  ranges = std::move(joined);
}

}  // namespace assay
