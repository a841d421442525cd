// The benchmark's work as assay kernels. The plugin takes START_MS to load.
#include "assay/plugin.h"

#include <chrono>
#include <thread>

#include "tools/gate/work.h"

#ifndef START_MS
#define START_MS 0
#endif

using assay::In;
using assay::Out;

// The same for the program that --peer names.
extern "C" void GateCall(bool relu, int64_t size, const float* x, const float* b, float* y) {
  static gate::Brake brake;
  gate::Call(brake, relu, size, x, b, y);
}

ASSAY_PLUGIN(registry) {
  std::this_thread::sleep_for(std::chrono::milliseconds(START_MS));
  registry.Add("bench", [brake = gate::Brake()](assay::Cpu& cpu, const assay::Relu& /*op*/,
                                                In<float> x, Out<float> y) mutable {
    brake.Run(x.size(), [&] {
      cpu.ParallelFor(x.size(), [&](int64_t begin, int64_t end) {
        gate::Relu(x.data() + begin, y.data() + begin, end - begin);
        brake.Wait(begin == 0);
      });
    });
    return assay::Ok();
  });
  registry.Add("bench", [brake = gate::Brake()](assay::Cpu& cpu, const assay::MatMul& /*op*/,
                                                In<float> a, In<float> b, Out<float> c) mutable {
    if (b.rank() != 2 || b.dim(0) != gate::kSide || b.dim(1) != gate::kSide)
      return assay::Unsupported("N and K must be 64");
    brake.Run(a.size(), [&] {
      cpu.ParallelFor(a.size() / gate::kSide, [&](int64_t begin, int64_t end) {
        gate::MatMul(a.data() + begin * gate::kSide, b.data(), c.data() + begin * gate::kSide,
                     end - begin);
        brake.Wait(begin == 0);
      });
    });
    return assay::Ok();
  });
}
