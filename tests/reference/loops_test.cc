// The references against plain loops, on seeded small shapes.
#include <cmath>
#include <complex>
#include <numbers>

#include "assay/ops.h"
#include "tests/reference/driver.h"

namespace assay::test {
namespace {

// Runs `body` with each of a few seeds.
template <class Body>
void Repeat(int count, Body body) {
  for (int seed = 0; seed < count; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Dice dice(seed);
    body(dice);
  }
}

template <class Formula>
Array Tabulate(const Shape& shape, Formula formula) {
  Array array = Array::Of(shape);
  for (const Shape& index : Indices(shape)) array(index) = formula(index);
  return array;
}

template <class Term>
double Sum(int64_t count, Term term) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += term(i);
  return sum;
}

// Turns some axes into 1.
Shape Thinned(Shape shape, Dice& dice) {
  for (int64_t& size : shape) size = dice.Flip() ? size : 1;
  return shape;
}

TEST(PlainLoops, Activations) {
  const Array x = Dice(0).Fill({7, 33}, -8, 8);
  const Array up = Dice(1).Fill(x.shape);
  const auto mapped = [&](auto f) {
    return Tabulate(x.shape, [&](const Shape& i) { return f(x(i)); });
  };
  const auto silu = [](double v) { return v * (1 + std::tanh(v / 2)) / 2; };
  EXPECT_TRUE(Near(Driver(Gelu())({x}),
                   mapped([](double v) { return v / 2 * (1 + std::erf(v / std::sqrt(2))); })));
  EXPECT_TRUE(
      Near(Driver(Gelu{{}, true})({x}), mapped([](double v) {
             return v / 2 *
                    (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (v + 0.044715 * v * v * v)));
           })));
  EXPECT_TRUE(Near(Driver(Silu())({x}), mapped(silu)));
  EXPECT_TRUE(Near(Driver(HardSwish())({x}),
                   mapped([](double v) { return v < -3 ? 0 : (v > 3 ? v : v * (v + 3) / 6); })));
  EXPECT_TRUE(Near(Driver(SwiGlu())({x, up}),
                   Tabulate(x.shape, [&](const Shape& i) { return silu(x(i)) * up(i); })));
}

TEST(PlainLoops, RowOps) {
  Repeat(10, [](Dice& dice) {
    const Shape shape = {dice.Between(1, 3), dice.Between(1, 3), dice.Between(1, 19)};
    const int64_t width = shape[2];
    const Array x = dice.Fill(shape);
    const Array other = dice.Fill(shape);
    const Array gain = dice.Fill({width});
    const Array bias = dice.Fill({width});
    const auto mean = [&](const Array& of, const Shape& i, auto f) {
      return Sum(width, [&](int64_t j) { return f(of({i[0], i[1], j})); }) / width;
    };
    const auto rms = [&](const Array& of) {
      return Tabulate(shape, [&](const Shape& i) {
        return of(i) * gain(i) / std::sqrt(mean(of, i, [](double v) { return v * v; }) + 0.25);
      });
    };
    EXPECT_TRUE(Near(Driver(RmsNorm{0.25F})({x, gain}), rms(x)));

    const Array sum = Tabulate(shape, [&](const Shape& i) { return x(i) + other(i); });
    const std::vector<Result> added = Driver(AddRmsNorm{0.25F}).Evaluate({x, other, gain});
    EXPECT_TRUE(Near(added[0], rms(sum)));
    EXPECT_TRUE(Near(added[1], sum));

    const Array layer = Tabulate(shape, [&](const Shape& i) {
      const double centre = mean(x, i, [](double v) { return v; });
      const double variance = mean(x, i, [](double v) { return v * v; }) - centre * centre;
      return (x(i) - centre) / std::sqrt(variance + 0.25) * gain(i) + bias(i);
    });
    EXPECT_TRUE(Near(Driver(LayerNorm{0.25F})({x, gain, bias}), layer));

    const Array softmax = Tabulate(shape, [&](const Shape& i) {
      return std::exp(x(i)) / width / mean(x, i, [](double v) { return std::exp(v); });
    });
    EXPECT_TRUE(Near(Driver(Softmax())({x}), softmax));
    EXPECT_TRUE(Near(Driver(LogSoftmax())({x}),
                     Tabulate(shape, [&](const Shape& i) { return std::log(softmax(i)); })));
  });
}

TEST(PlainLoops, Broadcasting) {
  Repeat(30, [](Dice& dice) {
    const Shape full = dice.Dims(4, 2, 4);
    const Shape left = Thinned(full, dice);
    const Shape right = Thinned(Shape(full.begin() + dice.Between(0, 4), full.end()), dice);
    const Array a = dice.Fill(left);
    const Array b = dice.Fill(right);
    Shape shape = left;
    for (size_t i = 1; i <= right.size(); ++i) {
      shape[4 - i] = std::max(shape[4 - i], right[right.size() - i]);
    }
    EXPECT_TRUE(
        Near(Driver(Sub())({a, b}), Tabulate(shape, [&](const Shape& i) { return a(i) - b(i); })));
    EXPECT_TRUE(
        Near(Driver(Div())({b, a}), Tabulate(shape, [&](const Shape& i) { return b(i) / a(i); })));
  });
}

// Each dimension in turn spans more than one of the reference's blocks.
TEST(PlainLoops, MatMulAndItsMagnitudes) {
  Dice dice(0);
  for (const Shape& dims : {Shape{1159, 2, 3}, {2, 531, 3}, {7, 19, 515}, {3, 2, 0}}) {
    const Array a = dice.Fill({2, dims[0], dims[2]});
    const Array b = dice.Fill({2, dims[2], dims[1]});
    const auto summed = [&](auto f) {
      return Tabulate({2, dims[0], dims[1]}, [&](const Shape& i) {
        return Sum(dims[2], [&](int64_t k) { return f(a({i[0], i[1], k}) * b({i[0], k, i[2]})); });
      });
    };
    const Result c = Driver(MatMul())({a, b});
    EXPECT_TRUE(Near(c, summed([](double v) { return v; })));
    EXPECT_TRUE(
        Near({c.shape, c.magnitude}, summed([](double v) { return std::abs(v); }), 0x1p-15));
    EXPECT_EQ(c.terms, dims[2]);
  }
}

TEST(PlainLoops, Gemm) {
  Repeat(20, [](Dice& dice) {
    const Gemm op{dice.Flip(), dice.Flip(), 0.5F, -3};
    const Shape shape = dice.Dims(2, 1, 7);
    const int64_t depth = dice.Between(1, 7);
    const auto turned = [](bool transposed, int64_t row, int64_t column) {
      return transposed ? Shape{column, row} : Shape{row, column};
    };
    const Array a = dice.Fill(turned(op.transpose_a, shape[0], depth));
    const Array b = dice.Fill(turned(op.transpose_b, depth, shape[1]));
    const Array bias = dice.Fill(Thinned(shape, dice));
    const Array y = Tabulate(shape, [&](const Shape& i) {
      return -3 * bias(i) +
             0.5 * Sum(depth, [&](int64_t k) {
               return a(turned(op.transpose_a, i[0], k)) * b(turned(op.transpose_b, k, i[1]));
             });
    });
    EXPECT_TRUE(Near(Driver(op)({a, b, bias}), y));
  });
}

// Calls `visit(r, s, h, w)` for each tap of the window of output `at` that lies within `margins`
// around x.
template <class Op, class Visit>
void ForEachTap(const Op& op, const Shape& window, const Shape& x, const Shape& at,
                const Shape& margins, Visit visit) {
  for (const Shape& tap : Indices(window)) {
    const int64_t h = at[2] * op.strides[0] + tap[0] * op.dilations[0] - op.pads[0];
    const int64_t w = at[3] * op.strides[1] + tap[1] * op.dilations[1] - op.pads[1];
    if (h < -margins[0] || w < -margins[1] || h >= x[2] + margins[2] || w >= x[3] + margins[3]) {
      continue;
    }
    visit(tap[0], tap[1], h, w);
  }
}

// Counts windows by sliding one along.
template <class Op>
int64_t Windows(const Op& op, const Shape& window, const Shape& x, int axis, bool ceil_mode) {
  const int64_t reach = (window[axis] - 1) * op.dilations[axis] + 1;
  const int64_t end = x[2 + axis] + op.pads[2 + axis];
  int64_t count = 0;
  int64_t start = -op.pads[axis];
  for (; start + reach <= end; start += op.strides[axis]) ++count;
  const bool left_over = start - op.strides[axis] + reach < end;
  return count + (ceil_mode && left_over && start < x[2 + axis] ? 1 : 0);
}

TEST(PlainLoops, Conv) {
  Repeat(20, [](Dice& dice) {
    const Conv op{dice.Dims(2, 1, 3), dice.Dims(4, 0, 3), dice.Dims(2, 1, 2), dice.Between(1, 3)};
    const Shape window = dice.Dims(2, 1, 3);
    const int64_t channels = dice.Between(1, 3);
    const int64_t filters = dice.Between(1, 3);
    const Array x = dice.Fill({2, channels * op.groups, dice.Between(5, 7), dice.Between(5, 7)});
    const Array weights = dice.Fill({filters * op.groups, channels, window[0], window[1]});
    const Array bias = dice.Fill({filters * op.groups});
    const Shape shape = {2, filters * op.groups, Windows(op, window, x.shape, 0, false),
                         Windows(op, window, x.shape, 1, false)};
    const Array y = Tabulate(shape, [&](const Shape& i) {
      double sum = bias({i[1]});
      ForEachTap(op, window, x.shape, i, Shape(4), [&](int64_t r, int64_t s, int64_t h, int64_t w) {
        sum += Sum(channels, [&](int64_t c) {
          return x({i[0], i[1] / filters * channels + c, h, w}) * weights({i[1], c, r, s});
        });
      });
      return sum;
    });
    EXPECT_TRUE(Near(Driver(op)({x, weights, bias}), y));
  });
}

TEST(PlainLoops, Pools) {
  Repeat(40, [](Dice& dice) {
    const PoolOp op{
        {},         dice.Dims(2, 2, 4), dice.Dims(2, 1, 3), dice.Dims(4, 0, 1), dice.Dims(2, 1, 2),
        dice.Flip()};
    const Array x = dice.Fill({2, 2, dice.Between(7, 10), dice.Between(7, 10)}, -3, -1);
    const Shape shape = {2, 2, Windows(op, op.window, x.shape, 0, op.ceil_mode),
                         Windows(op, op.window, x.shape, 1, op.ceil_mode)};
    Array largest = Array::Of(shape);
    Array mean = largest;
    Array padded_mean = largest;
    for (const Shape& i : Indices(shape)) {
      std::vector<double> seen;
      int padded = 0;
      ForEachTap(op, op.window, x.shape, i, Shape(4), [&](int64_t, int64_t, int64_t h, int64_t w) {
        seen.push_back(x({i[0], i[1], h, w}));
      });
      ForEachTap(op, op.window, x.shape, i, op.pads, [&](auto...) { ++padded; });
      const double sum = Sum(std::ssize(seen), [&](int64_t k) { return seen[k]; });
      largest(i) = *std::max_element(seen.begin(), seen.end());
      mean(i) = sum / seen.size();
      padded_mean(i) = sum / padded;
    }
    EXPECT_TRUE(Near(Driver(MaxPool{op})({x}), largest));
    EXPECT_TRUE(Near(Driver(AveragePool{op, false})({x}), mean));
    EXPECT_TRUE(Near(Driver(AveragePool{op, true})({x}), padded_mean));
  });
}

TEST(PlainLoops, RopeIsAComplexProduct) {
  Repeat(20, [](Dice& dice) {
    const Rope op{dice.Flip()};
    const int64_t pairs = dice.Between(1, 5);
    const Array x = dice.Fill({2, 4, 3, 2 * pairs + dice.Between(0, 3)});
    const Array cos = dice.Fill({4, pairs});
    const Array sin = dice.Fill({4, pairs});
    Array y = x;
    for (const Shape& i : Indices({2, 4, 3, pairs})) {
      const Shape real = {i[0], i[1], i[2], op.interleaved ? 2 * i[3] : i[3]};
      const Shape imaginary = {i[0], i[1], i[2], op.interleaved ? 2 * i[3] + 1 : i[3] + pairs};
      const std::complex turned =
          std::complex(x(real), x(imaginary)) * std::complex(cos({i[1], i[3]}), sin({i[1], i[3]}));
      y(real) = turned.real();
      y(imaginary) = turned.imag();
    }
    EXPECT_TRUE(Near(Driver(op)({x, cos, sin}), y));
  });
}

TEST(PlainLoops, Attention) {
  Repeat(40, [](Dice& dice) {
    const Attention op{dice.Flip() ? 0 : 0.75F, dice.Flip(), dice.Flip(), dice.Flip()};
    const int64_t groups = dice.Between(1, 2);
    const int64_t heads = groups * dice.Between(1, 3);
    const int64_t queries = dice.Between(0, 7) == 0 ? 35 : dice.Between(1, 6);
    const int64_t keys = dice.Between(1, 6);
    const int64_t depth = dice.Between(1, 5);
    const int64_t width = dice.Between(1, 4);
    const auto at = [&](int64_t b, int64_t head, int64_t position, int64_t d) {
      return op.heads_inside ? Shape{b, position, head, d} : Shape{b, head, position, d};
    };
    const Array q = dice.Fill(at(2, heads, queries, depth));
    const Array k = dice.Fill(at(2, groups, keys, depth));
    const Array v = dice.Fill(at(2, groups, keys, width));
    const Array bias = dice.Fill(Thinned({2, heads, queries, keys}, dice));
    Array y = Array::Of(at(2, heads, queries, width));
    Array lse = Array::Of({2, heads, queries});
    double pairs = 0;
    for (const Shape& i : Indices(lse.shape)) {
      const int64_t g = i[1] * groups / heads;
      std::vector<double> powers;
      for (int64_t j = 0; j < keys; ++j) {
        if (op.causal && j > i[2] + (op.align_end ? keys - queries : 0)) break;
        const double dot = Sum(
            depth, [&](int64_t d) { return q(at(i[0], i[1], i[2], d)) * k(at(i[0], g, j, d)); });
        const double scaled = op.scale == 0 ? dot / std::sqrt(depth) : dot * op.scale;
        powers.push_back(std::exp(scaled + bias({i[0], i[1], i[2], j})));
      }
      const int64_t seen = std::ssize(powers);
      const double total = Sum(seen, [&](int64_t j) { return powers[j]; });
      lse(i) = std::log(total);
      pairs += seen;
      for (int64_t e = 0; e < width; ++e) {
        y(at(i[0], i[1], i[2], e)) =
            Sum(seen, [&](int64_t j) { return powers[j] / total * v(at(i[0], g, j, e)); });
      }
    }
    const std::vector<Result> results = Driver(op).Evaluate({q, k, v, bias});
    EXPECT_TRUE(Near(results[0], y));
    EXPECT_TRUE(Near(results[1], lse));
    double flops = 0;
    Driver(op).OutputShapes({q.shape, k.shape, v.shape}, &flops);
    EXPECT_EQ(flops, 2 * pairs * (depth + width));
  });
}

}  // namespace
}  // namespace assay::test
