#include "runner/accuracy/sampling.h"

#include <algorithm>

namespace assay {
namespace {

constexpr double kFlopLimit = 2e10;
constexpr double kElementLimit = 0x1p25;

// Null when there are several, whose rows need not correspond.
const proto::Tensor* OnlyOutput(const proto::Problem& problem) {
  const proto::Tensor* only = nullptr;
  for (int i = 0; i < problem.op().operands_size(); ++i) {
    const proto::Tensor& tensor = problem.instance().operands(i);
    if (!problem.op().operands(i).output() || !tensor.present()) continue;
    if (only != nullptr) return nullptr;
    only = &tensor;
  }
  return only;
}

}  // namespace

double SampledShare(const proto::Problem& problem) {
  const proto::Tensor* output = OnlyOutput(problem);
  if (!problem.op().row_ranges() || output == nullptr || Elements(*output) == 0) return 1;
  return std::min({1.0, kFlopLimit / std::max(problem.instance().flops(), 1.0),
                   kElementLimit / static_cast<double>(Elements(*output))});
}

std::vector<RowRange> SampleRows(const proto::Problem& problem, const Random& random) {
  const double share = SampledShare(problem);
  if (share == 1 || OnlyOutput(problem)->dims_size() < 2) return {};
  const proto::Tensor& output = *OnlyOutput(problem);
  const int64_t rows = Elements(output) / *output.dims().rbegin();
  const auto blocks = std::clamp<int64_t>(
      static_cast<int64_t>(share * static_cast<double>(rows)) / kSampledBlock, 4, 64);
  const int64_t size =
      std::max(kSampledBlock, static_cast<int64_t>(share * static_cast<double>(rows)) / blocks);
  // One block lies in each of `blocks` equal stretches.
  const int64_t stretch = rows / blocks;
  if (stretch <= size) return {};
  std::vector<RowRange> ranges = {{0, size}};
  for (int64_t i = 1; i + 1 < blocks; ++i) {
    const int64_t begin = i * stretch + random.Below(i, stretch - size);
    ranges.push_back({begin, begin + size});
  }
  ranges.push_back({rows - size, rows});
  return ranges;
}

}  // namespace assay
