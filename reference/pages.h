// The layout of a paged cache, and the inputs that say where each sequence lies in it.
#ifndef ASSAY_REFERENCE_PAGES_H_
#define ASSAY_REFERENCE_PAGES_H_

#include <cstdint>

#include "reference/inputs.h"
#include "reference/shapes.h"

namespace assay::reference {

// A cache is [pages,PAGE,G,width], or [pages,G,PAGE,width] with `heads_outside`.
struct CacheLayout {
  CacheLayout(const Shape& cache, bool outside)
      : pages(cache[0]),
        page(cache[outside ? 2 : 1]),
        heads(cache[outside ? 1 : 2]),
        heads_outside(outside) {}
  // Throws as assay::Require does unless `cache` is one.
  static CacheLayout Checked(const char* name, const Shape& cache, bool outside);

  Shape ShapeOf(int64_t width) const {
    return {pages, heads_outside ? heads : page, heads_outside ? page : heads, width};
  }
  // Slots are counted through all pages.
  int64_t Row(int64_t slot, int64_t head) const {
    return heads_outside ? (slot / page * heads + head) * page + slot % page : slot * heads + head;
  }

  int64_t pages;
  int64_t page;
  int64_t heads;
  bool heads_outside;
};

// A scale is one number, or one for each head.
void RequireCacheScales(const Shape& k_scale, const Shape& v_scale, int64_t heads);
inline void AddCacheScaleOptions(Space& space) {
  space.AddOptions({"", "k_scale-v_scale", "k_scale={G}-v_scale={G}", "k_scale-v_scale={G}",
                    "k_scale={G}-v_scale", "k_scale", "v_scale={G}"});
}
inline double ScaleOfHead(const RefIn& scale, int64_t head) {
  return scale.present() ? scale[head % scale.size()] : 1;
}
// Scales get four bits, so that an fp8 key times its scale is exact even in bf16.
void MakeCacheScales(Draws& draws, const Tensor& k_scale, const Tensor& v_scale);

// Makes paged_attention's page table, lengths and offsets, and poisons its caches if the recipe
// says so. docs/serving.md lists the recipes.
void MakeSequences(const InputMaker& maker, const CacheLayout& layout, Draws& draws);

}  // namespace assay::reference

#endif  // ASSAY_REFERENCE_PAGES_H_
