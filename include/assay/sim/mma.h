// The simulator's <mma.h>: WMMA, with the arithmetic of the simulated GPU's tensor cores.
#ifndef ASSAY_SIM_MMA_H_
#define ASSAY_SIM_MMA_H_

#include "assay/internal/sim_tiles.h"
#include "assay/sim/cuda_bf16.h"

// NOLINTBEGIN: CUDA's own names.
namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
namespace precision {
struct tf32;
}
enum layout_t { mem_row_major, mem_col_major };

// Rounds to nearest, and ties away from zero.
inline float __float_to_tf32(float x) {
  return isfinite(x) ? __uint_as_float((__float_as_uint(x) + 0x1000U) & ~0x1FFFU) : x;
}

template <class Use, int kM, int kN, int kK, class T, class Layout = void>
struct fragment {
  static constexpr int kRows = std::is_same_v<Use, matrix_b> ? kK : kM;
  static constexpr int kColumns = std::is_same_v<Use, matrix_a> ? kK : kN;
  using element_type = std::conditional_t<std::is_same_v<T, precision::tf32>, float, T>;
  using storage_element_type = element_type;
  enum { num_elements = (kRows * kColumns + 31) / 32, num_storage_elements = num_elements };

  // Calls `visit(element, offset)` for this lane's elements of a matrix at `memory`.
  template <class Fragment, class Visit>
  ASSAY_SIM_INLINE static void ForEach(Fragment& self, const element_type* memory, unsigned stride,
                                       bool by_rows, assay::sim::Site site, Visit visit) {
    if (kK < 8) assay::sim::Absent("WMMA on doubles", site);
    if ((reinterpret_cast<uintptr_t>(memory) | stride * sizeof(element_type)) % 16 != 0) {
      assay::sim::Trap("misaligned address: a WMMA matrix and its stride need 16-byte alignment",
                       site);
    }
    __syncwarp(~0U, site);
    for (int i = 0; i < num_elements; ++i) {
      const auto [row, column] = assay::sim::PlaceInTile(kRows, assay::sim::Lane(), i);
      visit(self.x[i], by_rows ? size_t{stride} * row + column : size_t{stride} * column + row);
    }
    __syncwarp(~0U, site);
  }

  element_type x[num_elements];
};

template <class Fragment>
void fill_fragment(Fragment& tile, const typename Fragment::element_type& value) {
  for (auto& element : tile.x) element = value;
}

template <class Fragment>
ASSAY_SIM_INLINE void load_matrix_sync(Fragment& tile,
                                       const typename Fragment::element_type* memory,
                                       unsigned stride, layout_t layout, ASSAY_SIM_SITE) {
  Fragment::ForEach(
      tile, memory, stride, layout == mem_row_major,
      site, [=](auto& element, size_t offset) __attribute__((always_inline)) {
        element = memory[offset];
      });
}

template <class Use, int kM, int kN, int kK, class T, class Layout, class Element>
ASSAY_SIM_INLINE void load_matrix_sync(fragment<Use, kM, kN, kK, T, Layout>& tile,
                                       const Element* memory, unsigned stride, ASSAY_SIM_SITE) {
  load_matrix_sync(tile, memory, stride,
                   std::is_same_v<Layout, row_major> ? mem_row_major : mem_col_major, site);
}

template <class Fragment>
ASSAY_SIM_INLINE void store_matrix_sync(typename Fragment::element_type* memory,
                                        const Fragment& tile, unsigned stride, layout_t layout,
                                        ASSAY_SIM_SITE) {
  Fragment::ForEach(
      tile, memory, stride, layout == mem_row_major,
      site, [=](auto& element, size_t offset) __attribute__((always_inline)) {
        memory[offset] = element;
      });
}

template <int kM, int kN, int kK, class D, class T, class LayoutA, class LayoutB, class C>
void mma_sync(fragment<accumulator, kM, kN, kK, D>& d,
              const fragment<matrix_a, kM, kN, kK, T, LayoutA>& a,
              const fragment<matrix_b, kM, kN, kK, T, LayoutB>& b,
              const fragment<accumulator, kM, kN, kK, C>& c, bool saturate = false,
              ASSAY_SIM_SITE) {
  using Factors = assay::sim::TileProduct::Factors;
  if (kK < 8) assay::sim::Absent("WMMA on doubles", site);
  assay::sim::TileProduct product;
  product.m = kM;
  product.n = kN;
  product.k = kK;
  product.factors = std::is_same_v<T, __half>            ? Factors::kF16
                    : std::is_same_v<T, __nv_bfloat16>   ? Factors::kBf16
                    : std::is_same_v<T, precision::tf32> ? Factors::kTf32
                                                         : Factors::kIntegers;
  for (int i = 0; i < a.num_elements; ++i) product.a[i] = static_cast<float>(a.x[i]);
  for (int i = 0; i < b.num_elements; ++i) product.b[i] = static_cast<float>(b.x[i]);
  for (int i = 0; i < c.num_elements; ++i) product.sums[i] = static_cast<double>(c.x[i]);
  assay::sim::Multiply(product, site);
  for (int i = 0; i < d.num_elements; ++i) {
    const double sum = product.sums[i];
    if constexpr (std::is_integral_v<D>) {
      d.x[i] = saturate ? assay::sim::Saturate<D>(sum) : static_cast<D>(static_cast<int64_t>(sum));
    } else {
      d.x[i] = static_cast<D>(sum);
    }
  }
}

}  // namespace nvcuda::wmma
// NOLINTEND

#endif  // ASSAY_SIM_MMA_H_
