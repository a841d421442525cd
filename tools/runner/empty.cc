// Nothing, as a kernel, or with -DGOOGLE as a loop of Google Benchmark.
#ifdef GOOGLE
#include <benchmark/benchmark.h>

void Empty(benchmark::State& state) {
  for (auto _ : state) benchmark::ClobberMemory();
}
BENCHMARK(Empty);
BENCHMARK_MAIN();
#else
#include "assay/plugin.h"

ASSAY_PLUGIN(registry) {
  registry.Add("empty", [](assay::Cpu& /*cpu*/, const assay::Relu& /*op*/, assay::In<float> x,
                           assay::Out<float> y) {
    // It takes only 0x8, which is timed, and 1x1.
    if (x.tensor().shape[0] > 0) y.data()[0] = x.data()[0] > 0 ? x.data()[0] : 0;
    return assay::Ok();
  });
}
#endif
