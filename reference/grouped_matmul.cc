// One matrix product for each expert's rows.
#include <algorithm>
#include <vector>

#include "reference/families.h"
#include "reference/inputs.h"
#include "reference/multiply.h"
#include "reference/shapes.h"

namespace assay::reference {
namespace {

struct GroupedMatMulDefinition : GroupedMatMul {
  static constexpr const char* kShape = "ExMxNxK";
  static constexpr bool kRowRanges = true;

  Shape Weights(int64_t experts, int64_t n, int64_t k) const {
    return {experts, transpose_b ? n : k, transpose_b ? k : n};
  }
  Shapes InputShapes(const Shape& dims) const {
    RequireRank("the shape", dims, 4, kShape);
    return {
        {dims[1], dims[3]}, Weights(dims[0], dims[2], dims[3]), {dims[0] + 1}, {dims[0], dims[2]}};
  }
  Shapes OutputShapes(const Shapes& in) const {
    RequireRank("a", in[0], 2, "[M,K]");
    RequireRank("b", in[1], 3, transpose_b ? "[E,N,K]" : "[E,K,N]");
    const int64_t experts = in[1][0];
    const int64_t n = in[1][transpose_b ? 1 : 2];
    RequireWithin("E", static_cast<double>(experts), 1);
    RequireShape("b", in[1], Weights(experts, n, in[0][1]));
    RequireShape("offsets", in[2], {experts + 1});
    RequireOptional("bias", in[3], {experts, n});
    return {{in[0][0], n}};
  }
  double Flops(const Shapes& in) const { return 2 * Count(in[0]) * in[1][transpose_b ? 1 : 2]; }

  // Plain groups are uneven, and often end at or next to the edge of a tile.
  static void MakeInputs(InputMaker& maker) {
    const Tensor offsets = maker.input(2);
    const std::string_view recipe = maker.recipe();
    const int64_t rows = maker.input(0).dim(0);
    const int64_t experts = offsets.size() - 1;
    Draws draws(maker);
    const int64_t favourite = draws.OneOf<int64_t>({0, experts - 1, draws.Below(experts)});
    offsets[0] = 0;
    for (int64_t e = 0, done = 0; e < experts; ++e) {
      const int64_t share = CeilDiv(rows - done, experts - e);
      int64_t count = draws.Below(2 * share + 1);
      const int64_t tile = draws.OneOf({16, 32, 64, 128});
      if (count > tile && draws.Chance(0.5)) count = count / tile * tile + draws.Between(-1, 1);
      if (recipe == "balanced") count = share;
      if (recipe == "one_expert") count = e == favourite ? rows : 0;
      // The first and the last expert are empty, and so are runs between them.
      if (recipe == "empty") count = e == 0 || draws.Chance(0.6) ? 0 : 2 * count;
      if (e + (recipe == "empty" ? 2 : 1) >= experts && (e > 0 || experts == 1)) count = rows;
      done = std::min(done + count, rows);
      offsets[e + 1] = static_cast<double>(done);
    }
  }

  void Reference(RefIn a, RefIn b, RefIn offsets, RefIn bias, RefOut y) const {
    RequireOffsets("offsets", offsets, a.dim(0));
    y.SetTerms(a.width() + 1);
    y.SetDirectSum(a.SmallIntegers() && b.SmallIntegers() && bias.SmallIntegers());
    const auto expert_of = [&](int64_t row) {
      return std::upper_bound(offsets.data(), offsets.data() + offsets.size(), row) -
             offsets.data() - 1;
    };
    const std::vector<bool> wanted = WantedRows(y, y.width());
    std::vector<std::vector<int64_t>> groups;
    for (int64_t row = 0; row < std::ssize(wanted); ++row) {
      if (!wanted[row]) continue;
      if (groups.empty() || std::ssize(groups.back()) == kTaskRows ||
          expert_of(groups.back()[0]) != expert_of(row))
        groups.emplace_back();
      groups.back().push_back(row);
    }
    const auto right_of = [&](int64_t row) {
      const Factor stored = {b.data() + expert_of(row) * b.dim(1) * b.dim(2), b.dim(1), b.dim(2)};
      return transpose_b ? stored.Transposed() : stored;
    };
    MultiplyGroups({a.data(), a.dim(0), a.dim(1)}, groups, right_of, y);
    for (int64_t row = 0; bias.present() && row < std::ssize(wanted); ++row) {
      if (wanted[row]) AddBiasRow(bias.data() + expert_of(row) * y.width(), row, y);
    }
  }

  static void CaseSpace(Space& space) {
    space.AddSize("E", {4, 8, 1}).Most(256).Longest(1100);
    space.AddSize("M", {64, 16, 1, 256}).Most(2048).Longest(1 << 17);
    space.AddSize("N", {64, 128}).Most(1024).Longest(1 << 17);
    space.AddSize("K", {64, 128, 256}).Most(4096).Longest(1 << 17).WhenLong("sparse");
    space.AddOptions({"", "transpose_b"});
    space.AddOptions({"", "bias"});
    space.AddRecipes(
        {"empty", "one_expert", "balanced", "positive", "integers", "large", "nan", "b=nan"});
  }

  static void Cases(CaseList& cases) {
    cases.Since(2);
    for (const GroupedMatMul& op : {GroupedMatMul{false}, GroupedMatMul{true}}) {
      for (const char* recipe : {"", "empty", "one_expert"})
        cases.Add({8, 600, 64, 64}, op).Recipe(recipe);
      cases.Add({5, 37, 19, 29}, op).With("bias");
      cases.Add({300, 131, 16, 32}, op);
      cases.Add({3, 48, 32, 2048}, op).Recipe("positive");
      cases.Add({4, 96, 128, 64}, op).Probe();
    }
    cases.Add({4, 0, 64, 64});
    cases.Add({3, 16, 32, 4160}).Recipe("sparse");
    cases.Add({4, 64, 512, 1024}, GroupedMatMul{true}).Timed();  // Four of Granite 3.0 1B's experts
    TimeOnGpus(cases.Add({32, 4096, 1536, 2048}, GroupedMatMul{true}));  // A quarter of Qwen3 30B's
  }
};

}  // namespace

void AddGroupedMatMul(Registry& registry) { registry.AddOp<GroupedMatMulDefinition>(); }

}  // namespace assay::reference
