#include "reference/pages.h"

#include <algorithm>
#include <vector>

namespace assay::reference {
namespace {

// Sequences come in pairs, of which one has as many more queries than the mean as the other has
// fewer. So decoding, with a mean of one, has one query in every sequence.
std::vector<int64_t> QueryCounts(std::string_view recipe, int64_t tokens, int64_t sequences,
                                 Draws& draws) {
  const int64_t mean = tokens / sequences;
  std::vector<int64_t> counts(sequences, mean);
  counts.back() += tokens % sequences;
  if (mean <= 1 || recipe == "full") return counts;
  const std::vector<int64_t> order = draws.Shuffled(sequences);
  for (int64_t i = 0; i + 1 < sequences; i += 2) {
    int64_t moved = draws.Chance(0.25) ? mean - 1 : draws.Below(mean);
    if (recipe == "empty" && i % 4 == 0) moved = mean;
    counts[order[i]] -= moved;
    counts[order[i + 1]] += moved;
  }
  return counts;
}

// The first in turn reaches the table's last page. Others end at the edge of a page, have nothing
// before their queries, or have any length.
int64_t KeyCount(int64_t turn, int64_t queries, int64_t page, int64_t room, Draws& draws) {
  const int64_t edge = page * draws.Between(1, room / page);
  const int64_t any = draws.Between(queries, room);
  const int64_t keys = turn == 0 ? room - draws.Below(page)
                                 : draws.OneOf({edge, edge + 1, edge - 1, queries, any, any});
  return std::clamp(keys, std::min(std::max<int64_t>(queries, 1), room), room);
}

void PoisonUnused(const Tensor& cache, const CacheLayout& layout, const std::vector<bool>& used) {
  const int64_t width = cache.width();
  for (int64_t slot = 0; slot < std::ssize(used); ++slot) {
    for (int64_t head = 0; !used[slot] && head < layout.heads; ++head)
      std::fill_n(cache.data() + layout.Row(slot, head) * width, width, kNan);
  }
}

}  // namespace

CacheLayout CacheLayout::Checked(const char* name, const Shape& cache, bool outside) {
  RequireRank(name, cache, 4, outside ? "[pages,G,PAGE,depth]" : "[pages,PAGE,G,depth]");
  Require(Count(cache) > 0,
          "expected " + std::string(name) + " not to be empty, found " + Text(cache));
  return {cache, outside};
}

void RequireCacheScales(const Shape& k_scale, const Shape& v_scale, int64_t heads) {
  if (k_scale != Shape{1}) RequireOptional("k_scale", k_scale, {heads});
  if (v_scale != Shape{1}) RequireOptional("v_scale", v_scale, {heads});
}

void MakeCacheScales(Draws& draws, const Tensor& k_scale, const Tensor& v_scale) {
  Change(k_scale, [&](double /*old*/) { return static_cast<double>(draws.Between(9, 15)) / 16; });
  Change(v_scale, [&](double /*old*/) { return static_cast<double>(draws.Between(9, 15)) / 8; });
}

void MakeSequences(const InputMaker& maker, const CacheLayout& layout, Draws& draws) {
  const Tensor table = maker.input(3);
  const Tensor lengths = maker.input(4);
  const Tensor offsets = maker.input(5);
  const std::string_view recipe = maker.recipe();
  const int64_t sequences = lengths.size();
  const int64_t columns = table.width();
  offsets[0] = 0;
  if (sequences == 0) return;
  const std::vector<int64_t> queries = QueryCounts(recipe, maker.input(0).dim(0), sequences, draws);
  std::vector<int64_t> pages = draws.Shuffled(layout.pages);
  if (recipe == "in_order") std::ranges::sort(pages);
  // The last page is in use, since its address is the first to overflow.
  if (recipe != "in_order") std::iter_swap(pages.begin(), std::ranges::max_element(pages));
  const int64_t longest = draws.Below(sequences);
  std::vector<bool> used(layout.pages * layout.page);
  for (int64_t b = 0, next = 0; b < sequences; ++b) {
    const int64_t turn = (b + sequences - longest) % sequences;
    const int64_t room = columns * layout.page;
    int64_t keys = recipe == "full" ? room : KeyCount(turn, queries[b], layout.page, room, draws);
    if (recipe == "empty" && (turn % 3 == 1 || sequences == 1)) keys = 0;
    offsets[b + 1] = offsets[b] + static_cast<double>(queries[b]);
    lengths[b] = static_cast<double>(keys);
    const int64_t earlier = b > 0 ? draws.Below(b) : 0;
    const int64_t shared =
        recipe == "shared" && b > 0
            ? std::min(keys - queries[b], static_cast<int64_t>(lengths[earlier])) / layout.page
            : 0;
    for (int64_t column = 0; column < columns; ++column) {
      double& page = table[b * columns + column];
      const int64_t filled = std::min(keys - column * layout.page, layout.page);
      if (filled <= 0) {
        page = recipe == "poisoned" ? -1 : 0;
        continue;
      }
      page = column < shared ? table[earlier * columns + column]
                             : static_cast<double>(pages[next++ % layout.pages]);
      std::fill_n(used.begin() + static_cast<int64_t>(page) * layout.page, filled, true);
    }
  }
  if (recipe != "poisoned") return;
  for (const int cache : {1, 2}) PoisonUnused(maker.input(cache), layout, used);
}

}  // namespace assay::reference
