#include "reference/attention_parts.h"

#include <numbers>

#include "reference/exp.h"

namespace assay::reference {

void RequireHeads(int64_t heads, int64_t key_heads) {
  Require(heads > 0 && key_heads > 0 && heads % key_heads == 0,
          "expected H to be a positive multiple of G, found H = " + std::to_string(heads) +
              " and G = " + std::to_string(key_heads));
}

int64_t KeyToAimAt(AssayRange seen, int64_t keys, int64_t turn, uint64_t random) {
  const auto any = static_cast<int64_t>(random % keys);
  const int64_t choices[] = {seen.end - 1, seen.begin, seen.end,
                             seen.begin > 0 ? seen.begin - 1 : any};
  return std::clamp<int64_t>(choices[turn % 4], 0, keys - 1);
}

// `sharp` gives scores in the hundreds, and `opposed` makes them all very negative. `peaked` puts
// the weight on a few keys, so that the answer does not average away however many there are.
// `flat` spreads it over large values, so that their sum is huge until it is normalised. `sunken`
// takes about 160 off every score, at any depth and scale, and leaves their spread as it is.
void ShapeScores(const InputMaker& maker, float scale) {
  const Tensor q = maker.input(0);
  const Tensor k = maker.input(1);
  if (maker.recipe() == "sunken") {
    const double factor = ExactScale(scale, q.width());
    for (int64_t row = 0; row < q.rows(); ++row) q[row * q.width()] = 10 / factor;
    for (int64_t row = 0; row < k.rows(); ++row) k[row * k.width()] = -16;
  }
  if (maker.recipe() == "flat") {
    Change(q, [](double value) { return value / 16; });
    Change(maker.input(2), [](double value) { return 512 + 64 * value; });
  }
  if (maker.recipe() == "sharp") Change(q, [](double value) { return 48 * value; });
  if (maker.recipe() == "peaked") Change(q, [](double value) { return 4 * value; });
  if (maker.recipe() == "opposed") {
    Change(q, [](double value) { return 32 * std::abs(value); });
    Change(k, [](double value) { return -std::abs(value); });
  }
}

// A sink weighs as much as tens of keys. Under `sharp`, that of every other head is so high that
// its exponential overflows unless the maximum includes it.
void ShapeSinks(const InputMaker& maker, const Tensor& sinks, float softcap) {
  const double usual = 3 + (maker.recipe() == "sunken" ? PortableCap(-160, softcap) : 0);
  for (int64_t head = 0; head < sinks.size(); ++head)
    sinks[head] += maker.recipe() == "sharp" && head % 2 == 1 ? 0x1p12 : usual;
}

void FinishRow(const Softmaxed& row, double score_sums, const RefOut& y, int64_t first) {
  const int64_t end = first + y.width();
  double* magnitude = y.magnitude();
  double* staged = y.staged();
  double* typical_staged = y.typical_staged();
  double* sensitivity = y.sensitivity();
  // Scores that are rounded to 8 bits may be off by so much that a key with little weight gains
  // this many times more than its weight suggests, though never more than all.
  const double growth = std::exp(std::min(row.weight / 64, 600.0));
  // In bf16 they can make another key the heaviest, whose value may be the head's largest.
  const double other_value = y.dtype().code == kAssayBfloat ? row.largest_value : 0;
  for (int64_t i = first; i < end; ++i) {
    const double size = std::abs(y[i]);
    const double spread = sensitivity[i];
    typical_staged[i] = std::min(1.0, 1.5 * row.concentration) * staged[i] + size;
    staged[i] += size;
    magnitude[i] = staged[i] + score_sums * spread;
    const double most = row.weight * std::max(staged[i], other_value);
    // Weights that come from an lse need not sum to 1.
    sensitivity[i] = std::max(spread, std::min(growth * spread, most)) +
                     size * std::abs(row.max) / 8 + kClampedExp;
  }
}

void SetLse(const Softmaxed& row, bool base2, const RefOut& lse, int64_t index) {
  const double unit = base2 ? std::numbers::log2e : 1;
  lse[index] = unit * (row.max + std::log(row.sum));
  if (row.masked || row.max <= kLowestScore) {
    // The last three are the lowest numbers of f32, bf16 and f16, which a mask may be made of.
    for (const double other :
         {-kInfinity, kInfinity, kNan, 0.0, -0x1.FFFFFEp127, -0x1.FEp127, -65504.0})
      lse.AlsoAccept(index, other);
    return;
  }
  lse.magnitude()[index] = unit * std::max(row.weight - std::abs(row.max) / 2, 1.0);
  lse.sensitivity()[index] = unit * (std::abs(row.max) + std::log(row.sum));
}

}  // namespace assay::reference
