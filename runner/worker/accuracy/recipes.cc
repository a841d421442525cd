#include "runner/worker/accuracy/recipes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <future>
#include <limits>

namespace assay {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// One row of the target operand. It arrives holding bell-shaped values.
struct Row {
  int64_t size() const { return static_cast<int64_t>(values.size()); }
  // The first, the last or some other column, by turns.
  int64_t Spot() const { return Pick<int64_t>({size() - 1, 0, random.Below(1, size())}); }
  template <class T>
  T Pick(std::initializer_list<T> choices) const {
    return choices.begin()[index % static_cast<int64_t>(choices.size())];
  }
  void Map(double scale, double shift) const {
    for (double& value : values) value = value * scale + shift;
  }

  std::span<double> values;
  int64_t index;
  int64_t count;
  Random random;
  const DType& dtype;
};

// Rows differ in scale and their mean is not zero. That shows a kernel that uses another row's
// statistics, or counts padding among its elements.
double PlainValue(double value, uint64_t row_bits) {
  const double scale = 0.5 + 1.5 * ToUniform(row_bits);
  return value * scale + 0.25 * scale;
}

void Plain(const Row& row) {
  const uint64_t bits = row.random.Bits(0);
  for (double& value : row.values) value = PlainValue(value, bits);
}

// As far from zero as leaves values with a spread of 1 apart.
double FarMean(const DType& dtype) {
  return dtype.precision > 11 ? 4096 : std::ldexp(1, std::min(dtype.precision - 2, 8));
}

void Offset(const Row& row) {
  const double mean = FarMean(row.dtype);
  row.Map(1, row.Pick({mean, -mean, mean / 4}));
}

void NearZero(const Row& row) {
  const int lowest = std::max(row.dtype.min_exponent + 1, -40);
  for (int64_t i = 0; i < row.size(); ++i) {
    const uint64_t bits = row.random.Bits(i);
    const auto exponent = static_cast<int>(bits % static_cast<uint64_t>(std::max(-6 - lowest, 1)));
    row.values[i] = std::ldexp(1 + ToUniform(bits), lowest + exponent);
  }
}

void Large(const Row& row) { row.Map(std::min(1000.0, row.dtype.highest / 4), 0); }

void Tiny(const Row& row) { row.Map(std::ldexp(1, row.Pick({-8, -10, -12, -6, -9, -11, -7})), 0); }

// Wider types get f16's range: products of their own subnormals would underflow in f32 anyway.
void Subnormal(const Row& row) {
  row.Map(std::ldexp(1, std::max(row.dtype.min_exponent, -14) - 2), 0);
}

void Outliers(const Row& row) {
  for (int64_t i = 0; i < row.size(); i += 64) {
    row.values[i + row.random.Below(i, std::min<int64_t>(64, row.size() - i))] *= 200;
  }
}

// The last offset is a power of two, so that a kernel can multiply it by log2(e) without a rounding
// error in the hundreds.
void Negative(const Row& row) {
  row.Map(4, -std::min(row.Pick({200.0, 2e4, 0x1p34}), 0.9 * row.dtype.highest));
}

void Ramp(const Row& row, double sign) {
  const double step = sign * row.Pick({400.0, 40.0, 4.0}) / static_cast<double>(row.size());
  for (int64_t i = 0; i < row.size(); ++i) row.values[i] += step * static_cast<double>(i);
}

void Constant(const Row& row) { row.Map(0, row.index == 1 ? 0 : 3 * ToBell(row.random.Bits(0))); }

void Dominant(const Row& row) { row.values[row.Spot()] += 30; }

void Masked(const Row& row) {
  const int64_t size = row.size();
  const auto mask = [&](int64_t begin, int64_t end) {
    std::fill(row.values.begin() + begin, row.values.begin() + end, -HUGE_VAL);
  };
  const int64_t kept = row.random.Below(0, size);
  const double value = row.values[kept];
  if (row.count >= 4 && row.index == row.count - 1) return mask(0, size);
  switch (row.index % 4) {
    case 0:
      return mask(0, size - 1 - size / 8);
    case 1:
      return mask(kept + 1, size);
    case 2:
      return mask(size / 4, size - 1 - size / 4 > size / 4 ? size - 1 - size / 4 : size / 4);
    default:
      mask(0, size);
      row.values[kept] = value;
  }
}

// The same runs, of the lowest finite number.
void MaskedLowest(const Row& row) {
  Masked(row);
  for (double& value : row.values) value = std::max(value, row.dtype.lowest);
}

void NanRows(const Row& row) {
  Plain(row);
  if (row.index >= row.count / 2) row.Map(0, kNan);
}

void PlantNan(const Row& row) {
  Plain(row);
  if (row.index == row.count / 2) row.values[row.random.Below(1, row.size())] = kNan;
}

void Sparse(const Row& row) {
  row.Map(0, 0);
  for (int i = 0; i < 48; ++i) {
    const int64_t column = i < 2 ? i * (row.size() - 1) : row.random.Below(2 * i, row.size());
    row.values[column] = std::array{-2, -1, 1, 2}[row.random.Below(2 * i + 1, 4)];
  }
}

// Both ends of the row, and two other places.
std::array<int64_t, 4> FourSpots(const Row& row) {
  return {0, row.size() - 1, row.random.Below(1, row.size()), row.random.Below(2, row.size())};
}

void Spikes(const Row& row) {
  row.Map(0, 0);
  for (const int64_t i : FourSpots(row))
    row.values[i] = 256 * (1 + ToUniform(row.random.Bits(3 + i)));
}

void MostlyMasked(const Row& row) {
  std::ranges::fill(row.values, -HUGE_VAL);
  for (const int64_t i : FourSpots(row)) row.values[i] = ToUniform(row.random.Bits(3 + i));
}

void ZeroMax(const Row& row) {
  for (double& value : row.values) value = -std::abs(value) - 0x1p-6;
  row.values[row.Spot()] = -0.0;
}

// Every value of a narrow type. For f32, every exponent, and half of the elements where
// activations bend. The top binades, where formulas overflow in their own ways, become zeros.
void Sweep(const Row& row) {
  for (int64_t i = 0; i < row.size(); ++i) {
    auto bits = static_cast<uint32_t>((row.index * row.size() + i) % 65536);
    double& value = row.values[i];
    if (row.dtype.abi.bits == 32 && bits % 2 == 1) {
      value = value / 4 + (bits - 32768.0) / (bits % 4 == 1 ? 256 : 4096);
      continue;
    }
    if (row.dtype.abi.bits == 32) bits = (bits << 16U) | (row.random.Bits(i) & 0x1FFFFU);
    Decode(row.dtype, reinterpret_cast<const std::byte*>(&bits), 0, {&value, 1});
    if (std::abs(value) > 0x1p126) value = 0;
  }
}

struct Recipe {
  std::string_view name;
  void (*shape)(const Row&);
};

constexpr std::array<Recipe, 24> kRecipes = {{
    {"positive", nullptr},
    {"integers", nullptr},
    {"sparse", &Sparse},
    {"offset", &Offset},
    {"large", &Large},
    {"tiny", &Tiny},
    {"subnormal", &Subnormal},
    {"outliers", &Outliers},
    {"negative", &Negative},
    {"rising", [](const Row& row) { Ramp(row, 1); }},
    {"falling", [](const Row& row) { Ramp(row, -1); }},
    {"constant", &Constant},
    {"dominant", &Dominant},
    {"masked", &Masked},
    {"nan", &PlantNan},
    {"sweep", &Sweep},
    {"all_tiny", nullptr},
    {"shifted", [](const Row& row) { row.Map(1, FarMean(row.dtype)); }},
    {"near_zero", &NearZero},
    {"lowest", &MaskedLowest},
    {"nan_rows", &NanRows},
    {"spikes", &Spikes},
    {"mostly_masked", &MostlyMasked},
    {"zero_max", &ZeroMax},
}};

// A stretch of a tensor.
struct Piece {
  int64_t first;
  std::span<double> values;
};

template <class Make>
void Draw(const Random& random, const Piece& piece, const Make& make) {
  std::array<uint64_t, 512> bits;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  for (size_t done = 0; done < piece.values.size(); done += bits.size()) {
    const size_t count = std::min(bits.size(), piece.values.size() - done);
    random.Fill(piece.first + done, {bits.data(), count});
    for (size_t i = 0; i < count; ++i) piece.values[done + i] = make(bits[i]);
  }
}

void DrawBase(const InputFill& how, const Random& random, const Piece& piece) {
  const DType& dtype = *how.dtype;
  if (!dtype.floating()) {
    if (dtype.abi.bits > 8) return static_cast<void>(std::ranges::fill(piece.values, 0));
    const uint64_t mask = (1U << dtype.abi.bits) - 1;
    Draw(random, piece,
         [&](uint64_t bits) { return dtype.lowest + static_cast<int>(bits & mask); });
  } else if (how.fill != kAssayFillSigned) {
    const double rare_sign = how.fill == kAssayFillGain ? -1 : 1;
    Draw(random, piece, [&](uint64_t bits) {
      return (0.5 + 1.5 * ToUniform(bits)) * (bits % 8 == 0 ? rare_sign : 1);
    });
  } else if (how.recipe == "positive") {
    Draw(random, piece, [](uint64_t bits) { return ToUniform(bits); });
  } else if (how.recipe == "integers" || how.recipe == "sparse") {
    Draw(random, piece, [](uint64_t bits) { return std::floor(5 * ToUniform(bits)) - 2; });
  } else {
    Draw(random, piece, [](uint64_t bits) { return ToBell(bits); });
  }
}

// What Plain does to each row of `piece`. Where rows are short, drawing for one at a time would
// take most of the time.
void PlainRows(const Random& random, int64_t width, const Piece& piece) {
  std::vector<uint64_t> bits(piece.values.size() / width);
  random.FillFromForks(1 + piece.first / width, bits);
  if (width == 1) {
    std::ranges::transform(piece.values, bits, piece.values.begin(), PlainValue);
    return;
  }
  for (size_t row = 0; row < bits.size(); ++row) {
    for (double& value : piece.values.subspan(row * width, width))
      value = PlainValue(value, bits[row]);
  }
}

// Fills `piece`, which holds whole rows of a tensor that has `rows` in all.
void FillRows(const InputFill& how, const Random& random, int64_t rows, const Piece& piece) {
  DrawBase(how, random.Fork(0), piece);
  if (!how.dtype->floating()) return;
  if (how.recipe == "all_tiny" && how.fill != kAssayFillGain) {
    // A positive operand is scaled as a variance is. Types with few exponents have little room.
    const double scale = how.dtype->min_exponent < -100 ? 0x1p-14 : 0x1p-2;
    for (double& value : piece.values)
      value *= how.fill == kAssayFillSigned ? scale : scale * scale;
  }

  const auto* recipe = std::ranges::find(kRecipes, how.recipe, &Recipe::name);
  const auto shape = recipe == kRecipes.end() ? &Plain : recipe->shape;
  const bool fits =
      how.fill == kAssayFillSigned || (how.fill == kAssayFillPositive && shape == &NearZero);
  if (how.target && shape == &Plain && fits) {
    PlainRows(random, how.width, piece);
  } else if (how.target && shape != nullptr && fits) {
    int64_t row = piece.first / how.width;
    for (size_t at = 0; at < piece.values.size(); at += how.width, ++row)
      shape({piece.values.subspan(at, how.width), row, rows, random.Fork(1 + row), *how.dtype});
  }
  if (how.target &&
      (how.recipe == "sweep" || how.recipe == "subnormal" || how.recipe == "zero_max"))
    return;
  // Kernels may read subnormal inputs as zero, so other recipes have none.
  const double least = std::ldexp(1, how.dtype->min_exponent);
  for (double& value : piece.values) value = std::abs(value) < least ? 0 : value;
}

void Round(const DType& dtype, const Piece& piece, std::byte* packed) {
  Encode(dtype, piece.values, piece.first, packed);
  Decode(dtype, packed, piece.first, piece.values);
}

// Pieces are whole rows, and small enough to stay in the cache through all steps. No two share a
// byte of a 4-bit type.
void ForEachPiece(std::span<double> values, int64_t width, int threads,
                  const std::function<void(const Piece&)>& visit) {
  if (values.empty()) return;
  const int64_t step = 2 * width * std::max<int64_t>(1024 / width, 1);
  const int64_t pieces = (std::ssize(values) + step - 1) / step;
  const int64_t parts = std::clamp<int64_t>(std::ssize(values) >> 18U, 1, threads);
  const auto visit_part = [&](int64_t part) {
    for (int64_t i = pieces * part / parts; i < pieces * (part + 1) / parts; ++i)
      visit({i * step, values.subspan(i * step, std::min(step, std::ssize(values) - i * step))});
  };
  std::vector<std::future<void>> helpers;
  for (int64_t part = 1; part < parts; ++part)
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, visit_part, part));
  visit_part(0);
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace

std::vector<std::string> RecipeNames() {
  std::vector<std::string> names;
  names.reserve(kRecipes.size());
  for (const Recipe& recipe : kRecipes) names.emplace_back(recipe.name);
  return names;
}

void MakeInput(const InputFill& how, const Random& random, std::span<double> values,
               std::byte* packed, int threads) {
  ForEachPiece(values, how.width, threads, [&](const Piece& piece) {
    FillRows(how, random, std::ssize(values) / how.width, piece);
    Round(*how.dtype, piece, packed);
  });
}

void RoundInput(const DType& dtype, std::span<double> values, std::byte* packed, int threads) {
  ForEachPiece(values, 1, threads, [&](const Piece& piece) { Round(dtype, piece, packed); });
}

}  // namespace assay
