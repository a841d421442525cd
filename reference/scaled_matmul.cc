// The product of two quantised matrices.
#include <algorithm>
#include <cmath>
#include <vector>

#include "reference/families.h"
#include "reference/inputs.h"
#include "reference/multiply.h"
#include "reference/shapes.h"

namespace assay::reference {
namespace {

// How a matrix is cut into blocks, each of which has one scale.
struct BlockGrid {
  BlockGrid(const std::string& name, const Shape& matrix, const Shape& block) {
    Require(block.size() == 2 && block[0] >= 0 && block[1] >= 0,
            "expected " + name + " to be two sizes of 0 or more, found " + Text(block));
    rows = block[0] > 0 ? block[0] : std::max<int64_t>(matrix[0], 1);
    columns = block[1] > 0 ? block[1] : std::max<int64_t>(matrix[1], 1);
    shape = {block[0] > 0 ? CeilDiv(matrix[0], rows) : 1,
             block[1] > 0 ? CeilDiv(matrix[1], columns) : 1};
  }
  int64_t Of(int64_t row, int64_t column) const { return row / rows * shape[1] + column / columns; }

  int64_t rows;
  int64_t columns;
  Shape shape;
};

struct ScaledMatMulDefinition : ScaledMatMul {
  static constexpr const char* kShape = "MxNxK";
  static constexpr bool kRowRanges = true;

  Shapes InputShapes(const Shape& dims) const {
    RequireRank("the shape", dims, 3, kShape);
    const Shape a = {dims[0], dims[2]};
    const Shape b = {dims[1], dims[2]};
    const Shape a_scale = BlockGrid("a_block", a, a_block).shape;
    return {a, b, a_scale, BlockGrid("b_block", b, b_block).shape, {dims[1]}, a_scale};
  }
  Shapes OutputShapes(const Shapes& in) const {
    RequireFinite("alpha", alpha);
    RequireRank("a", in[0], 2, "[M,K]");
    RequireRank("b", in[1], 2, "[N,K]");
    const Shapes expected = InputShapes({in[0][0], in[1][0], in[0][1]});
    for (size_t i = 1; i < 4; ++i) RequireShape(kOperands[i].abi.name, in[i], expected[i]);
    for (size_t i = 4; i < 6; ++i) RequireOptional(kOperands[i].abi.name, in[i], expected[i]);
    return {{in[0][0], in[1][0]}};
  }
  static double Flops(const Shapes& in) { return 2 * Count(in[0]) * in[1][0]; }

  // Codes fill their type's range, so that their sums are far beyond that of f16, and the scales
  // bring them back to about 1. `extreme` has the ends of the range, which add up in every row.
  static void MakeFactor(std::string_view recipe, bool sparse, const Tensor& codes,
                         const Tensor& scales, Draws& draws) {
    const Grid grid(codes.dtype());
    const double usual = std::min(grid.highest, 448.0) / (grid.floating() ? 4 : 2);
    const int64_t width = codes.width();
    for (int64_t i = 0; i < codes.size(); ++i) {
      // The runner draws bell-shaped floats, and integers from their whole range.
      double code = grid.floating() ? codes[i] * usual : codes[i];
      if (recipe == "positive") code = std::abs(code);
      if (recipe == "extreme") code = i / width % 2 == 0 ? grid.lowest : grid.highest;
      if (sparse)
        code = i % width == 0 || i % width == width - 1 || draws.Below(width) < 48 ? usual : 0;
      codes[i] =
          grid.floating() && codes.dtype().bits <= 8 ? std::clamp(code, -448.0, 448.0) : code;
    }
    const double sums = recipe == "extreme" ? 0x1p-6 : (recipe == "positive" ? 0.25 : 1);
    const double size = (recipe == "small_scales" ? 0x1p-4 : sums) / std::max(usual, 2.0);
    ChangeAndRound(scales, [&](double value) { return value * size * draws.PowerOfTwo(-2, 0); });
  }

  static void MakeInputs(InputMaker& maker) {
    const std::string_view recipe = maker.recipe();
    Draws draws(maker);
    MakeFactor(recipe, recipe == "few_terms", maker.input(0), maker.input(2), draws);
    MakeFactor(recipe, false, maker.input(1), maker.input(3), draws);
    if (recipe == "small_scales") Scale(maker.input(4), 0x1p-8);
    const auto reach = static_cast<int64_t>(std::min(Grid(maker.input(0).dtype()).highest, 127.0));
    Change(maker.input(5), [&](double /*old*/) {
      return static_cast<double>(draws.Between(-reach / 2, reach / 2));
    });
  }

  // A kernel may subtract the zero point's share from the finished sum, so it counts as K more
  // terms.
  static std::vector<double> Dequantized(const RefIn& codes, const RefIn& scales,
                                         const Shape& block, double factor, int64_t parts,
                                         const RefIn* zero) {
    const BlockGrid grid("", codes.shape(), block);
    const int64_t width = codes.width();
    std::vector<double> values(codes.size() * parts);
    for (int64_t row = 0; row < codes.dim(0); ++row) {
      double* to = values.data() + row * parts * width;
      for (int64_t first = 0; first < width; first += grid.columns) {
        const int64_t at = grid.Of(row, first);
        const double scale = factor * scales[at];
        for (int64_t k = first; k < std::min(first + grid.columns, width); ++k) {
          to[k] = scale * codes[row * width + k];
          if (parts == 2) to[width + k] = zero != nullptr ? -scale * (*zero)[at] : to[k];
        }
      }
    }
    return values;
  }

  void Reference(RefIn a, RefIn b, RefIn a_scale, RefIn b_scale, RefIn bias, RefIn a_zero,
                 RefOut y) const {
    const int64_t parts = a_zero.present() ? 2 : 1;
    const int64_t terms = parts * a.width();
    y.SetTerms(a.width() + 2);
    if (!a_zero.present()) y.SetDirectSum(false);
    const std::vector<double> left = Dequantized(a, a_scale, a_block, alpha, parts, &a_zero);
    const std::vector<double> right = Dequantized(b, b_scale, b_block, 1, parts, nullptr);
    const std::vector<bool> wanted =
        MultiplyBatches({left.data(), a.dim(0), terms}, a.dim(0),
                        Factor{right.data(), b.dim(0), terms}.Transposed(), y);
    for (int64_t row = 0; bias.present() && row < std::ssize(wanted); ++row) {
      if (wanted[row]) AddBiasRow(bias.data(), row, y);
    }
  }

  static void CaseSpace(Space& space) {
    space.AddSize("M", {64, 1, 16, 128}).Most(1024).Longest(1 << 17).Batch();
    space.AddSize("N", {64, 128, 256}).Most(1024).Longest(1 << 17);
    space.AddSize("K", {128, 256, 512}).Most(4096).Longest(1 << 16).WhenLong("few_terms");
    space.AddOptions({"", "a_block=1x0-b_block=1x0", "a_block=1x128-b_block=128x128", "a_block=1x0",
                      "b_block=1x0", "a_block=1x32-b_block=1x32", "a_block=1x16-b_block=1x16",
                      "a_block=1x128-b_block=1x128", "a_zero", "a_block=1x0-b_block=1x0-a_zero"});
    space.AddOptions({"", "bias"});
    space.AddOptions({"", "alpha=0.375"});
    space.AddRecipes({"positive", "extreme", "small_scales", "few_terms"});
  }

  static void Cases(CaseList& cases) {
    cases.Since(2);
    const ScaledMatMul rows{{1, 0}, {1, 0}};
    const ScaledMatMul blocks{{1, 128}, {128, 128}};
    const ScaledMatMul mx{{1, 32}, {1, 32}};
    for (const ScaledMatMul& op :
         {ScaledMatMul(), rows, blocks, mx, ScaledMatMul{{1, 16}, {1, 16}, 0.375F}}) {
      cases.Add({67, 320, 384}, op);
      cases.Add({19, 37, 336}, op).With("bias");
      cases.Add({16, 16, 4096}, op).Recipe("positive");
    }
    cases.Add({19, 48, 256}, rows).With("a_zero");
    cases.Add({16, 16, 2048}).Recipe("extreme");
    cases.Add({0, 64, 128});
    cases.Add({16, 128, 256}, rows).Probe();
    cases.Add({19, 256, 128}, blocks).Probe();
    cases.Add({16, 512, 2048}, rows).Timed();          // Llama 3.2 1B: the keys' projection
    cases.Add({16, 576, 2048}, blocks).Timed();        // DeepSeek-V2-Lite: the latent's
    TimeOnGpus(cases.Add({4096, 4096, 4096}, rows));   // Llama 3 8B: prefill
    TimeOnGpus(cases.Add({128, 4096, 7168}, blocks));  // DeepSeek-V3: an expert
  }
};

}  // namespace

void AddScaledMatMul(Registry& registry) { registry.AddOp<ScaledMatMulDefinition>(); }

}  // namespace assay::reference
