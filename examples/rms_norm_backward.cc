// A new op with two outputs and a saved tensor. Threads add to one output in any order, so the
// kernel declares that one, and only that one, non-deterministic.
#include <assay/plugin.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <vector>

namespace {

using assay::In;
using assay::Out;
using assay::RefIn;
using assay::RefOut;
using assay::Shapes;

// The gradients of y = x · scale · gain, where the forward pass saved scale = 1 / rms(x).
struct NormBackward {
  static constexpr const char* kId = "acme_norm_backward";
  static constexpr assay::Operand kOperands[] = {
      assay::Input("dy"),    assay::Input("x"),   assay::Input("gain").Gain(),
      assay::Input("scale"), assay::Output("dx"), assay::Output("dgain")};

  static Shapes InputShapes(const assay::Shape& dims) {
    assay::Require(dims.size() == 2 && dims[1] > 0, "expected ROWSxWIDTH");
    return {dims, dims, {dims[1]}, {dims[0]}};
  }
  static Shapes OutputShapes(const Shapes& in) {
    assay::Require(in == InputShapes(in[0]), "expected x like dy, gain[WIDTH] and scale[ROWS]");
    return {in[0], in[2]};
  }

  // The saved tensor cannot be random.
  static void MakeInputs(assay::InputMaker& maker) {
    const auto x = maker.input(1);
    for (int64_t row = 0; row < x.rows(); ++row) {
      double squares = 0;
      for (int64_t i = row * x.width(); i < (row + 1) * x.width(); ++i) squares += x[i] * x[i];
      maker.input(3)[row] = 1 / std::sqrt(squares / static_cast<double>(x.width()) + 1e-5);
    }
  }

  static void Reference(RefIn dy, RefIn x, RefIn gain, RefIn scale, RefOut dx, RefOut dgain) {
    const int64_t width = x.width();
    for (int64_t row = 0; row < x.rows(); ++row) {
      const int64_t at = row * width;
      double mean = 0;
      for (int64_t i = 0; i < width; ++i) mean += dy[at + i] * gain[i] * x[at + i] / width;
      for (int64_t i = 0; i < width; ++i) {
        const double normed = x[at + i] * scale[row];
        dx[at + i] = scale[row] * (dy[at + i] * gain[i] - normed * scale[row] * mean);
        dgain[i] += dy[at + i] * normed;
      }
    }
  }
};

assay::Status Backward(assay::Cpu& cpu, const NormBackward& /*op*/, In<float> dy, In<float> x,
                       In<float> gain, In<float> scale, Out<float> dx, Out<float> dgain) {
  const int64_t width = x.dim(1);
  std::fill_n(dgain.data(), width, 0.0F);
  std::mutex mutex;
  cpu.ParallelFor(x.rows(), [&](int64_t begin, int64_t end) {
    std::vector<float> partial(width);
    for (int64_t row = begin; row < end; ++row) {
      const float* grad = dy.data() + row * width;
      const float* in = x.data() + row * width;
      const float s = scale.data()[row];
      float dot = 0;
      for (int64_t i = 0; i < width; ++i) dot += grad[i] * gain.data()[i] * in[i];
      const float slope = dot * s * s / static_cast<float>(width);
      for (int64_t i = 0; i < width; ++i) {
        dx.data()[row * width + i] = s * (grad[i] * gain.data()[i] - in[i] * slope);
        partial[i] += grad[i] * in[i] * s;
      }
    }
    const std::lock_guard<std::mutex> lock(mutex);
    for (int64_t i = 0; i < width; ++i) dgain.data()[i] += partial[i];
  });
  return assay::Ok();
}

}  // namespace

ASSAY_PLUGIN(registry) {
  registry.AddOp<NormBackward>();
  assay::Traits traits;
  traits.nondeterministic_outputs = "dgain";
  registry.Add("acme", Backward, traits);
}
