// Table look-up, and its gradient.
#include <algorithm>

#include "assay/wanted.h"
#include "reference/families.h"
#include "reference/inputs.h"
#include "reference/rows.h"
#include "reference/shapes.h"

namespace assay::reference {
namespace {

struct EmbeddingDefinition : Embedding {
  static constexpr const char* kShape = "TOKENSxVxD";
  static constexpr bool kRowRanges = true;

  static Shapes InputShapes(const Shape& dims) {
    RequireMinRank("the shape", dims, 3, "TOKENSxVxD, after any batch dimensions");
    return {Shape(dims.end() - 2, dims.end()), Shape(dims.begin(), dims.end() - 2)};
  }
  static Shapes OutputShapes(const Shapes& in) {
    RequireRank("table", in[0], 2, "[V,D]");
    Require(Count(in[0]) > 0, "expected a table that is not empty, found " + Text(in[0]));
    Shape y = in[1];
    y.push_back(in[0][1]);
    return {y};
  }

  // Random indices, with both ends of the table, a repeat, and a high odd one, which a narrow
  // floating-point type would change.
  static void MakeInputs(InputMaker& maker) {
    const InputMaker::Tensor indices = maker.input(1);
    const AssayDType dtype = indices.dtype();
    const int index_bits = std::min(dtype.bits - (dtype.code == kAssayInt ? 1 : 0), 52);
    const int64_t rows = std::min(maker.input(0).dim(0), int64_t{1} << index_bits);
    const int64_t chosen[] = {rows - 1, std::max<int64_t>(rows - 3, 0), 0, rows - 1};
    const int64_t count = indices.size();
    for (int64_t i = 0; i < count; ++i) {
      indices[i] =
          i < std::ssize(chosen) ? chosen[i] : static_cast<int64_t>(maker.Random(i) % rows);
    }
  }

  static void Reference(RefIn table, RefIn indices, RefOut y) {
    y.SetTerms(1);
    y.SetExact();
    // A bad index outside the sample would be blamed on the kernel.
    for (int64_t i = 0; i < indices.size(); ++i) IndexAt("indices", indices, i, table.dim(0));
    const int64_t width = table.width();
    for (const auto [begin, end] : Wanted(y).ranges()) {
      for (int64_t at = begin; at < end; at += width) {
        const auto row = static_cast<int64_t>(indices[at / width]);
        std::copy_n(table.data() + row * width, width, &y[at]);
      }
    }
  }

  static std::string OutputAxes() { return "token,column"; }

  static void CaseSpace(Space& space) {
    space.AddSize("B", {2}).Least(2).Most(4).Longest(4);
    space.AddSize("TOKENS", {16, 1}).Most(4096).Cheap().Batch();
    space.AddSize("V", {32, 1000}).Most(4096);
    space.AddSize("D", {64, 768}).Most(8192);
    space.AddShapes({"BxTOKENSxVxD"});
    space.AddRecipes({"nan"});
  }

  static void Cases(CaseList& cases) {
    for (const int64_t width : {1, 3, 8, 9, 24, 33, 72, 127, 257, 1032, 4099}) {
      cases.Add({7, 11, width});
    }
    for (const int64_t rows : {1, 260, 2052, 65540, (1 << 24) + 4}) {
      cases.Add({33, rows, rows < (1 << 24) ? 8 : 1});
    }
    for (const Shape& dims : {Shape{1, 11, 64}, {0, 11, 64}, {2, 5, 11, 64}, {65537, 11, 8}}) {
      cases.Add(dims);
    }
    cases.Add({67, 300, 128}).Probe();
    cases.Add({19, 23, 37}).Probe();
    cases.Add({33, 4, 64}).Recipe("nan");
    cases.Add({33, 11, 64}).Recipe("tiny");
    cases.Add({33, 524296, 4096}).OnRequest();
    cases.Add({128, 512, 768}).Timed();           // BERT-base: positions
    cases.Add({128, 128, 32, 8}).Timed();         // T5-small: relative attention bias
    TimeOnGpus(cases.Add({16384, 32128, 1024}));  // T5-large's vocabulary
  }
};

struct EmbeddingBackwardDefinition : EmbeddingBackward {
  static constexpr const char* kShape = EmbeddingDefinition::kShape;

  static Shapes InputShapes(const Shape& dims) {
    Shapes in = EmbeddingDefinition::InputShapes(dims);
    in.push_back(EmbeddingDefinition::OutputShapes(in)[0]);
    return in;
  }
  Shapes OutputShapes(const Shapes& in) const {
    RequireShape("dy", in[2], EmbeddingDefinition::OutputShapes(in)[0]);
    RequireWithin("padding_index", static_cast<double>(padding_index), -1,
                  static_cast<double>(in[0][0] - 1));
    return {in[0]};
  }

  // `repeated` has one index throughout, and `runs` has a few, each many times in a row.
  void MakeInputs(InputMaker& maker) const {
    EmbeddingDefinition::MakeInputs(maker);
    const Tensor indices = maker.input(1);
    const bool repeated = maker.recipe() == "repeated";
    Draws draws(maker);
    for (int64_t i = 1; i < indices.size(); ++i) {
      if (repeated || (maker.recipe() == "runs" && !draws.Chance(0.03)))
        indices[i] = indices[i - 1];
    }
    for (int64_t i = 4; padding_index >= 0 && i < indices.size(); i += 5)
      indices[i] = static_cast<double>(padding_index);
    // Terms of one sign show a narrow sum.
    if (repeated) ChangeAndRound(maker.input(2), [](double value) { return std::abs(value) / 4; });
  }

  void Reference(RefIn table, RefIn indices, RefIn dy, RefOut dtable) const {
    std::vector<int64_t> repeats(table.dim(0));
    for (int64_t i = 0; i < indices.size(); ++i) {
      const int64_t row = IndexAt("indices", indices, i, table.dim(0));
      if (row == padding_index) continue;
      ++repeats[row];
      OutputRow out(dtable, row);
      out.value += Row(dy, i);
      out.magnitude += Row(dy, i).abs();
    }
    dtable.SetTerms(std::ranges::max(repeats));
    dtable.SetDirectSum(dy.SmallIntegers());
    dtable.SetExact();
  }

  static void CaseSpace(Space& space) {
    space.AddSize("B", {2}).Least(2).Most(4).Longest(4);
    space.AddSize("TOKENS", {64, 1, 16}).Most(4096).Longest(1 << 17).WhenLong("integers");
    space.AddSize("V", {32, 1000}).Most(4096).Longest(1 << 17);
    space.AddSize("D", {64, 768}).Most(4096).Longest(1 << 16);
    space.AddShapes({"BxTOKENSxVxD"});
    space.AddOptions({"", "padding_index=0", "padding_index=3"});
    space.AddRecipes({"repeated", "runs", "positive", "integers", "nan"});
  }

  static void Cases(CaseList& cases) {
    cases.Since(2);
    for (const char* recipe : {"", "repeated", "runs", "positive"})
      cases.Add({1100, 11, 72}).Recipe(recipe);
    cases.Add({33, 65540, 3});
    cases.Add({67, 11, 64}, EmbeddingBackward{0});
    cases.Add({0, 11, 64});
    cases.Add({67, 30, 128}).Probe();
    cases.Add({19, 23, 37}).Probe();
    cases.Add({128, 512, 768}).Timed();           // BERT-base: positions
    TimeOnGpus(cases.Add({16384, 32128, 1024}));  // T5-large's vocabulary
  }
};

}  // namespace

void AddEmbeddings(Registry& registry) {
  registry.AddOp<EmbeddingDefinition>();
  registry.AddOp<EmbeddingBackwardDefinition>();
}

}  // namespace assay::reference
