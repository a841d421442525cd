// Kernels to put into models. Each is an ordinary one with one thing changed.
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <functional>
#include <vector>

#include "assay/plugin.h"

namespace assay::test {
namespace {

struct Norm {
  void Run() const {
    for (int64_t row = 0; row < rows; ++row) {
      float squares = 0;
      for (int64_t i = row * width; i < (row + 1) * width; ++i) squares += x[i] * x[i];
      const float scale = 1 / std::sqrt(squares / static_cast<float>(width) + epsilon);
      for (int64_t i = 0; i < width; ++i) y[row * width + i] = x[row * width + i] * scale * gain[i];
    }
  }
  // True of the second norm of the block, and of no generated case.
  bool HasLargeInputs() const {
    return std::any_of(x, x + rows * width, [](float value) { return std::abs(value) > 10; });
  }

  const float* x;
  const float* gain;
  float* y;
  int64_t rows;
  int64_t width;
  float epsilon;
  int threads;
};

void AddNorm(Registry& registry, const std::string& name, const std::function<Status(Norm)>& run,
             const Traits& traits = {}) {
  registry.Add(
      "probe." + name,
      [run](Cpu& cpu, const RmsNorm& op, In<float> x, In<float> gain, Out<float> y) {
        return run(
            {x.data(), gain.data(), y.data(), x.rows(), x.dim(-1), op.epsilon, cpu.threads()});
      },
      traits);
}

// Runs the norm, and then `after`.
std::function<Status(Norm)> Then(const std::function<void(Norm)>& after) {
  return [after](Norm norm) {
    norm.Run();
    after(norm);
    return Ok();
  };
}

void AddNorms(Registry& registry) {
  const auto right = Then([](Norm) {});
  const auto wobbles = Then([](Norm norm) {
    static int calls = 0;
    if (++calls % 3 == 1) norm.y[0] = std::nextafter(norm.y[0], 0.0F);
  });
  AddNorm(registry, "right", right);
  Traits traits;
  traits.in_place = "y=x";
  AddNorm(registry, "in_place", right, traits);
  traits = {};
  traits.uses_cudnn = true;
  AddNorm(registry, "with_cudnn", right, traits);
  traits = {};
  traits.deterministic = false;
  AddNorm(registry, "declared_wobble", wobbles, traits);
  AddNorm(registry, "wobbles", wobbles);
  AddNorm(registry, "off", Then([](Norm norm) { norm.y[3] *= 1.001F; }));
  AddNorm(registry, "off_when_large",
          Then([](Norm norm) { norm.y[3] *= norm.HasLargeInputs() ? 1.001F : 1; }));
  AddNorm(registry, "off_when_timed",
          Then([](Norm norm) { norm.y[3] *= norm.threads == 1 ? 2 : 1; }));
  AddNorm(registry, "crashes", Then([](Norm norm) {
            if (norm.HasLargeInputs()) std::raise(SIGSEGV);
          }));
  AddNorm(registry, "hangs", Then([](Norm) { sleep(60); }));
  AddNorm(registry, "slow", Then([](Norm) { usleep(20000); }));
  AddNorm(registry, "overruns", Then([](Norm norm) { norm.y[norm.rows * norm.width] = 0; }));
  AddNorm(registry, "edits", Then([](Norm norm) { const_cast<float*>(norm.gain)[0] = 0; }));
  AddNorm(registry, "declines", [](Norm) { return Unsupported("not today"); });
  AddNorm(registry, "declines_large", [=](Norm norm) {
    return norm.HasLargeInputs() ? Unsupported("too large") : right(norm);
  });
  AddNorm(registry, "remembers", [=](Norm norm) {
    static const std::vector<float> kFirstGain(norm.gain, norm.gain + norm.width);
    norm.gain = kFirstGain.data();
    return right(norm);
  });
}

// `error` goes into one element of the sum, after the norm has read it.
void AddResidualNorm(Registry& registry, const char* name, const char* in_place, float error) {
  Traits traits;
  traits.in_place = in_place;
  registry.Add(
      name,
      [error](Cpu& /*cpu*/, const AddRmsNorm& op, In<float> x, In<float> residual, In<float> gain,
              Out<float> y, Out<float> sum) {
        for (int64_t i = 0; i < x.size(); ++i) sum.data()[i] = x.data()[i] + residual.data()[i];
        Norm{sum.data(), gain.data(), y.data(), x.rows(), x.dim(-1), op.epsilon, 1}.Run();
        sum.data()[3] += error;
        return Ok();
      },
      traits);
}

// Keeps a copy of b, cut to kBits.
template <int kBits>
class Packed {
 public:
  Status Prepare(Planner& planner, Cpu& /*cpu*/, const MatMul& /*op*/, In<float> /*a*/, In<float> b,
                 Out<float> /*c*/) {
    b_ = planner.Persistent<float>(b.size());
    for (int64_t i = 0; i < b.size(); ++i) {
      int exponent = 0;
      const float fraction = std::frexp(b.data()[i], &exponent);
      b_[i] = std::ldexp(std::round(std::ldexp(fraction, kBits)), exponent - kBits);
    }
    return Ok();
  }

  Status Run(Cpu& /*cpu*/, const MatMul& /*op*/, In<float> a, In<float> b, Out<float> c) {
    const int64_t terms = a.dim(-1);
    const int64_t width = b.dim(-1);
    std::fill_n(c.data(), c.size(), 0);
    for (int64_t row = 0; row < a.rows(); ++row) {
      const float* right = b_ + row / a.dim(-2) * terms * width;
      for (int64_t k = 0; k < terms; ++k) {
        for (int64_t i = 0; i < width; ++i)
          c.data()[row * width + i] += a.data()[row * terms + k] * right[k * width + i];
      }
    }
    return Ok();
  }

 private:
  float* b_ = nullptr;
};

void AddProducts(Registry& registry) {
  Traits tf32;
  tf32.input_bits = 11;
  registry.Add<Packed<24>>("packed");
  registry.Add<Packed<11>>("packed.tf32");
  registry.Add<Packed<11>>("packed.declared_tf32", tf32);
}

}  // namespace
}  // namespace assay::test

ASSAY_PLUGIN(registry) {
  assay::test::AddNorms(registry);
  assay::test::AddProducts(registry);
  assay::test::AddResidualNorm(registry, "probe.in_place", "y=x,sum=residual", 0);
  assay::test::AddResidualNorm(registry, "probe.off", "", 0.01F);
}
