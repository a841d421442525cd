// Attention over a paged cache. Each head's keys are gathered, and attend.cc does the rest.
#include <algorithm>
#include <mutex>
#include <vector>

#include "reference/attention_cases.h"
#include "reference/attention_parts.h"
#include "reference/families.h"
#include "reference/pages.h"
#include "reference/tasks.h"

namespace assay::reference {
namespace {

// The index inputs, which it borrows.
struct Sequences {
  int64_t count() const { return lengths.size(); }
  int64_t First(int64_t b) const { return static_cast<int64_t>(offsets[b]); }
  int64_t Keys(int64_t b) const { return static_cast<int64_t>(lengths[b]); }
  int64_t Position(int64_t b, int64_t token) const { return token - First(b + 1) + Keys(b); }
  int64_t Row(int64_t b, int64_t key, int64_t head) const {
    const auto page = static_cast<int64_t>(table[b * table.width() + key / layout.page]);
    return layout.Row(page * layout.page + key % layout.page, head);
  }

  CacheLayout layout;
  RefIn table;
  RefIn lengths;
  RefIn offsets;
};

struct PagedAttentionDefinition : PagedAttention {
  static constexpr const char* kShape = "BxHxGxLxSxDxPAGE";
  static constexpr bool kRowRanges = true;

  // A sequence has L queries on average, and its first one sees up to S keys.
  Shapes InputShapes(const Shape& dims) const {
    if (dims.size() != 8)
      RequireRank("the shape", dims, 7, "BxHxGxLxSxDxPAGE, then xE if it differs from D");
    const int64_t sequences = dims[0];
    const int64_t queries = dims[3];
    RequireWithin("PAGE", static_cast<double>(dims[6]), 1);
    RequireWithin("S", static_cast<double>(dims[4]), 1);
    RequireWithin("the number of tokens", Count({sequences, 2 * queries + dims[4]}), 0, 0x1p31 - 1);
    const int64_t most_queries =
        std::max<int64_t>(sequences > 1 && queries > 1 ? 2 * queries : queries, 1);
    const int64_t columns = CeilDiv(dims[4] + most_queries - 1, dims[6]);
    CacheLayout layout({sequences * columns + 1, dims[6], dims[2]}, false);
    layout.heads_outside = heads_outside;
    return {{sequences * queries, dims[1], dims[5]},
            layout.ShapeOf(dims[5]),
            layout.ShapeOf(latent > 0 ? 0 : dims[dims.size() == 8 ? 7 : 5]),
            {sequences, columns},
            {sequences},
            {sequences + 1},
            {1},
            {1},
            {dims[1]}};
  }
  Shapes OutputShapes(const Shapes& in) const {
    RequireScoreOptions(*this);
    const Shape& q = in[0];
    RequireRank("q", q, 3, "[T,H,D]");
    const CacheLayout layout = CacheLayout::Checked("k_cache", in[1], heads_outside);
    RequireShape("k_cache", in[1], layout.ShapeOf(q[2]));
    RequireWithin("latent", static_cast<double>(latent), 0, static_cast<double>(q[2]));
    if (latent == 0) RequireRows("v_cache", in[2]);
    RequireShape("v_cache", in[2], layout.ShapeOf(latent > 0 ? 0 : in[2].back()));
    RequireHeads(q[1], layout.heads);
    RequireRank("page_table", in[3], 2, "[B,pages of a sequence]");
    RequireRows("page_table", in[3]);
    Require(in[3][0] > 0 || q[0] == 0,
            "expected a sequence for the queries, found page_table" + Text(in[3]));
    RequireShape("kv_lengths", in[4], {in[3][0]});
    RequireShape("q_offsets", in[5], {in[3][0] + 1});
    RequireCacheScales(in[6], in[7], layout.heads);
    RequireOptional("sinks", in[8], {q[1]});
    return {{q[0], q[1], latent > 0 ? latent : in[2].back()}, {q[0], q[1]}};
  }
  // For sequences that fill their tables, as under the recipe `full`.
  double Flops(const Shapes& in) const {
    const Shape y = OutputShapes(in)[0];
    double keys = Count({in[3][1], CacheLayout(in[1], heads_outside).page});
    if (causal && y[0] > 0) keys -= std::min(keys, Count({y[0]}) / in[3][0] - 1) / 2;
    if (causal && window_left >= 0) keys = std::min(keys, static_cast<double>(window_left + 1));
    return 2 * keys * (Count(in[0]) + Count(y));
  }

  void MakeInputs(InputMaker& maker) const {
    const CacheLayout layout(maker.input(1).shape(), heads_outside);
    Draws draws(maker);
    ShapeScores(maker, scale);
    ShapeSinks(maker, maker.input(8), softcap);
    MakeCacheScales(draws, maker.input(6), maker.input(7));
    MakeSequences(maker, layout, draws);
    if (maker.recipe() == "one_key") AimQueries(maker, layout);
  }

  // The next key may lie in the unused rest of a sequence's last page.
  void AimQueries(const InputMaker& maker, const CacheLayout& layout) const {
    const Tensor q = maker.input(0);
    const Sequences all = {layout, maker.input(3).view(), maker.input(4).view(),
                           maker.input(5).view()};
    const int64_t heads = q.dim(1);
    const int64_t depth = q.width();
    for (int64_t b = 0; b < all.count(); ++b) {
      const int64_t slots = CeilDiv(all.Keys(b), layout.page) * layout.page;
      for (int64_t row = all.First(b) * heads; row < all.First(b + 1) * heads; ++row) {
        const AssayRange seen = SeenKeys(*this, all.Position(b, row / heads), all.Keys(b));
        const int64_t key = KeyToAimAt(seen, slots, row / heads + row % heads, maker.Random(~row));
        const double* aim =
            &maker.input(1)[all.Row(b, key, row % heads / (heads / layout.heads)) * depth];
        for (int64_t d = 0; d < depth; ++d) q[row * depth + d] = aim[d] < 0 ? -8 : 8;
      }
    }
  }

  // Some rows of y that share a sequence and a key head.
  struct Task {
    int64_t sequence;
    int64_t key_head;
    std::vector<int64_t> rows;
  };

  static std::vector<Task> TasksOf(const Sequences& all, const RefOut& y, const RefOut& lse) {
    constexpr size_t kMostRows = 768;
    const std::vector<bool> of_y = WantedRows(y, y.width());
    std::vector<bool> of_lse = WantedRows(lse, 1);
    of_lse.resize(of_y.size());
    const int64_t heads = y.dim(1);
    const int64_t group = heads / all.layout.heads;
    std::vector<Task> tasks;
    for (int64_t pair = 0; pair < all.count() * all.layout.heads; ++pair) {
      const int64_t b = pair / all.layout.heads;
      const int64_t g = pair % all.layout.heads;
      const size_t before = tasks.size();
      for (int64_t i = all.First(b) * group; i < all.First(b + 1) * group; ++i) {
        const int64_t row = i / group * heads + g * group + i % group;
        if (!of_y[row] && !of_lse[row]) continue;
        if (tasks.size() == before || tasks.back().rows.size() == kMostRows)
          tasks.push_back({b, g, {}});
        tasks.back().rows.push_back(row);
      }
    }
    return tasks;
  }

  static Factor Gather(const Sequences& all, const Task& task, const RefIn& cache, int64_t width,
                       const RefIn& scale, std::vector<double>& dense) {
    const int64_t keys = all.Keys(task.sequence);
    const double factor = ScaleOfHead(scale, task.key_head);
    // A sequence without keys gets one that no query sees.
    dense.assign(std::max<int64_t>(keys, 1) * width, 0);
    for (int64_t key = 0; key < keys; ++key) {
      const double* from =
          cache.data() + all.Row(task.sequence, key, task.key_head) * cache.width();
      for (int64_t d = 0; d < width; ++d) dense[key * width + d] = factor * from[d];
    }
    return {dense.data(), std::ssize(dense) / width, width};
  }

  static void RequireSequences(const Sequences& all, int64_t tokens) {
    RequireOffsets("q_offsets", all.offsets, tokens);
    const int64_t columns = all.table.width();
    for (int64_t b = 0; b < all.count(); ++b) {
      const int64_t keys = IndexAt("kv_lengths", all.lengths, b, columns * all.layout.page + 1);
      for (int64_t column = 0; column < CeilDiv(keys, all.layout.page); ++column)
        IndexAt("pages in page_table", all.table, b * columns + column, all.layout.pages);
    }
  }

  void Reference(RefIn q, RefIn k_cache, RefIn v_cache, RefIn page_table, RefIn kv_lengths,
                 RefIn q_offsets, RefIn k_scale, RefIn v_scale, RefIn sinks, RefOut y,
                 RefOut lse) const {
    const Sequences all = {{k_cache.shape(), heads_outside}, page_table, kv_lengths, q_offsets};
    RequireSequences(all, q.dim(0));
    const int64_t depth = q.width();
    const int64_t width = y.width();
    const int64_t heads = q.dim(1);
    int64_t terms = depth;
    for (int64_t b = 0; b < all.count(); ++b) terms = std::max(terms, all.Keys(b));
    y.SetTerms(terms);
    if (lse.present()) {
      lse.SetTerms(terms);
      lse.SetExact();
    }
    double* spread = y.sensitivity();
    double* staged = y.staged();
    y.typical_staged();
    const std::vector<Task> tasks = TasksOf(all, y, lse);
    struct Scratch {
      Attender attender;
      std::vector<double> keys;
      std::vector<double> values;
    };
    std::mutex mutex;
    RunTasks<Scratch>(y, std::ssize(tasks), [&](Scratch& scratch, int64_t index) {
      const Task& task = tasks[index];
      std::vector<Query> queries;
      for (const int64_t row : task.rows) {
        const AssayRange seen =
            SeenKeys(*this, all.Position(task.sequence, row / heads), all.Keys(task.sequence));
        queries.push_back({q.data() + row * depth, nullptr, seen.end, y.data() + row * width,
                           spread + row * width, staged + row * width, seen.begin,
                           sinks.present() ? sinks[row % heads] : -kInfinity});
      }
      scratch.attender.Forget();
      scratch.attender.Attend(
          {Gather(all, task, k_cache, depth, k_scale, scratch.keys),
           Gather(all, task, latent > 0 ? k_cache : v_cache, width, v_scale, scratch.values),
           ExactScale(scale, depth), 0, SmallestNormal(y.dtype()), softcap},
          queries);
      const std::lock_guard lock(mutex);
      for (size_t i = 0; i < queries.size(); ++i) {
        const Softmaxed& row = queries[i].softmaxed;
        if (!row.masked)
          FinishRow(row, std::sqrt(static_cast<double>(depth) / static_cast<double>(terms)), y,
                    task.rows[i] * width);
        if (lse.present()) SetLse(row, base2_lse, lse, task.rows[i]);
      }
    });
  }

  static std::string OutputAxes() { return "token,head,column"; }

  static void CaseSpace(Space& space) {
    space.AddSize("B", {3, 2, 1}).Most(16).Longest(1 << 17);
    space.AddSize("G", {2, 1}).Most(8).Longest(300);
    space.AddSize("H", {2, 1, 4, 8}).Times("G").Most(32).Longest(300);
    space.AddSize("S", {64, 128, 600}).Most(2048).Longest(1 << 17).WhenLong("one_key");
    space.AddSize("L", {1, 16, 4, 70}).Most(256).Longest(1100);
    space.AddSize("D", {64, 128, 32, 80}).Least(2).Most(256).Longest(576);
    space.AddSize("PAGE", {16, 1, 32, 64}).Most(128).Longest(544);
    space.AddSize("E", {32, 64, 128}).Most(128).Longest(512);
    space.AddModes({"L=1", "G=1,L=1|2,D=576,latent=512-scale=0.07216878"});
    space.AddShapes({"BxHxGxLxSxDxPAGExE"});
    space.AddOptions({"", "heads_outside"});
    space.AddOptions({"", "causal=false"});
    space.AddOptions({"", "lse"});
    AddCacheScaleOptions(space);
    space.AddOptions({"", "sinks"});
    space.AddOptions({"", "scale=0.3", "latent=16", "latent=32-scale=0.1"});
    AddScoreOptions(space);
    space.AddRecipes({"poisoned", "empty", "shared", "in_order", "full", "one_key", "peaked",
                      "sharp", "sunken", "flat"});
  }

  static void Cases(CaseList& cases) {
    cases.Since(2);
    for (const int64_t queries : {1, 19}) {
      for (const char* recipe : {"", "poisoned", "empty", "shared", "one_key", "sharp"})
        cases.Add({7, 4, 2, queries, 150, 64, 16}).Recipe(recipe);
      cases.Add({5, 6, 2, queries, 70, 24, 5, 40}, PagedAttention{.heads_outside = true})
          .With("lse");
      cases.Add({5, 4, 2, queries, 300, 64, 16}, PagedAttention{.window_left = 100})
          .Recipe("one_key");
      cases.Add({5, 4, 2, queries, 70, 64, 16}).With("k_scale").With("v_scale");
      cases.Add({5, 4, 2, queries, 70, 64, 16}).With("sinks").With("lse").Recipe("empty");
    }
    for (const char* recipe : {"", "one_key", "poisoned"})
      cases.Add({4, 4, 1, 1, 2100, 64, 16}).Recipe(recipe);
    cases.Add({70, 2, 1, 1, 1000, 2, 1}).Recipe("full");  // More than 65,536 pages.
    // Slots and lengths beyond 16 bits, at sizes that few kernels decline.
    for (const int64_t depth : {64, 128}) {
      const Shape cache = {4100, 16, 1, depth};
      cases.Add({3, 2, 1, 1, 100, depth, 16})
          .Reshape("k_cache", cache)
          .Reshape("v_cache", cache)
          .Costly();
      cases.Add({1, 4, 1, 1, 66000, depth, 16}).Recipe("one_key").Costly();
    }
    cases.Add({0, 4, 2, 1, 64, 64, 16});
    cases.Add({2, 4, 2, 0, 64, 64, 16});
    cases.Add({4, 4, 2, 1, 128, 64, 16}).Probe();
    cases.Add({3, 6, 2, 5, 37, 128, 32}).Probe();
    const PagedAttention mla{.scale = 0.07216878F, .latent = 512};
    cases.Add({3, 16, 1, 1, 200, 576, 64}, mla).Recipe("poisoned");
    cases.Add({2, 16, 1, 1, 200, 576, 64}, mla)
        .Reshape("k_cache", {58300, 64, 1, 576})
        .Reshape("v_cache", {58300, 64, 1, 0})
        .OnRequest();
    cases.Add({2, 32, 8, 1, 512, 64, 16}).Recipe("full").Timed();          // Llama 3.2 1B: decode
    cases.Add({2, 16, 1, 1, 512, 576, 64}, mla).Recipe("full").Timed();    // DeepSeek-V2-Lite
    TimeOnGpus(cases.Add({16, 32, 8, 1, 2048, 128, 16}).Recipe("full"));   // Llama 3 8B: decode
    TimeOnGpus(cases.Add({1, 32, 8, 512, 2049, 128, 16}).Recipe("full"));  // and a chunk of prefill
  }
};

}  // namespace

void AddPagedAttention(Registry& registry) { registry.AddOp<PagedAttentionDefinition>(); }

}  // namespace assay::reference
