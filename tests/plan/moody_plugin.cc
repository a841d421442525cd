// A kernel that changes with the environment variable MOOD, as one might from commit to commit.
#include <assay/plugin.h>

#include <cmath>
#include <cstdlib>
#include <string_view>

namespace {

bool Mood(std::string_view mood) {
  const char* set = std::getenv("MOOD");
  return set != nullptr && mood == set;
}

assay::Status Rms(assay::Cpu& /*cpu*/, const assay::RmsNorm& op, assay::In<float> x,
                  assay::In<float> gain, assay::Out<float> y) {
  if (Mood("crash")) std::abort();
  if (Mood("decline")) return assay::Unsupported("not today");
  static int calls = 0;
  double factor = 1;
  if (Mood("wrong")) factor = 1.01;
  if (Mood("worse")) factor = 1 + 0x1p-22;
  if (Mood("bits") || (Mood("flaky") && ++calls % 2 == 0)) factor = 1 + 0x1p-27;
  const int64_t width = x.dim(-1);
  for (int64_t start = 0; start < x.size(); start += width) {
    const float* row = x.data() + start;
    double squares = 0;
    for (int64_t i = 0; i < width; ++i) squares += static_cast<double>(row[i]) * row[i];
    const double scale = factor / std::sqrt(squares / static_cast<double>(width) + op.epsilon);
    for (int64_t i = 0; i < width; ++i) {
      y.data()[start + i] = static_cast<float>(row[i] * scale * gain.data()[i]);
    }
  }
  return assay::Ok();
}

}  // namespace

ASSAY_PLUGIN(registry) { registry.Add("moody", Rms); }
