// Mamba's selective scan.
//
// The error terms follow the recurrence, and decay as the state does. They admit a scan in chunks,
// which takes each decay from two sums of exponents and rounds its factors to the dtype.
#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <vector>

#include "reference/families.h"
#include "reference/inputs.h"
#include "reference/matrix.h"
#include "reference/shapes.h"

namespace assay::reference {
namespace {

// The state of one head, as [P,N].
struct ScanState {
  void Reset(int64_t rows, int64_t columns) {
    value = magnitude = sensitivity = squares = Matrix::Zero(rows, columns);
  }

  Matrix value;
  Matrix magnitude;
  Matrix sensitivity;
  Matrix squares;  // Of the terms.
};

struct SelectiveScanDefinition : SelectiveScan {
  static constexpr const char* kShape = "BxLxHxPxGxN";
  // The most steps whose exponents a kernel is taken to add up.
  static constexpr int64_t kLongestChunk = 256;

  static Shapes InputShapes(const Shape& dims) {
    RequireRank("the shape", dims, 6, kShape);
    const Shape x = {dims[0], dims[1], dims[2], dims[3]};
    const Shape b = {dims[0], dims[1], dims[4], dims[5]};
    return {x, {x[0], x[1], x[2]},       {x[2], b[3]}, b, b, {x[2]}, {x[2]},
            x, {x[0], x[2], x[3], b[3]}, {x[0], x[1]}};
  }
  static Shapes OutputShapes(const Shapes& in) {
    const Shape& x = in[0];
    const Shape& b = in[3];
    RequireRank("x", x, 4, "[B,L,H,P]");
    RequireRank("b", b, 4, "[B,L,G,N]");
    RequireRows("x", x);
    RequireRows("b", b);
    Require(x[2] > 0 && b[2] > 0 && x[2] % b[2] == 0,
            "expected H to be a positive multiple of G, found x" + Text(x) + " and b" + Text(b));
    const Shapes expected = InputShapes({x[0], x[1], x[2], x[3], b[2], b[3]});
    for (const size_t i : {1, 3, 4}) RequireShape(kOperands[i].abi.name, in[i], expected[i]);
    if (in[2] != Shape{x[2], 1}) RequireShape("a", in[2], expected[2]);
    for (size_t i = 5; i < expected.size(); ++i)
      RequireOptional(kOperands[i].abi.name, in[i], expected[i]);
    return {x, expected[8]};
  }
  static double Flops(const Shapes& in) { return 6 * Count(in[0]) * in[3][3]; }

  // Plain heads remember from one step to hundreds, and under `long_memory` tens of thousands.
  // `long_steps` has a dt near 100 now and then, where a plain softplus overflows.
  void MakeInputs(InputMaker& maker) const {
    const std::string_view recipe = maker.recipe();
    Draws draws(maker);
    Change(maker.input(1), [&](double value) {
      if (recipe == "long_steps" && draws.Chance(0.125)) return draws.OneOf({21, 100}) + value;
      return softplus ? value - 2 : 0x1p-6 + std::abs(value) / 4;
    });
    Change(maker.input(2), [&](double value) {
      return -(0.5 + std::abs(value)) *
             (recipe == "long_memory" ? 0x1p-12 : draws.PowerOfTwo(-6, 2));
    });
    if (!softplus) Change(maker.input(6), [](double value) { return std::abs(value) / 8; });
    const Tensor sequence = maker.input(9);
    for (int64_t i = 0; i < sequence.size(); ++i) {
      const int64_t step = i % sequence.width();
      const double chance =
          step % 64 <= 1 ? 0.3 : std::max(2 / static_cast<double>(sequence.width()), 0x1p-8);
      sequence[i] = step == 0 ? 0 : sequence[i - 1] + (draws.Chance(chance) ? 1 : 0);
    }
  }

  // Δ, and how far it moves. A softplus that adds 1 is off by a rounding of 1.
  std::pair<double, double> StepSize(double dt, double bias) const {
    const double sum = dt + bias;
    const double parts = std::abs(dt) + std::abs(bias);
    if (!softplus) return {sum, parts};
    const double size = std::max(sum, 0.0) + std::log1p(std::exp(-std::abs(sum)));
    return {size, size + 0.25 + parts * std::min(size, 1.0)};
  }

  void Reference(RefIn x, RefIn dt, RefIn a, RefIn b, RefIn c, RefIn d, RefIn dt_bias, RefIn z,
                 RefIn state, RefIn sequence, RefOut y, RefOut new_state) const {
    const int64_t length = x.dim(1);
    const int64_t heads = x.dim(2);
    const int64_t rows = x.width();
    const int64_t columns = b.width();
    y.SetTerms(columns + 1);
    y.SetExact();
    new_state.SetTerms(1);
    ScanState h;
    std::vector<double> exponents(length + 1);
    Eigen::Array<double, 1, Eigen::Dynamic> rates;
    Eigen::Array<double, 1, Eigen::Dynamic> decay;
    Eigen::Array<double, 1, Eigen::Dynamic> drift;
    for (int64_t pair = 0; pair < x.dim(0) * heads; ++pair) {
      const int64_t head = pair % heads;
      rates = Rows(a).row(head).replicate(1, columns / a.width());
      h.Reset(rows, columns);
      if (state.present()) h.value = Rows(state).middleRows(pair * rows, rows);
      h.magnitude = h.value.abs();
      h.squares = h.value.square();
      for (int64_t t = 0, token = pair / heads * length; t < length; ++t, ++token) {
        if (sequence.present() && t > 0 && sequence[token] != sequence[token - 1])
          h.Reset(rows, columns);
        const int64_t row = token * heads + head;
        const int64_t group = token * b.dim(2) + head / (heads / b.dim(2));
        const auto [step, moved] = StepSize(dt[row], dt_bias.present() ? dt_bias[head] : 0);
        exponents[t + 1] = exponents[t] + std::abs(step);
        decay = (step * rates).exp();
        drift =
            1 + rates.abs() *
                    (moved +
                     (exponents[t + 1] - exponents[std::max<int64_t>(t - kLongestChunk, 0)]) / 4);
        for (int64_t p = 0; p < rows; ++p) {
          const auto term = x[row * rows + p] * Rows(b).row(group);
          h.sensitivity.row(p) =
              decay * (h.sensitivity.row(p) + drift * h.magnitude.row(p)) + moved * term.abs();
          h.value.row(p) = decay * h.value.row(p) + step * term;
          h.magnitude.row(p) = decay * h.magnitude.row(p) + (step * term).abs();
          h.squares.row(p) = decay.square() * h.squares.row(p) + (step * term).square();
          const int64_t i = row * rows + p;
          SetOutput(h, p, Rows(c).row(group), d.present() ? d[head] * x[i] : 0,
                    z.present() ? &z.data()[i] : nullptr, y, i);
        }
      }
      if (!new_state.present()) continue;
      const auto own = [&](double* array) {
        return Rows(new_state, array).middleRows(pair * rows, rows);
      };
      own(new_state.data()) = h.value;
      own(new_state.sensitivity()) = h.sensitivity + h.magnitude + kClampedExp;
      own(new_state.typical_staged()) = (2 * h.squares).sqrt();
      own(new_state.staged()) = (kMostOverTypical * (2 * h.squares).sqrt()).min(2 * h.magnitude);
    }
  }

  // Element i of y, from row p of the state.
  template <class Weights>
  static void SetOutput(const ScanState& h, int64_t p, const Weights& c, double skipped,
                        const double* z, const RefOut& y, int64_t i) {
    const double scanned = (c * h.value.row(p)).sum();
    const double size = (c.abs() * h.magnitude.row(p)).sum() + std::abs(skipped);
    const double gate = z != nullptr ? *z / (1 + std::exp(-*z)) : 1;
    const double sum = scanned + skipped;
    const double typical =
        std::sqrt((c.square() * (2 * h.squares.row(p) + h.value.row(p).square())).sum() +
                  scanned * scanned + sum * sum);
    y[i] = gate * sum;
    y.magnitude()[i] = std::abs(gate) * size;
    y.sensitivity()[i] = std::abs(gate) * (c.abs() * h.sensitivity.row(p)).sum() +
                         (z != nullptr ? std::abs(*z * sum) : 0);
    y.typical_staged()[i] = std::abs(gate) * typical;
    y.staged()[i] = std::abs(gate) * kMostOverTypical * std::min(typical, size);
  }

  static std::string OutputAxes() { return "batch,step,head,column;batch,head,column,state"; }

  // Mamba has P = 1, and Mamba-2 has one rate for each head.
  static void CaseSpace(Space& space) {
    space.AddSize("B", {2, 1}).Most(8).Longest(300).Batch();
    space.AddSize("L", {64, 1, 16, 256}).Most(1024).Longest(5000).WhenLong("long_memory");
    space.AddSize("G", {1, 2}).Most(8).Longest(8);
    space.AddSize("H", {2, 4, 1}).Times("G").Most(64).Longest(300);
    space.AddSize("P", {1, 16, 64}).Most(80).Longest(128);
    space.AddSize("N", {16, 8, 64}).Most(128).Longest(256);
    space.AddModes({"L=1,state,new_state"});
    space.AddOptions({"", "a={H}x1"});
    space.AddOptions({"", "d"});
    space.AddOptions({"", "dt_bias"});
    space.AddOptions({"", "z"});
    space.AddOptions({"", "state"});
    space.AddOptions({"", "new_state"});
    space.AddOptions({"", "sequence"});
    space.AddOptions({"", "softplus=false"});
    space.AddRecipes({"long_memory", "long_steps", "positive", "outliers"});
  }

  static void Cases(CaseList& cases) {
    cases.Since(2);
    const auto whole = [&](const Shape& dims) -> Case& {
      return cases.Add(dims).With("d").With("dt_bias").With("z");
    };
    for (const char* recipe : {"", "long_memory", "long_steps"}) {
      cases.Add({1, 2100, 3, 1, 1, 16}).With("new_state").Recipe(recipe);
      cases.Add({1, 300, 4, 8, 2, 16})
          .Reshape("a", {4, 1})
          .With("state")
          .With("new_state")
          .Recipe(recipe);
    }
    whole({2, 19, 6, 5, 3, 7}).With("state").With("new_state").Probe();
    whole({1, 300, 2, 8, 1, 16}).Reshape("a", {2, 1}).With("sequence").With("new_state");
    whole({3, 1, 4, 64, 2, 32}).Reshape("a", {4, 1}).With("state").With("new_state");
    cases.Add({2, 32, 16, 1, 1, 16}).Probe();
    cases.Add({0, 16, 2, 8, 1, 16});
    whole({1, 32, 1536, 1, 1, 16}).Timed();                        // Mamba 130M
    whole({1, 16, 24, 64, 1, 128}).Reshape("a", {24, 1}).Timed();  // Mamba-2 130M
    TimeOnGpus(whole({1, 2048, 24, 64, 1, 128}).Reshape("a", {24, 1}));
  }
};

}  // namespace

void AddSelectiveScan(Registry& registry) { registry.AddOp<SelectiveScanDefinition>(); }

}  // namespace assay::reference
