// The largest elements of each row. Several lists may be right, so a validator judges them.
#include <algorithm>
#include <span>
#include <vector>

#include "reference/choice.h"
#include "reference/families.h"
#include "reference/inputs.h"

namespace assay::reference {
namespace {

struct TopKDefinition : TopK {
  Shapes OutputShapes(const Shapes& in) const {
    RequireRows("x", in[0]);
    RequireWithin("k", static_cast<double>(k), 1, static_cast<double>(in[0].back()));
    RequireOneOf("tie_order", tie_order, {"any", "first", "last"});
    Shape out = in[0];
    out.back() = k;
    return {out, out};
  }

  // `tied` has few distinct values, and zeros of both signs. Under `close`, neighbours in rank
  // differ only in their last bits, so that a radix select finds them all in one bucket.
  static void MakeInputs(InputMaker& maker) {
    const Tensor x = maker.input(0);
    Draws draws(maker);
    if (maker.recipe() == "tied")
      Change(x, [](double value) { return std::trunc(std::min(value, 1.5)); });
    if (maker.recipe() != "close") return;
    const double sign = draws.OneOf({1, -1});
    const double step = Grid(x.dtype()).Spacing(1);
    const int64_t values = std::min<int64_t>(x.width(), x.dtype().bits > 16 ? 4096 : 64);
    Change(x, [&](double /*old*/) {
      return sign * (1 + step * static_cast<double>(draws.Below(values)));
    });
  }

  static std::span<const double> RowOf(const RefIn& in, int64_t row) {
    return {in.data() + row * in.width(), static_cast<size_t>(in.width())};
  }

  void Reference(RefIn x, RefOut values, RefOut indices) const {
    values.SetExact();
    indices.SetExact();
    for (int64_t row = 0, i = 0; row < x.rows(); ++row) {
      for (const int64_t column : Largest(RowOf(x, row), k, tie_order == "last")) {
        values[i] = RowOf(x, row)[column];
        indices[i++] = static_cast<double>(column);
      }
    }
  }

  // Whether the element in column `a` must come before that in column `b`.
  bool Beats(std::span<const double> x, int64_t a, int64_t b) const {
    return x[a] > x[b] ||
           (x[a] == x[b] && tie_order != "any" && (tie_order == "first" ? a < b : a > b));
  }

  Status Validate(RefIn x, RefIn values, RefIn indices) const {
    const Grid grid(values.dtype());
    std::vector<bool> chosen(x.width());
    for (int64_t row = 0; row < x.rows(); ++row) {
      if (Status status = MarkChosen(indices, row, chosen); !status.ok()) return status;
      const std::span<const double> all = RowOf(x, row);
      const auto column_at = [&](int64_t place) {
        return static_cast<int64_t>(indices[row * k + place]);
      };
      const auto describe = [&](int64_t column) {
        return "column " + std::to_string(column) + " (" + Number(all[column]) + ")";
      };
      int64_t least = column_at(0);
      for (int64_t place = 0; place < k; ++place) {
        const int64_t column = column_at(place);
        const double value = values[row * k + place];
        if (value != all[column] && value != grid.Round(all[column]) &&
            !(std::isnan(value) && std::isnan(all[column])))
          return WrongRow(row, "gives the value " + Number(value) + " for " + describe(column));
        if (sorted && place > 0 && Beats(all, column, column_at(place - 1)))
          return WrongRow(row,
                          "puts " + describe(column_at(place - 1)) + " before " + describe(column));
        if (Beats(all, least, column)) least = column;
      }
      for (int64_t column = 0; column < std::ssize(all); ++column) {
        if (!chosen[column] && Beats(all, column, least))
          return WrongRow(row, "has " + describe(least) + " and lacks " + describe(column));
      }
    }
    return Ok();
  }

  static void CaseSpace(Space& space) {
    space.AddSize("ROWS", {4, 1, 8}).Most(256).Longest(1 << 17).Batch();
    space.AddSize("WIDTH", {128, 1024, 64}).Most(32768).Longest(1 << 17).WhenLong("rising");
    space.AddSize("K", {8, 1, 2, 50}).Most(128).Longest(4096);
    space.AddOptions({"k={K}", "k={WIDTH}"});
    space.AddOptions({"", "sorted=false"});
    space.AddOptions({"", "tie_order=first", "tie_order=last"});
    space.AddRecipes({"tied", "close", "constant", "negative", "rising", "falling", "large",
                      "masked", "lowest", "zero_max"});
  }

  static void Cases(CaseList& cases) {
    cases.Since(2);
    for (const char* recipe : {"", "tied", "close", "negative", "masked"}) {
      cases.Add({9, 37}, TopK{5}).Recipe(recipe);
      cases.Add({5, 1024}, TopK{32}).Recipe(recipe);
      cases.Add({4, 8200}, TopK{8}).Recipe(recipe);
    }
    for (const char* order : {"first", "last"})
      cases.Add({5, 1024}, TopK{32, true, order}).Recipe("tied");
    cases.Add({2, 8200}, TopK{2048}).Recipe("close");
    cases.Add({0, 64}, TopK{4});
    cases.Add({4, 256}, TopK{8}).Probe();
    cases.Add({19, 37}, TopK{3}).Probe();
    cases.Add({2, 128256}, TopK{50}).Timed();  // Sampling from Llama 3
    TimeOnGpus(cases.Add({64, 128256}, TopK{50}));
  }
};

}  // namespace

void AddTopK(Registry& registry) { registry.AddOp<TopKDefinition>(); }

}  // namespace assay::reference
