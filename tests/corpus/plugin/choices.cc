// New ops with integer outputs: one with a single answer but for ties, and one with a validator.
#include <span>
#include <string>

#include "tests/corpus/plugin/corpus.h"

namespace assay::test {
namespace {

Shapes SmallRows(const Shape& dims) {
  Require(dims.size() == 2 && dims[1] > 0 && dims[0] * dims[1] < 100'000, "a small tensor");
  return {dims};
}

// A NaN counts as the lowest value.
double Rank(double value) { return std::isnan(value) ? -HUGE_VAL : value; }

struct ArgMax {
  static constexpr const char* kId = "arg_max";
  static constexpr Operand kOperands[] = {Input("x"), Output("index").Usually<int64_t>()};
  static Shapes InputShapes(const Shape& dims) { return SmallRows(dims); }
  static Shapes OutputShapes(const Shapes& in) { return {{in[0][0]}}; }
  static void Reference(RefIn x, RefOut index) {
    for (int64_t row = 0; row < x.rows(); ++row) {
      const std::span<const double> values(x.data() + row * x.width(), x.width());
      index[row] = std::ranges::max_element(values, {}, Rank) - values.begin();
    }
  }
};

enum class Pick { kFirst, kLast, kByLanes, kOffByOneWhenFar, kAddsTies, kComparesInBf16 };

template <class T>
int64_t Largest(Pick way, const T* x, int64_t width) {
  const auto rank = [&](int64_t i) {
    const float value = x[i];
    return Rank(way == Pick::kComparesInBf16 ? static_cast<float>(bf16(value)) : value);
  };
  int64_t best = 0;
  int64_t tied = 0;
  for (int64_t i = 1; i < width; ++i) {
    const bool wins_tie = way == Pick::kLast || (way == Pick::kByLanes && i % 8 > best % 8);
    if (rank(i) == rank(best)) tied += i;
    if (rank(i) > rank(best)) tied = i;
    if (rank(i) > rank(best) || (wins_tie && rank(i) == rank(best))) best = i;
  }
  if (way == Pick::kAddsTies) return std::min(tied, width - 1);
  return way == Pick::kOffByOneWhenFar && best > 4096 ? best - 1 : best;
}

template <class T>
void AddArgMax(Registry& registry, const char* name, Pick way) {
  registry.Add(name, [=](Cpu& /*cpu*/, const ArgMax& /*op*/, In<T> x, Out<int64_t> index) {
    for (int64_t row = 0; row < x.rows(); ++row)
      index.data()[row] = Largest(way, x.data() + row * x.dim(1), x.dim(1));
    return Ok();
  });
}

// Each row as 8-bit codes. Any scale will do that uses most of their range.
struct Encode {
  static constexpr const char* kId = "encode";
  static constexpr Operand kOperands[] = {Input("x"), Output("code").Usually<int8_t>().Validated(),
                                          Output("scale").Usually<float>().Validated()};
  static Shapes InputShapes(const Shape& dims) { return SmallRows(dims); }
  static Shapes OutputShapes(const Shapes& in) { return {in[0], {in[0][0]}}; }
  static double LargestSize(const RefIn& x, int64_t row) {
    double largest = 0;
    for (int64_t i = 0; i < x.width(); ++i)
      largest = std::fmax(largest, std::abs(x[row * x.width() + i]));
    return largest;
  }
  static void Reference(RefIn x, RefOut code, RefOut scale) {
    for (int64_t row = 0; row < x.rows(); ++row) scale[row] = LargestSize(x, row) / 127;
    for (int64_t i = 0; i < x.size(); ++i) {
      const double exact = x[i] / scale[i / x.width()];
      code[i] = std::isnan(exact) ? 0 : std::nearbyint(exact);
    }
  }
  static Status Validate(RefIn x, RefIn code, RefIn scale) {
    for (int64_t row = 0; row < x.rows(); ++row) {
      if (!(scale[row] <= LargestSize(x, row) / 63))
        return Error("row " + std::to_string(row) + " has too large a scale");
    }
    for (int64_t i = 0; i < x.size(); ++i) {
      const double step = scale[i / x.width()];
      if (std::abs(code[i] * step - x[i]) > 0.501 * step)
        return Error("element " + std::to_string(i) + " has not the nearest code");
    }
    return Ok();
  }
};

void AddEncode(Registry& registry, const char* name, float (*scale_for)(float),
               float (*round)(float)) {
  registry.Add(name, [=](Cpu& /*cpu*/, const Encode& /*op*/, In<float> x, Out<int8_t> code,
                         Out<float> scale) {
    for (int64_t row = 0, first = 0; row < x.rows(); ++row, first += x.dim(1)) {
      float largest = 0;
      for (int64_t i = 0; i < x.dim(1); ++i)
        largest = std::fmax(largest, std::abs(x.data()[first + i]));
      scale.data()[row] = largest > 0 ? scale_for(largest) : 0;
      for (int64_t i = first; i < first + x.dim(1); ++i) {
        const float exact = x.data()[i] / scale.data()[row];
        code.data()[i] =
            static_cast<int8_t>(std::isnan(exact) ? 0 : std::clamp(round(exact), -127.0F, 127.0F));
      }
    }
    return Ok();
  });
}

}  // namespace

void AddChoices(Registry& registry) {
  registry.AddOp<ArgMax>();
  AddArgMax<float>(registry, "right.first", Pick::kFirst);
  AddArgMax<bf16>(registry, "right.last", Pick::kLast);
  AddArgMax<f16>(registry, "right.by_lanes", Pick::kByLanes);
  AddArgMax<bf16>(registry, "wrong.off_by_one_when_far", Pick::kOffByOneWhenFar);
  AddArgMax<bf16>(registry, "wrong.adds_ties", Pick::kAddsTies);
  AddArgMax<float>(registry, "wrong.compares_in_bf16", Pick::kComparesInBf16);

  registry.AddOp<Encode>();
  const auto nearest = [](float x) { return std::round(x); };
  const auto full = [](float largest) { return largest / 127; };
  const auto power = [](float largest) { return std::exp2(std::ceil(std::log2(largest / 127))); };
  AddEncode(registry, "right.full_range", full, nearest);
  AddEncode(registry, "right.power_of_two", power, nearest);
  AddEncode(registry, "wrong.truncates", full, [](float x) { return std::trunc(x); });
  AddEncode(
      registry, "wrong.clips", [](float largest) { return largest / 128; }, nearest);
}

}  // namespace assay::test
