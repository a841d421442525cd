// Matrix products.
#include <cmath>
#include <vector>

#include "reference/families.h"
#include "reference/multiply.h"
#include "reference/shapes.h"

namespace assay::reference {
namespace {

// `matrix` with each row folded, densely.
std::vector<double> FoldRows(const Folding& folding, const Factor& matrix) {
  std::vector<double> folded(matrix.rows * folding.width());
  for (int64_t row = 0; row < matrix.rows; ++row) {
    folding.Apply(matrix.data + row * matrix.row_stride, matrix.column_stride,
                  &folded[row * folding.width()]);
  }
  return folded;
}

// Shapes are MxNxK.
void AddProductCases(CaseList& cases) {
  // clang-format off
  for (const Shape& dims : {
           // Vectors and empty operands.
           Shape{1, 1, 1}, {1, 67, 131}, {1, 192, 320}, {67, 1, 131}, {33, 35, 1},
           {0, 64, 128}, {64, 0, 128}, {64, 128, 0}, {5, 7, 0},
           // Tails in every dimension, also for kernels that need multiples of 4, 8, 16, 32 or 64.
           {3, 5, 7}, {17, 15, 9}, {31, 33, 63}, {65, 127, 129}, {129, 65, 31}, {20, 12, 36},
           {24, 40, 72}, {136, 72, 40}, {48, 80, 112}, {160, 96, 224}, {192, 320, 448},
           // A tail in one dimension.
           {67, 128, 64}, {64, 131, 128}, {128, 64, 67},
           // One token against real weights.
           {1, 64, 4160}, {1, 256, 4096}, {1, 4160, 64},
           // Several cache blocks and a remainder.
           {64, 1088, 64}, {1088, 64, 64},
           {1031, 19, 23}, {13, 4099, 17}, {11, 21, 4099}, {16, 32, 1040}, {259, 263, 521}}) {
    cases.Add(dims);
  }
  // clang-format on
  cases.Add({64, 128, 192}).Probe();
  cases.Add({19, 37, 29}).Probe();
  cases.Add({16, 16, 8192}).Probe();  // Invites a split along K.
  for (const char* recipe : {"positive", "integers", "outliers"}) {
    cases.Add({19, 23, 1001}).Recipe(recipe);
    cases.Add({64, 64, 2048}).Recipe(recipe);
  }
  cases.Add({3, 5, 32771}).Recipe("sparse");
  for (const char* operand : {"a", "b"}) {
    cases.Add({19, 37, 29}).Recipe("nan", operand);
    cases.Add({64, 128, 192}).Recipe("nan", operand);
  }
  cases.Add({65537, 3, 2});
  cases.Add({64, 64, 1024}).Recipe("large");  // Some sums overflow f16.
  for (const char* recipe : {"negative", "subnormal"}) cases.Add({64, 64, 64}).Recipe(recipe);
}

void AddProductSpace(Space& space) {
  space.AddSize("M", {64, 1, 16, 4, 128}).Most(2048).Cheap().Batch();
  space.AddSize("N", {64, 128, 256}).Most(2048).Cheap();
  space.AddSize("K", {64, 128, 512}).Most(8192).Cheap().WhenLong("sparse");
  space.AddModes({"M=1", "M=2|3|4|8|16"});
  space.AddRecipes({"positive", "integers", "outliers", "large", "nan", "b=outliers", "b=nan"});
}

struct MatMulDefinition : MatMul {
  static constexpr const char* kShape = "MxNxK";
  static constexpr bool kRowRanges = true;

  static Shapes InputShapes(const Shape& dims) {
    RequireMinRank("the shape", dims, 3, "MxNxK, after any batch dimensions");
    Shape a(dims.begin(), dims.end() - 1);
    Shape b = a;
    a.back() = dims.back();
    b[b.size() - 2] = dims.back();
    return {a, b};
  }
  static Shapes OutputShapes(const Shapes& in) {
    RequireMinRank("a", in[0], 2, "[...,M,K]");
    RequireMinRank("b", in[1], 2, "[...,K,N]");
    Shape c = in[0];
    c.back() = in[1].back();
    Shape b = c;
    b[b.size() - 2] = in[0].back();
    RequireShape("b", in[1], b);
    return {c};
  }
  static double Flops(const Shapes& in) { return 2 * Count(in[0]) * in[1].back(); }

  // `right` has the values of b, or those folded.
  static void Multiply(const RefIn& a, const RefIn& b, const double* right, const RefOut& c) {
    const int64_t k = a.dim(-1);
    c.SetTerms(k);
    c.SetDirectSum(a.SmallIntegers() && b.SmallIntegers());
    MultiplyBatches({a.data(), a.rows(), k}, a.dim(-2), {right, k, c.width()}, c);
  }
  static void Reference(RefIn a, RefIn b, RefOut c) { Multiply(a, b, b.data(), c); }
  static void Fold(Folding folding, RefIn a, RefIn b, RefOut c) {
    Multiply(a, b, FoldRows(folding, {b.data(), b.rows(), b.width()}).data(), c);
  }

  static std::string OutputAxes() { return "row,column"; }

  static void CaseSpace(Space& space) {
    space.AddSize("B", {2, 3, 12}).Least(2).Most(32);
    space.AddSize("HEADS", {3}).Least(2).Most(4).Longest(4);
    AddProductSpace(space);
    space.AddShapes({"BxMxNxK", "BxHEADSxMxNxK"});
  }

  static void Cases(CaseList& cases) {
    AddProductCases(cases);
    // clang-format off
    for (const Shape& dims : {
             // Few terms leave no room for inputs cut to fewer bits.
             Shape{64, 128, 8}, {128, 64, 16}, {128, 256, 128}, {256, 128, 32},
             // Small batches of tokens, which often have their own code.
             {2, 72, 264}, {4, 136, 520}, {7, 64, 256}, {8, 24, 16},
             {3, 17, 9, 21}, {3, 64, 128, 192}, {2, 3, 16, 48, 32}, {0, 16, 32, 48},
             {65537, 2, 1, 3}, {65537, 8, 8, 8}, {65552, 16, 16}, {2, 65544, 8}}) {
      cases.Add(dims);
    }
    // clang-format on
    // Where the limit on rounding has outgrown one term, only exact sums show that it is missing.
    cases.Add({4, 8, 131080}).Recipe("integers");
    cases.Add({16, 16, 16400}).Recipe("sparse");
    cases.Add({64, 64, 4160}).Recipe("sparse");
    cases.Add({8, 8, 65544}).Recipe("positive");
    cases.Add({64, 64, 64}).Recipe("tiny");
    cases.Add({65536, 32784, 16}).OnRequest();
    cases.Add({524304, 16, 4096}).OnRequest();
    cases.Add({128, 3072, 768}).Timed();        // BERT-base: feed-forward
    cases.Add({12, 128, 128, 64}).Timed();      // BERT-base: attention scores
    cases.Add({128, 512, 2048}).Timed();        // T5-small: feed-forward
    TimeOnGpus(cases.Add({4096, 4096, 4096}));  // Llama 3 8B: prefill
    TimeOnGpus(cases.Add({16, 14336, 4096}));   // and decode
  }
};

struct GemmDefinition : Gemm {
  static constexpr const char* kShape = "MxNxK";
  static constexpr bool kRowRanges = true;

  Shapes InputShapes(const Shape& dims) const {
    RequireRank("the shape", dims, 3, kShape);
    return {
        Stored(dims[0], dims[2], transpose_a), Stored(dims[2], dims[1], transpose_b), {dims[1]}};
  }
  Shapes OutputShapes(const Shapes& in) const {
    RequireFinite("alpha", alpha);
    RequireFinite("beta", beta);
    RequireRank("a", in[0], 2, transpose_a ? "[K,M]" : "[M,K]");
    RequireRank("b", in[1], 2, transpose_b ? "[N,K]" : "[K,N]");
    const Shape y = {in[0][transpose_a ? 1 : 0], in[1][transpose_b ? 0 : 1]};
    RequireShape("b", in[1], Stored(in[0][transpose_a ? 0 : 1], y[1], transpose_b));
    RequireBroadcast("bias", in[2], y);
    return {y};
  }
  double Flops(const Shapes& in) const { return 2 * Count(in[0]) * in[1][transpose_b ? 0 : 1]; }

  static Shape Stored(int64_t rows, int64_t columns, bool transposed) {
    return transposed ? Shape{columns, rows} : Shape{rows, columns};
  }
  static Factor Read(const RefIn& in, bool transposed) {
    const Factor stored{in.data(), in.dim(0), in.dim(1)};
    return transposed ? stored.Transposed() : stored;
  }

  // Its data is null if there is nothing to add.
  Factor Addend(const RefIn& bias, int64_t rows, int64_t columns) const {
    const Shape strides = BroadcastStrides(bias.shape(), 2);
    return {bias.present() && beta != 0 ? bias.data() : nullptr, rows, columns, strides[0],
            strides[1]};
  }
  void SetTerms(const RefIn& a, const RefIn& b, const RefIn& bias, const RefOut& y) const {
    y.SetTerms(Read(a, transpose_a).columns + 1);
    y.SetDirectSum(alpha == 1 && beta == 1 && a.SmallIntegers() && b.SmallIntegers() &&
                   bias.SmallIntegers());
  }

  void Reference(RefIn a, RefIn b, RefIn bias, RefOut y) const {
    SetTerms(a, b, bias, y);
    MultiplyAdd(Read(a, transpose_a), Read(b, transpose_b), Addend(bias, y.rows(), y.width()), y);
  }
  void Fold(Folding folding, RefIn a, RefIn b, RefIn bias, RefOut y) const {
    SetTerms(a, b, bias, y);
    const Factor right = Read(b, transpose_b);
    Factor addend = Addend(bias, y.rows(), right.columns);
    std::vector<double> folded_bias;
    if (addend.data != nullptr) {
      const bool repeats = addend.row_stride == 0;
      folded_bias = FoldRows(folding, addend.Rows(0, repeats ? 1 : y.rows()));
      addend = {folded_bias.data(), y.rows(), y.width(), repeats ? 0 : y.width()};
    }
    MultiplyAdd(Read(a, transpose_a), {FoldRows(folding, right).data(), right.rows, y.width()},
                addend, y);
  }

  void MultiplyAdd(const Factor& left, const Factor& right, const Factor& addend,
                   const RefOut& y) const {
    const int64_t n = y.width();
    double* magnitude = y.magnitude();
    const std::vector<bool> wanted = MultiplyBatches(left, left.rows, right, y);
    for (int64_t row = 0; row < std::ssize(wanted); ++row) {
      if (!wanted[row]) continue;
      for (int64_t column = 0, i = row * n; column < n; ++column, ++i) {
        y[i] *= alpha;
        magnitude[i] *= std::abs(alpha);
        if (addend.data == nullptr) continue;
        const double added =
            beta * addend.data[row * addend.row_stride + column * addend.column_stride];
        y.staged()[i] = std::abs(y[i]);  // The bias may be added in a second pass over y.
        y[i] += added;
        magnitude[i] += std::abs(added);
      }
    }
  }

  static void CaseSpace(Space& space) {
    AddProductSpace(space);
    space.AddOptions({"", "transpose_b", "transpose_a", "transpose_a-transpose_b"});
    space.AddOptions({"", "alpha=0.75-beta=-1.5", "beta=0", "alpha=-2", "beta=0.5"});
    space.AddOptions({"", "bias", "bias={M}x{N}", "bias={M}x1", "bias=1"});
    space.AddRecipes({"bias=nan"});
  }

  static void Cases(CaseList& cases) {
    AddProductCases(cases);
    const Gemm linear{.transpose_b = true};
    const Gemm scaled{.alpha = 0.75F, .beta = -1.5F};
    for (const Shape& dims : {Shape{19, 37, 29}, {64, 128, 192}}) {
      for (const Gemm& op : {Gemm(), Gemm{.transpose_a = true}, linear, Gemm{true, true, -0.3F, 2},
                             scaled, Gemm{.beta = 0}}) {
        cases.Add(dims, op).With("bias");
      }
      cases.Add(dims, scaled);
      cases.Add(dims, linear);
      for (const Shape& bias : {Shape{dims[0], dims[1]}, {dims[0], 1}, {1}}) {
        cases.Add(dims, scaled).Reshape("bias", bias);
      }
    }
    cases.Add({64, 128, 0}, scaled).With("bias");
    cases.Add({24, 40, 4104}, linear).With("bias").Recipe("integers");
    cases.Add({128, 768, 768}, linear).With("bias").Timed();         // BERT-base: a projection
    cases.Add({1, 1000, 2048}, linear).With("bias").Timed();         // ResNet-50: the classifier
    TimeOnGpus(cases.Add({2048, 4608, 3584}, linear).With("bias"));  // Qwen2 7B: prefill
    TimeOnGpus(cases.Add({16, 14336, 4096}, linear));                // Llama 3 8B: decode
  }
};

}  // namespace

void AddMatMuls(Registry& registry) {
  registry.AddOp<MatMulDefinition>();
  registry.AddOp<GemmDefinition>();
}

}  // namespace assay::reference
