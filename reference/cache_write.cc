// Writing keys and values to a paged cache.
#include <algorithm>
#include <cmath>
#include <vector>

#include "reference/families.h"
#include "reference/pages.h"

namespace assay::reference {
namespace {

struct CacheWriteDefinition : CacheWrite {
  static constexpr const char* kShape = "TxGxDxPAGE";

  // The caches have room for twice the tokens, and two more pages.
  Shapes InputShapes(const Shape& dims) const {
    if (dims.size() != 5)
      RequireRank("the shape", dims, 4, "TxGxDxPAGE, then xE if it differs from D");
    RequireWithin("PAGE", static_cast<double>(dims[3]), 1);
    const int64_t width = dims[dims.size() == 5 ? 4 : 2];
    CacheLayout layout({CeilDiv(2 * dims[0], dims[3]) + 2, dims[3], dims[1]}, false);
    layout.heads_outside = heads_outside;
    return {{dims[0], dims[1], dims[2]},
            {dims[0], dims[1], width},
            {dims[0]},
            layout.ShapeOf(dims[2]),
            layout.ShapeOf(width),
            {1},
            {1}};
  }
  Shapes OutputShapes(const Shapes& in) const {
    const CacheLayout layout = CacheLayout::Checked("k_cache", in[3], heads_outside);
    RequireRows("v_cache", in[4]);
    RequireShape("v_cache", in[4], layout.ShapeOf(in[4].back()));
    RequireRank("slots", in[2], 1, "[T]");
    RequireShape("k", in[0], {in[2][0], layout.heads, in[3].back()});
    RequireShape("v", in[1], {in[2][0], layout.heads, in[4].back()});
    RequireCacheScales(in[5], in[6], layout.heads);
    return {in[3], in[4]};
  }

  // Plain slots are scattered, and include the first and the last. Under `padded` those two stay
  // free, as a kernel that clamps or wraps a negative slot writes there.
  void MakeInputs(InputMaker& maker) const {
    const Tensor slots = maker.input(2);
    const CacheLayout layout(maker.input(3).shape(), heads_outside);
    const std::string_view recipe = maker.recipe();
    Draws draws(maker);
    MakeCacheScales(draws, maker.input(5), maker.input(6));
    if (recipe == "large") Scale(maker.input(1), 1000);
    const int64_t count = layout.pages * layout.page;
    std::vector<int64_t> order = draws.Shuffled(count);
    if (recipe == "in_order") {
      std::iota(order.begin(), order.end(), 0);
      std::rotate(order.begin(), order.begin() + draws.Below(layout.page), order.end());
    } else {
      std::erase_if(order, [&](int64_t slot) { return slot == 0 || slot == count - 1; });
      if (recipe != "padded") order.insert(order.begin(), count - 1);
      if (recipe != "padded" && count > 1) order.insert(order.begin(), 0);
    }
    for (int64_t t = 0; t < slots.size(); ++t) {
      const bool padding = recipe == "padded" && (t + 1 == slots.size() || draws.Chance(0.3));
      slots[t] = padding || t >= std::ssize(order) ? -1 : static_cast<double>(order[t]);
    }
  }

  void Write(const RefIn& tokens, const RefIn& slots, const RefIn& cache, const RefIn& scale,
             const RefOut& out) const {
    const CacheLayout layout(cache.shape(), heads_outside);
    const Grid grid(out.dtype());
    const int64_t width = cache.width();
    out.SetTerms(1);
    out.SetExact();
    if (out.dtype().bits <= 8) out.MustSaturate();
    std::copy_n(cache.data(), cache.size(), out.data());
    std::vector<bool> taken(layout.pages * layout.page);
    for (int64_t t = 0; t < slots.size(); ++t) {
      if (slots[t] < 0) continue;
      const int64_t slot = IndexAt("slots", slots, t, std::ssize(taken));
      if (taken[slot])
        Require(false, "expected slots to differ, found " + std::to_string(slot) + " twice");
      taken[slot] = true;
      for (int64_t head = 0; head < layout.heads; ++head) {
        const double* from = tokens.data() + (t * layout.heads + head) * width;
        for (int64_t d = 0, i = layout.Row(slot, head) * width; d < width; ++d, ++i) {
          out[i] = from[d] / ScaleOfHead(scale, head);
          if (out.dtype().bits <= 8) out[i] = std::clamp(out[i], grid.lowest, grid.highest);
          if (scale.present()) out.sensitivity()[i] = std::abs(out[i]);
        }
      }
    }
  }

  void Reference(RefIn k, RefIn v, RefIn slots, RefIn k_cache, RefIn v_cache, RefIn k_scale,
                 RefIn v_scale, RefOut new_k_cache, RefOut new_v_cache) const {
    Write(k, slots, k_cache, k_scale, new_k_cache);
    Write(v, slots, v_cache, v_scale, new_v_cache);
  }

  std::string OutputAxes() const {
    const std::string axes = heads_outside ? "page,head,slot,column" : "page,slot,head,column";
    return axes + ";" + axes;
  }

  static void CaseSpace(Space& space) {
    space.AddSize("T", {16, 1, 64}).Most(512).Longest(1 << 17);
    space.AddSize("G", {2, 1, 8}).Most(32).Longest(300);
    space.AddSize("D", {64, 128, 80}).Most(576).Longest(1100);
    space.AddSize("PAGE", {16, 1, 32}).Most(128).Longest(544);
    space.AddSize("E", {32, 128}).Most(256).Longest(512);
    space.AddShapes({"TxGxDxPAGExE"});
    space.AddOptions({"", "heads_outside"});
    AddCacheScaleOptions(space);
    space.AddRecipes({"padded", "in_order", "large", "nan", "k_cache=nan_rows"});
  }

  static void Cases(CaseList& cases) {
    cases.Since(2);
    for (const CacheWrite& op : {CacheWrite{false}, CacheWrite{true}}) {
      for (const char* recipe : {"", "padded", "in_order"})
        cases.Add({37, 3, 64, 16}, op).Recipe(recipe);
      cases.Add({19, 3, 24, 5, 40}, op).With("k_scale").With("v_scale").Recipe("large");
    }
    // Slots beyond 16 bits, at sizes that few kernels decline.
    for (const int64_t depth : {64, 128}) {
      const Shape cache = {4100, 16, 1, depth};
      cases.Add({9, 1, depth, 16}).Reshape("k_cache", cache).Reshape("v_cache", cache).Costly();
    }
    cases.Add({0, 2, 64, 16});
    cases.Add({9, 40, 128, 4});
    cases.Add({16, 2, 64, 16}).Probe();
    cases.Add({7, 3, 128, 32}).Probe();
    cases.Add({128, 8, 64, 16}).Recipe("in_order").Timed();        // Llama 3.2 1B: prefill
    TimeOnGpus(cases.Add({4096, 8, 128, 16}).Recipe("in_order"));  // Llama 3 8B
  }
};

}  // namespace

void AddCacheWrite(Registry& registry) { registry.AddOp<CacheWriteDefinition>(); }

}  // namespace assay::reference
