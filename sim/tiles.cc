// WMMA's product, as the simulated GPU's tensor cores compute it.
#include <array>
#include <bit>

#include "assay/internal/sim_tiles.h"
#include "sim/scheduler.h"
#include "sim/tensor_core.h"

namespace assay::sim {
namespace {

using Factors = TileProduct::Factors;

// A GPU that has not been measured gets the core of the nearest older one.
TensorCore CoreFor(Factors factors) {
  const bool tf32 = factors == Factors::kTf32;
  if (assay_sim_architecture >= 90) return tf32 ? kH100Tf32 : kH100;
  if (assay_sim_architecture >= 80) return tf32 ? kA100Tf32 : kA100;
  return kV100;
}

TensorCore::Factor FactorOf(float value, Factors factors) {
  if (factors == Factors::kTf32)
    value = std::bit_cast<float>(std::bit_cast<uint32_t>(value) & ~0x1FFFU);
  return TensorCore::Split(value, factors == Factors::kF16 ? -14 : -126);
}

// NOLINTNEXTLINE(performance-no-int-to-ptr): lanes trade words.
TileProduct& ProductOf(uint64_t word) { return *reinterpret_cast<TileProduct*>(word); }

void FoldProduct(Scheduler::LaneValues& values, uint32_t lanes, int /*argument*/) {
  if (lanes != ~0U) {
    simulator.Stop(kAssayDeviceError,
                   "mma_sync needs all 32 lanes of a warp, and some have exited or do not exist");
  }
  const TileProduct& shape = ProductOf(values[0]);
  // The rows of a, and the columns of b.
  std::array<std::array<TensorCore::Factor, 16>, 32> rows;
  std::array<std::array<TensorCore::Factor, 16>, 32> columns;
  for (int lane = 0; lane < warpSize; ++lane) {
    const TileProduct& own = ProductOf(values[lane]);
    for (int i = 0; i < shape.m * shape.k / warpSize; ++i) {
      const TilePlace place = PlaceInTile(shape.m, lane, i);
      rows[place.row][place.column] = FactorOf(own.a[i], shape.factors);
    }
    for (int i = 0; i < shape.k * shape.n / warpSize; ++i) {
      const TilePlace place = PlaceInTile(shape.k, lane, i);
      columns[place.column][place.row] = FactorOf(own.b[i], shape.factors);
    }
  }
  const TensorCore core = CoreFor(shape.factors);
  for (int lane = 0; lane < warpSize; ++lane) {
    for (int i = 0; i < shape.m * shape.n / warpSize; ++i) {
      const TilePlace place = PlaceInTile(shape.m, lane, i);
      const auto a = std::span(rows[place.row]).first(shape.k);
      const auto b = std::span(columns[place.column]).first(shape.k);
      double& sum = ProductOf(values[lane]).sums[i];
      if (shape.factors != Factors::kIntegers) {
        sum = core.Dot(a, b, static_cast<float>(sum));
        continue;
      }
      for (int k = 0; k < shape.k; ++k) sum += static_cast<double>(a[k].value) * b[k].value;
    }
  }
}

}  // namespace

void Multiply(TileProduct& product, Site site) {
  const Unchecked unchecked;
  simulator.running->Exchange(~0U, reinterpret_cast<uintptr_t>(&product), 0, site, FoldProduct);
}

}  // namespace assay::sim
