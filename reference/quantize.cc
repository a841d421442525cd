// Quantisation. A scale that is off by a rounding moves many codes, so a validator judges each
// scale, and then the codes for the kernel's own scale.
#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "reference/families.h"
#include "reference/inputs.h"
#include "reference/shapes.h"

namespace assay::reference {
namespace {

// Libraries keep a block's largest size above a floor. vLLM's is the highest, at 1/512.
constexpr double kHighestFloor = 0x1p-9;

double PowerBelow(double value) { return value > 0 ? std::ldexp(1, std::ilogb(value)) : 0; }
double PowerAbove(double value) {
  return value == PowerBelow(value) ? value : 2 * PowerBelow(value);
}

// The elements of x that share a scale.
struct ScaledBlock {
  std::string Name() const {
    return "row " + std::to_string(row) + ", block " + std::to_string(column);
  }

  int64_t row;
  int64_t column;
  int64_t first;  // In x.
  int64_t count;
  int64_t place;  // Of the scale.
  double least;
  double most;
};

struct QuantizeDefinition : Quantize {
  Shape ScaleShape(Shape x) const {
    RequireRows("x", x);
    RequireWithin("block", static_cast<double>(block), 0);
    Require(!per_tensor || (block == 0 && !swizzled),
            "expected per_tensor without block and swizzled");
    if (per_tensor) return {1};
    const int64_t blocks = block > 0 ? CeilDiv(x.back(), block) : 1;
    x.back() = 1;
    RequireWithin("the number of rows", Count(x), 0, 0x1p36);
    if (swizzled)
      return {CeilDiv(static_cast<int64_t>(Count(x)), 128) * 128, CeilDiv(blocks, 4) * 4};
    x.back() = blocks;
    return x;
  }
  Shapes InputShapes(const Shape& dims) const { return {dims, ScaleShape(dims), {1}}; }
  Shapes OutputShapes(const Shapes& in) const {
    RequireOneOf("scale_rule", scale_rule, {"ratio", "up", "down", "ocp"});
    Require(!per_tensor || Count(in[0]) > 0,
            "expected an element for per_tensor, found x" + Text(in[0]));
    const Shape scale = ScaleShape(in[0]);
    RequireOptional("given_scale", in[1], scale);
    RequireOptional("global_scale", in[2], {1});
    return {in[0], in[1].empty() ? scale : Nothing(), in[1].empty() ? scale : Nothing()};
  }

  std::vector<ScaledBlock> BlocksOf(const RefIn& x) const {
    const int64_t width = per_tensor ? x.size() : x.width();
    const int64_t step = block > 0 ? block : width;
    const int64_t blocks = CeilDiv(width, step);
    const int64_t count = per_tensor ? 1 : x.rows() * blocks;
    std::vector<ScaledBlock> all;
    all.reserve(count);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t row = i / blocks;
      const int64_t column = i % blocks;
      const int64_t tile = row / 128 * CeilDiv(blocks, 4) + column / 4;
      ScaledBlock own = {
          row,
          column,
          row * width + column * step,
          std::min(step, width - column * step),
          swizzled ? 512 * tile + 16 * (row % 32) + 4 * (row % 128 / 32) + column % 4 : i,
          0,
          0};
      const auto [least, most] = std::ranges::minmax(std::span(x.data() + own.first, own.count));
      own.least = least;
      own.most = most;
      all.push_back(own);
    }
    return all;
  }
  static double SizeOf(const ScaledBlock& own) { return std::max(-own.least, own.most); }

  // Under `tied`, blocks take turns to have the largest code of i8, of f8e4m3 and of f4e2m1 as
  // their largest size, and otherwise lie halfway between that type's codes. So scales are powers
  // of two.
  static void PlantTies(const Tensor& x, const ScaledBlock& own, Draws& draws) {
    const AssayDType types[] = {ElementType<int8_t>::kDType, ElementType<f8e4m3>::kDType,
                                ElementType<f4e2m1>::kDType};
    const Grid grid(types[(own.row + own.column) % 3]);
    for (int64_t i = 0; i < own.count; ++i) {
      const double code = grid.Round(grid.highest * draws.Uniform());
      const double size =
          i == 0 ? grid.highest : std::min(code + grid.Spacing(code) / 2, grid.highest);
      x[own.first + i] = size / 8 * draws.OneOf({1, -1});
    }
  }

  // The type of the codes is not known here, so given scales suit some types and clip in others.
  void MakeInputs(InputMaker& maker) const {
    const Tensor x = maker.input(0);
    const Tensor given = maker.input(1);
    const bool tied = maker.recipe() == "tied";
    if (maker.recipe() == "below_zero")
      ChangeAndRound(x, [](double value) { return -0.5 - std::abs(value); });
    const int range = Grid(x.dtype()).highest > 65504 ? 40 : 8;
    Draws draws(maker);
    for (const ScaledBlock& own : BlocksOf(x.view())) {
      if (tied) PlantTies(x, own, draws);
      if (maker.recipe() != "far_apart") continue;
      const double factor = draws.Chance(0.2) ? 0 : draws.PowerOfTwo(-range, range);
      for (int64_t i = own.first; i < own.first + own.count; ++i) x[i] *= factor;
    }
    if (maker.recipe() == "far_apart") Scale(x, 1);
    double largest = 0;
    for (const ScaledBlock& own : BlocksOf(x.view())) {
      largest = std::max(largest, SizeOf(own));
      if (!given.present()) continue;
      const double codes = draws.OneOf({10, 100, 200, 1000}) * given[own.place] / 4;
      given[own.place] = tied || SizeOf(own) == 0 ? 0.125 : SizeOf(own) / (4 + 4 * std::abs(codes));
    }
    // As NVFP4 has it, the largest block then gets the largest f8e4m3 scale.
    Change(maker.input(2),
           [&](double /*old*/) { return tied || largest == 0 ? 4 : 448 * 6 / largest; });
  }

  // A block's scale, before it is rounded to its type, if its largest size or its range is `size`.
  double ExactScaleFor(double size, double codes, const Grid& scales) const {
    if (scale_rule == "ocp") return PowerBelow(size) / PowerBelow(codes);
    if (scale_rule == "down") return PowerBelow(size / codes);
    return scale_rule == "up" || scales.precision == 1 ? PowerAbove(size / codes) : size / codes;
  }

  // What the reference and the validator both need to know of a case.
  struct Format {
    Format(const RefIn& global_scale, const internal::Values& q, const internal::Values& scale,
           const internal::Values& zero_point)
        : codes(q.dtype()),
          scales(scale.dtype()),
          factor(global_scale.present() ? global_scale[0] : 1),
          shifted(zero_point.present()) {}

    double Size(const ScaledBlock& own) const {
      return factor * (shifted ? own.most - own.least : SizeOf(own));
    }
    double Codes() const { return shifted ? codes.highest - codes.lowest : codes.highest; }
    double Zero(const ScaledBlock& own, double scale) const {
      return codes.lowest - factor * own.least / scale;
    }

    Grid codes;
    Grid scales;
    double factor;
    bool shifted;
  };

  void Reference(RefIn x, RefIn given_scale, RefIn global_scale, RefOut q, RefOut scale,
                 RefOut zero_point) const {
    Require(!given_scale.present() || !zero_point.present(),
            "expected given_scale or zero_point, found both");
    Require(std::all_of(x.data(), x.data() + x.size(),
                        [](double value) { return std::isfinite(value); }),
            "expected x to be finite");
    for (const RefOut& out : {q, scale, zero_point}) out.SetExact();
    const Format format(global_scale, q, scale, zero_point);
    for (const ScaledBlock& own : BlocksOf(x)) {
      if (!given_scale.present())
        scale[own.place] =
            format.scales.Round(ExactScaleFor(format.Size(own), format.Codes(), format.scales));
      const double step = given_scale.present() ? given_scale[own.place] : scale[own.place];
      if (step == 0) continue;
      const double zero = format.shifted
                              ? zero_point[own.place] =
                                    Grid(zero_point.dtype()).Round(format.Zero(own, step))
                              : 0;
      for (int64_t i = own.first; i < own.first + own.count; ++i)
        q[i] = format.codes.Round(format.factor * x[i] / step + zero);
    }
  }

  Status CheckScale(const Format& format, const ScaledBlock& own, double scale,
                    double slack) const {
    const double size = format.Size(own);
    const auto scale_for = [&](double any) {
      return format.scales.Round(ExactScaleFor(any, format.Codes(), format.scales));
    };
    // The exponent of a size is known exactly.
    const double least = scale_for(size * (scale_rule == "ocp" ? 1 : 1 - slack));
    const double most =
        std::max(scale_for(std::max(size, format.factor * kHighestFloor) * (1 + slack)),
                 format.scales.smallest_normal);
    const bool fits =
        scale >= least && scale <= most &&
        (scale_rule == "ratio" || scale == PowerBelow(scale) || scale == format.scales.highest);
    if (size == 0 ? std::isfinite(scale) && scale >= 0 : fits) return Ok();
    return Error(own.Name() + " has the scale " + Number(scale) + ", expected " +
                 Number(scale_for(size)) +
                 (format.shifted ? " for a range of " : " for a largest size of ") +
                 Number(size / format.factor));
  }

  // A code may be that of any quotient within `slack` of the exact one.
  static Status CheckCodes(const Format& format, const ScaledBlock& own, const RefIn& x,
                           const RefIn& q, double scale, double zero, double slack) {
    for (int64_t i = own.first; i < own.first + own.count; ++i) {
      const double quotient = scale == 0 ? 0 : format.factor * x[i] / scale;
      const double exact = format.codes.Round(quotient + zero);
      const double room = slack * (std::abs(quotient) + std::abs(zero));
      if (q[i] == exact || (q[i] >= format.codes.Round(quotient + zero - room) &&
                            q[i] <= format.codes.Round(quotient + zero + room)))
        continue;
      return Error(
          "q[" + std::to_string(i / x.width()) + ", " + std::to_string(i % x.width()) + "] is " +
          Number(q[i]) + ", expected " + Number(exact) + " for " + Number(quotient + zero) +
          ", from x = " + Number(x[i]) + " and the scale " + Number(scale) +
          (room == 0 && scale != 0 && std::abs(q[i] - quotient) == std::abs(exact - quotient)
               ? "; with even_ties, a tie goes to the even code"
               : ""));
    }
    return Ok();
  }

  static Status CheckZero(const Format& format, const ScaledBlock& own, const RefIn& zero_point,
                          double scale, double slack) {
    const Grid grid(zero_point.dtype());
    const double exact = std::clamp(format.Zero(own, scale), grid.lowest, grid.highest);
    if (std::abs(zero_point[own.place] - exact) <= 0.5 + slack * (std::abs(exact) + format.Codes()))
      return Ok();
    return Error(own.Name() + " has the zero point " + Number(zero_point[own.place]) +
                 ", expected " + Number(exact) + ", rounded");
  }

  // Dividing by a power of two is exact, so a tie is then one in every kernel. A 16-bit scale may
  // be rounded after the codes are made, as ggml does.
  Status CheckBlock(const Format& format, const ScaledBlock& own, const RefIn& x, const RefIn& q,
                    double scale, const RefIn& zero_point, double slack) const {
    // No zero point serves a block without a range.
    if (format.shifted && (own.least == own.most || scale == 0)) return Ok();
    if (Status status = format.shifted ? CheckZero(format, own, zero_point, scale, slack) : Ok();
        !status.ok())
      return status;
    const double zero = format.shifted ? zero_point[own.place] : 0;
    const bool exact = even_ties && !format.shifted && q.looseness() == 0 &&
                       scale == PowerBelow(scale) && format.factor == PowerBelow(format.factor);
    Status status = CheckCodes(format, own, x, q, scale, zero, exact ? 0 : slack);
    if (status.ok() || format.scales.precision < 8 || format.scales.precision > 11) return status;
    const double unrounded = ExactScaleFor(format.Size(own), format.Codes(), format.scales);
    return unrounded != scale && CheckCodes(format, own, x, q, unrounded, zero, slack).ok()
               ? Ok()
               : status;
  }

  Status Validate(RefIn x, RefIn given_scale, RefIn global_scale, RefIn q, RefIn scale,
                  RefIn zero_point) const {
    const Format format(global_scale, q, given_scale.present() ? given_scale : scale, zero_point);
    const double slack = 0x1p-20 + 2 * q.looseness();
    std::vector<bool> padding(scale.size(), true);
    for (const ScaledBlock& own : BlocksOf(x)) {
      const double step = given_scale.present() ? given_scale[own.place] : scale[own.place];
      if (!given_scale.present()) padding[own.place] = false;
      // The format cannot hold this block, and its scale may overflow as well as saturate.
      if (step == INFINITY && !given_scale.present() &&
          ExactScaleFor(format.Size(own), format.Codes(), format.scales) > format.scales.highest)
        continue;
      Status status = given_scale.present() ? Ok() : CheckScale(format, own, step, slack);
      if (status.ok()) status = CheckBlock(format, own, x, q, step, zero_point, slack);
      if (!status.ok()) return status;
    }
    for (int64_t i = 0; i < std::ssize(padding); ++i) {
      if (padding[i] && !(std::abs(scale[i]) <= std::max(format.scales.lowest, 0.0)))
        return Error("the padding of the swizzled scales holds " + Number(scale[i]) + " at " +
                     std::to_string(i) + ", expected zero bits");
    }
    return Ok();
  }

  static void CaseSpace(Space& space) {
    space.AddSize("ROWS", {4, 1, 16}).Most(512).Longest(1 << 17).Batch();
    space.AddSize("WIDTH", {128, 768, 4096}).Most(16384).Longest(1 << 17).WhenLong("spikes");
    space.AddOptions({"", "block=128", "per_tensor", "per_tensor-given_scale", "given_scale",
                      "zero_point", "block=64", "block=128-scale_rule=up", "block=32",
                      "block=32-scale_rule=up", "block=32-scale_rule=ocp",
                      "block=32-scale_rule=down", "block=32-swizzled", "block=16-global_scale",
                      "block=16-swizzled-global_scale"});
    space.AddOptions({"", "even_ties=false"});
    space.AddRecipes({"tied", "far_apart", "large", "tiny", "outliers", "constant", "positive",
                      "below_zero", "spikes"});
  }

  static void Cases(CaseList& cases) {
    cases.Since(2);
    const Quantize mx{32};
    const Quantize nv{16};
    for (const char* recipe : {"", "tied", "far_apart"}) {
      for (const Quantize& op : {Quantize(), Quantize{128}, mx, Quantize{32, false, "ocp"}})
        cases.Add({13, 384}, op).Recipe(recipe);
      cases.Add({13, 384}, nv).With("global_scale").Recipe(recipe);
      cases.Add({13, 384}, Quantize{.per_tensor = true}).With("given_scale").Recipe(recipe);
    }
    for (const char* recipe : {"", "positive", "below_zero"})
      cases.Add({13, 384}).With("zero_point").Recipe(recipe);
    cases.Add({67, 1031}, Quantize{.per_tensor = true});
    // Several tiles of swizzled scales each way, with and without padding.
    for (const Shape& dims : {Shape{259, 224}, {129, 160}, {256, 256}}) {
      cases.Add(dims, Quantize{.block = 16, .swizzled = true}).With("global_scale");
      cases.Add(dims, Quantize{.block = 32, .swizzled = true});
    }
    cases.Add({0, 128});
    cases.Add({4, 256}).Probe();
    cases.Add({19, 128}, mx).Probe();
    cases.Add({16, 4096}).Timed();                 // Llama 3 8B, by token
    cases.Add({16, 7168}, Quantize{128}).Timed();  // DeepSeek-V3
    cases.Add({16, 2880}, mx).Timed();             // GPT-OSS
    TimeOnGpus(cases.Add({4096, 4096}));
    TimeOnGpus(cases.Add({2048, 7168}, Quantize{128}));
  }
};

}  // namespace

void AddQuantize(Registry& registry) { registry.AddOp<QuantizeDefinition>(); }

}  // namespace assay::reference
