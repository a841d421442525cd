#include "runner/worker/cases/batch_cuts.h"

#include <algorithm>
#include <cmath>

#include "runner/base/batch.h"
#include "runner/base/case_name.h"
#include "runner/base/fault.h"
#include "runner/base/space/space.h"
#include "runner/worker/accuracy/solution.h"
#include "runner/worker/cases/op_cases.h"

namespace assay {
namespace {

constexpr int64_t kTinyBatch = 4;
// The rows of a size that is only assumed to be a batch may depend on others this far away.
constexpr int64_t kLongBatch = 1032;

// The axis of each operand that is the shape's dimension `position`, or nothing if some operand
// follows it in another way.
std::optional<std::vector<int>> AxesOf(const Plugin::Op& op, const proto::CaseSpec& spec,
                                       const proto::Case& instance, int position) {
  const int64_t length = spec.dims(position);
  const std::optional<proto::Case> longer = TryCase(op, Resized(spec, position, 2 * length));
  if (!longer) return std::nullopt;
  std::vector<int> axes;
  for (int i = 0; i < instance.operands_size(); ++i) {
    const std::span<const int64_t> dims = DimsOf(instance.operands(i));
    const std::span<const int64_t> grown = DimsOf(longer->operands(i));
    if (dims.size() != grown.size()) return std::nullopt;
    int& found = axes.emplace_back(-1);
    for (int axis = 0; axis < std::ssize(dims); ++axis) {
      if (dims[axis] == grown[axis]) continue;
      if (found >= 0 || dims[axis] != length || grown[axis] != 2 * length) return std::nullopt;
      found = axis;
    }
  }
  return axes;
}

// Every dimension but `kept` is cut down as far as the op allows, and the values are plain.
proto::Problem TinyProblem(const Plugin::Op& op, proto::CaseSpec spec, proto::Case instance,
                           int kept) {
  spec.clear_recipe();
  spec.clear_recipe_operand();
  for (proto::Tensor& input : *spec.mutable_inputs()) input.clear_file();
  for (int i = spec.dims_size(); i-- > 0;) {
    proto::CaseSpec smaller =
        Resized(spec, i, std::min(spec.dims(i), i == kept ? kLongBatch : kTinyBatch));
    if (std::optional<proto::Case> resolved = TryCase(op, smaller)) {
      spec = std::move(smaller);
      instance = std::move(*resolved);
    }
  }
  proto::Problem problem;
  *problem.mutable_op() = op.description;
  *problem.mutable_instance() = std::move(instance);
  for (const proto::Operand& operand : op.description.operands())
    problem.add_dtypes(operand.dtype().empty() ? "f32" : operand.dtype());
  return problem;
}

// Whether the reference gives the first and the last row the same values alone as in their batch.
bool RowsStandAlone(const Plugin::Op& op, const proto::Problem& problem,
                    const proto::BatchCut& cut) {
  Solution whole(op, problem, 0);
  std::vector<std::byte> packed(whole.packing().input_bytes());
  whole.Solve(packed, /*check_all=*/true);
  bool compared = false;
  for (const int64_t row : {int64_t{0}, BatchLength(problem.instance(), cut) - 1}) {
    const proto::Problem smaller = CutProblem(problem, cut, {row, 1});
    if (!HasRightShapes(op, smaller.instance())) return false;
    Solution part(op, smaller, 0);
    part.SolveFor(part.Unpack(CutInputs(whole.packing(), part.packing(), cut, row, packed.data())),
                  /*check_all=*/true);
    const size_t inputs = cut.axes_size() - whole.answers().size();
    for (size_t k = 0; k < whole.answers().size(); ++k) {
      const int axis = cut.axes(static_cast<int>(inputs + k));
      if (axis < 0) continue;
      const Answer& all = whole.answers()[k];
      const Answer& one = part.answers()[k];
      std::vector<double> expected(one.operand.elements);
      CutTensor(*all.operand.tensor, *one.operand.tensor, axis, row, 64,
                reinterpret_cast<const std::byte*>(all.values.data()),
                reinterpret_cast<std::byte*>(expected.data()));
      if (!std::ranges::equal(expected, one.values.span(), [](double a, double b) {
            return !(std::abs(a - b) > 1e-9 * (1 + std::abs(a)));
          }))
        return false;
      compared = true;
    }
  }
  return compared;
}

}  // namespace

void AddBatchCut(const Plugin::Op& op, const proto::Space& space, int index,
                 const proto::CaseSpec& spec, proto::Case& instance) {
  const proto::Size& size = space.sizes(index);
  const std::vector<std::string> names = SizeNames(space, spec.dims_size());
  const auto position_of = [&](const std::string& name) {
    return static_cast<int>(std::ranges::find(names, name) - names.begin());
  };
  const int position = position_of(size.name());
  if (!size.batch() || position == spec.dims_size() || spec.dims(position) < 2) return;
  const std::optional<std::vector<int>> axes = AxesOf(op, spec, instance, position);
  if (!axes || std::ranges::max(*axes) < 0) return;
  proto::BatchCut cut;
  cut.set_size(size.name());
  cut.mutable_axes()->Add(axes->begin(), axes->end());
  const proto::Problem tiny = TinyProblem(op, spec, instance, space.assumed() ? position : -1);
  try {
    if (!RowsStandAlone(op, tiny, cut)) {
      const int prefix = position_of(size.prefix());
      if (prefix == spec.dims_size() || spec.dims(prefix) < spec.dims(position)) return;
      const std::optional<std::vector<int>> prefix_axes = AxesOf(op, spec, instance, prefix);
      if (!prefix_axes) return;
      cut.mutable_prefix_axes()->Add(prefix_axes->begin(), prefix_axes->end());
      if (!RowsStandAlone(op, tiny, cut)) return;
    }
  } catch (const Fault&) {
    return;  // The reference refuses a row without the others, as when an input numbers them.
  }
  *instance.add_batches() = std::move(cut);
}

}  // namespace assay
