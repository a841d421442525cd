// The product of two small matrices whose elements are spread over the lanes of a warp.
#ifndef ASSAY_INTERNAL_SIM_TILES_H_
#define ASSAY_INTERNAL_SIM_TILES_H_

#include "assay/internal/sim_engine.h"

namespace assay::sim {

struct TilePlace {
  int row;
  int column;
};

// Where element `index` of a lane lies. CUDA leaves that open. Each 8×8 block gives a lane two
// neighbours of one row, and blocks follow each other down the columns.
constexpr TilePlace PlaceInTile(int rows, int lane, int index) {
  const int blocks_down = (rows + 7) / 8;
  return {lane / 4 + index / 2 % blocks_down * 8,
          lane % 4 * 2 + index % 2 + index / 2 / blocks_down * 8};
}

// One lane's elements.
// NOLINTBEGIN(modernize-avoid-c-arrays): instrumented code would pay for each call of std::array.
struct TileProduct {
  enum class Factors : uint8_t { kF16, kBf16, kTf32, kIntegers };

  int m;
  int n;
  int k;
  Factors factors;
  float a[16];
  float b[16];
  double sums[8];
};
// NOLINTEND(modernize-avoid-c-arrays)

// Waits for the whole warp, and adds the product to `sums`.
__attribute__((visibility("hidden"))) void Multiply(TileProduct& product, Site site);

}  // namespace assay::sim

#endif  // ASSAY_INTERNAL_SIM_TILES_H_
