#include "reference/product.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <vector>

namespace assay::reference {
namespace {

#ifdef __AVX__
constexpr int64_t kVectorBytes = 32;
#else
constexpr int64_t kVectorBytes = 16;
#endif

// A tile of six rows by two vectors fills twelve of sixteen registers.
constexpr int64_t kTileRows = 6;
template <class T>
constexpr int64_t kTileColumns = 2 * kVectorBytes / sizeof(T);
constexpr int64_t kWidestTile = kTileColumns<float>;
// A tile's rows of a stay in the first cache, and this much of b in the second.
constexpr int64_t kCachedBytes = 256 << 10;
constexpr int64_t kRowsAtOnce = 32 * kTileRows;
// Keeps a tile's rows out of each other's cache sets.
constexpr int64_t kPitch = kTermsAtOnce + 16;

// One term of a tile's columns of b.
template <class T>
struct alignas(2 * kVectorBytes) Line {
  std::array<T, kTileColumns<T>> at;
};

int64_t Pieces(int64_t count, int64_t size) { return (count + size - 1) / size; }

// Copies values, and their sizes as floats; either place may be null. Returns whether products of
// such sizes could overflow or underflow.
[[gnu::always_inline]] inline bool Copy(const double* __restrict from, int64_t stride,
                                        int64_t count, double* __restrict values,
                                        float* __restrict sizes) {
  if (values != nullptr && stride == 1) {
    std::copy_n(from, count, values);
  } else if (values != nullptr) {
    for (int64_t i = 0; i < count; ++i) values[i] = from[i * stride];
  }
  if (sizes == nullptr) return false;
  int64_t extreme = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double size = std::abs(from[i * stride]);
    sizes[i] = static_cast<float>(size);
    extreme |= size > 0x1p59 || (size > 0 && size < 0x1p-62) ? 1 : 0;
  }
  return extreme != 0;
}

// Where a tile goes.
struct Target {
  std::span<const ProductRow> rows;
  double* ProductRow::*result;
  bool adds;
};

// A tile's share of both factors. The next tile's lines of `b` are `depth` further on.
template <class T>
struct Terms {
  const T* a;
  const Line<T>* b;
  int64_t depth;
  int64_t count;
};

// Sums each row in kVectors vectors of kBytes, which may span several tiles.
template <class T, bool kAbsolute, int64_t kBytes, int64_t kVectors>
[[gnu::always_inline]] inline void MultiplyVectors(const Terms<T> terms, const Target& to,
                                                   int64_t column, int64_t columns) {
  using Vector [[gnu::vector_size(kBytes)]] = T;
  constexpr int64_t kEach = kBytes / sizeof(T);
  constexpr int64_t kWidth = kVectors * kEach;
  for (const ProductRow& row : to.rows) {
    for (int64_t i = 0; i < columns; i += 8) __builtin_prefetch(row.*to.result + column + i, 1);
    __builtin_prefetch(row.*to.result + column + columns - 1, 1);
  }
  Vector sums[kTileRows][kVectors] = {};
#pragma GCC unroll 4
  for (int64_t k = 0; k < terms.count; ++k) {
    Vector b[kVectors];
#pragma GCC unroll 4
    for (int64_t v = 0; v < kVectors; ++v) {
      const Line<T>* line = terms.b + v * kEach / kTileColumns<T> * terms.depth + k;
      if (v * kEach % kTileColumns<T> == 0) __builtin_prefetch(line + 8);
      Vector loaded;
      std::memcpy(&loaded, line->at.data() + v * kEach % kTileColumns<T>, kBytes);
      if constexpr (kAbsolute) loaded = loaded < 0 ? -loaded : loaded;
      b[v] = loaded;
    }
#pragma GCC unroll 6
    for (int64_t r = 0; r < kTileRows; ++r) {
      const T factor = kAbsolute ? std::abs(terms.a[r * kPitch + k]) : terms.a[r * kPitch + k];
#pragma GCC unroll 4
      for (int64_t v = 0; v < kVectors; ++v) sums[r][v] += factor * b[v];
    }
  }
  alignas(kBytes) T tile[kTileRows][kWidth];
#pragma GCC unroll 24
  for (int64_t i = 0; i < kVectors * kTileRows; ++i) {
    const Vector sum = sums[i / kVectors][i % kVectors];
    std::memcpy(&tile[i / kVectors][i % kVectors * kEach], &sum, kBytes);
  }
  for (size_t r = 0; r < to.rows.size(); ++r) {
    double* __restrict out = to.rows[r].*to.result + column;
    if (columns < kWidth) {
      for (int64_t i = 0; i < columns; ++i) out[i] = tile[r][i] + (to.adds ? out[i] : 0);
    } else if (to.adds) {
      for (int64_t i = 0; i < kWidth; ++i) out[i] += tile[r][i];
    } else {
      for (int64_t i = 0; i < kWidth; ++i) out[i] = tile[r][i];
    }
  }
}

template <class T, bool kAbsolute>
[[gnu::noinline]] void MultiplyTile(const Terms<T>& terms, const Target& to, int64_t column,
                                    int64_t columns) {
  MultiplyVectors<T, kAbsolute, kVectorBytes, 2>(terms, to, column, columns);
}

// AVX-512 has the registers for four tiles. It gives the same bits, if one tile is summed with FMA.
#if defined(__AVX__) && defined(__FMA__)
template <class T, bool kAbsolute>
[[gnu::noinline, gnu::target("avx512f")]] void MultiplyFourTiles(const Terms<T>& terms,
                                                                 const Target& to, int64_t column) {
  MultiplyVectors<T, kAbsolute, sizeof(Line<T>), 4>(terms, to, column, 4 * kTileColumns<T>);
}
#endif

// The columns from `column` to `end` of one tile's rows. `terms` are those of the first column.
template <class T, bool kAbsolute>
void MultiplyAcross(Terms<T> terms, const Target& to, int64_t column, int64_t end) {
  terms.b += column / kTileColumns<T> * terms.depth;
#if defined(__AVX__) && defined(__FMA__)
  for (; column + 4 * kTileColumns<T> <= end && __builtin_cpu_supports("avx512f");
       column += 4 * kTileColumns<T>, terms.b += 4 * terms.depth)
    MultiplyFourTiles<T, kAbsolute>(terms, to, column);
#endif
  for (; column < end; column += kTileColumns<T>, terms.b += terms.depth)
    MultiplyTile<T, kAbsolute>(terms, to, column, std::min(kTileColumns<T>, end - column));
}

// Up to kRowsAtOnce rows of a and kTermsAtOnce terms. In `b`, each tile has `depth` lines.
template <class T, bool kAbsolute = false>
void MultiplyBlock(const T* a, const Line<T>* b, int64_t depth, int64_t terms, int64_t columns,
                   const Target& to) {
  constexpr int64_t kColumnsAtOnce = kCachedBytes / kTermsAtOnce / sizeof(T);
  const int64_t rows = std::ssize(to.rows);
  for (int64_t first = 0; first < columns; first += kColumnsAtOnce) {
    const int64_t end = std::min(columns, first + kColumnsAtOnce);
    for (int64_t row = 0; row < rows; row += kTileRows) {
      const Target tile = {to.rows.subspan(row, std::min(kTileRows, rows - row)), to.result,
                           to.adds};
      MultiplyAcross<T, kAbsolute>({a + row * kPitch, b, depth, terms}, tile, first, end);
    }
  }
}

template <class T>
void Reserve(std::vector<T>& array, size_t size) {
  // The spare ones are only prefetched.
  if (array.size() < size + 8) array.resize(size + 8);
}

}  // namespace

// Rows and columns that only fill up a tile hold whatever was there, and their sums are dropped.
struct Multiplier::Panels {
  // One term of two tiles of values, and of one tile of sizes.
  [[gnu::always_inline]] bool Set(const double* from, int64_t stride, int64_t count, int64_t tile,
                                  int64_t term, int64_t depth, int64_t block) {
    std::array<double, kWidestTile> copied = {};
    const int64_t at = block * tiles + tile * depth;
    const bool found = Copy(from, stride, count, copied.data(), b_sizes[at + term].at.data());
    std::memcpy(&b_values[2 * at + term], copied.data(), sizeof(Line<double>));
    std::memcpy(&b_values[2 * at + depth + term], &copied[kWidestTile / 2], sizeof(Line<double>));
    return found;
  }

  std::vector<Line<double>> b_values;  // By block of terms, then tile, then term.
  std::vector<Line<float>> b_sizes;
  int64_t terms = 0;
  int64_t tiles = 0;  // Of sizes.
  bool extreme = false;
  std::vector<double> a_values;
  std::vector<float> a_sizes;
};

Multiplier::Multiplier() : panels_(std::make_unique<Panels>()) {}
Multiplier::~Multiplier() = default;

void Multiplier::Load(const Factor& b) {
  Panels& panels = *panels_;
  panels.terms = b.rows;
  panels.tiles = Pieces(b.columns, kWidestTile);
  Reserve(panels.b_sizes, panels.tiles * b.rows);
  Reserve(panels.b_values, 2 * panels.tiles * b.rows);
  bool extreme = false;
  // In squares, which suits both b and a transposed b.
  constexpr int64_t kSide = 16;
  for (int64_t first = 0; first < b.rows; first += kSide) {
    const int64_t block = first / kTermsAtOnce * kTermsAtOnce;
    const int64_t depth = std::min(kTermsAtOnce, b.rows - block);
    for (int64_t tile = 0; tile < panels.tiles; ++tile) {
      const int64_t count = std::min(kWidestTile, b.columns - tile * kWidestTile);
      for (int64_t term = first; term < std::min(b.rows, first + kSide); ++term) {
        const double* from = b.data + term * b.row_stride + tile * kWidestTile * b.column_stride;
        extreme |= count == kWidestTile && b.column_stride == 1
                       ? panels.Set(from, 1, kWidestTile, tile, term - block, depth, block)
                       : panels.Set(from, b.column_stride, count, tile, term - block, depth, block);
      }
    }
  }
  panels.extreme = extreme;
}

void Multiplier::Multiply(std::span<const ProductRow> rows, const Part& part) {
  Panels& panels = *panels_;
  const int64_t room = Pieces(std::min(kRowsAtOnce, std::ssize(rows)), kTileRows) * kTileRows;
  Reserve(panels.a_values, room * kPitch);
  Reserve(panels.a_sizes, room * kPitch);
  for (int64_t block = 0; block == 0 || block < part.terms; block += kTermsAtOnce) {
    const int64_t depth = std::min(kTermsAtOnce, panels.terms - block);
    const int64_t terms = std::min(kTermsAtOnce, part.terms - block);
    const Line<double>* b_values = panels.b_values.data() + 2 * block * panels.tiles;
    const Line<float>* b_sizes = panels.b_sizes.data() + block * panels.tiles;
    for (int64_t first = 0; first < std::ssize(rows); first += kRowsAtOnce) {
      const auto some = rows.subspan(first, std::min(kRowsAtOnce, std::ssize(rows) - first));
      const auto copy = [&](bool values, bool sizes) {
        bool found = false;
        for (size_t r = 0; r < some.size(); ++r) {
          const double* from = some[r].terms + (part.first_term + block) * part.term_stride;
          double* to = values ? &panels.a_values[r * kPitch] : nullptr;
          float* sizes_to = sizes ? &panels.a_sizes[r * kPitch] : nullptr;
          found |= part.term_stride == 1 ? Copy(from, 1, terms, to, sizes_to)
                                         : Copy(from, part.term_stride, terms, to, sizes_to);
        }
        return found;
      };
      const bool extreme =
          copy(some[0].value != nullptr, some[0].magnitude != nullptr) || panels.extreme;
      if (extreme && some[0].value == nullptr) copy(true, false);
      Target to = {some, &ProductRow::value, part.first_term + block > 0};
      if (some[0].value != nullptr)
        MultiplyBlock(panels.a_values.data(), b_values, depth, terms, part.columns, to);
      if (some[0].magnitude == nullptr) continue;
      to.result = &ProductRow::magnitude;
      if (extreme) {
        MultiplyBlock<double, true>(panels.a_values.data(), b_values, depth, terms, part.columns,
                                    to);
      } else {
        MultiplyBlock(panels.a_sizes.data(), b_sizes, depth, terms, part.columns, to);
      }
    }
  }
}

}  // namespace assay::reference
