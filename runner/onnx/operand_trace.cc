#include "runner/onnx/operand_trace.h"

#include <algorithm>

namespace assay::importer {
namespace {

// Turns strides in a copy's output into strides in its input, if there are such.
bool Undo(const Node& copy, const Dims& output, const Dims& dims, Dims& strides) {
  // Neighbouring axes that are neighbours in the input too count as one.
  struct Run {
    int64_t size;
    int64_t in_output;
    int64_t in_input;
    int64_t reach = 0;
  };
  std::vector<Run> runs;
  for (size_t i = output.size(); i-- > 0;) {
    if (output[i] == 1) continue;
    if (!runs.empty() && copy.strides[i] == runs.back().in_input * runs.back().size) {
      runs.back().size *= output[i];
    } else {
      runs.push_back({output[i], Product(output, i + 1, output.size()), copy.strides[i]});
    }
  }
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] == 1) continue;
    const auto run =
        std::ranges::find_if(runs, [&](const Run& r) { return strides[i] < r.in_output * r.size; });
    if (run == runs.end() || strides[i] <= 0 || strides[i] % run->in_output != 0) return false;
    const int64_t step = strides[i] / run->in_output;
    run->reach += (dims[i] - 1) * step;
    if (run->reach >= run->size) return false;
    strides[i] = step * run->in_input;
  }
  return copy.offset == 0;
}

}  // namespace

std::optional<TracedOperand> TraceOperand(const Matcher& m, ValueId x, const Dims& dims,
                                          Dims strides, const Dims& wanted, bool scalable) {
  std::optional<TracedOperand> earliest;
  double factor = 1;
  while (x != kAbsent && m.b.elements(x) == Product(dims)) {
    x = m.Uncast(x);
    bool fits = &m.b.dtype(x) == &m.type();
    for (size_t i = 0; i < dims.size(); ++i)
      fits = fits && (dims[i] == 1 || strides[i] == wanted[i]);
    if (fits) earliest = {x, factor};
    const Node* node = m.IsPrivate(x) ? m.Maker(x) : nullptr;
    if (node == nullptr) break;
    if (node->kind == Node::Kind::kView ||
        (node->kind == Node::Kind::kCopy && Undo(*node, m.b.dims(x), dims, strides))) {
      x = node->inputs[0];
    } else {
      x = scalable ? m.Unscaled(x, factor) : kAbsent;
    }
  }
  return earliest;
}

}  // namespace assay::importer
