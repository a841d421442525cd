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
  registry.Add("empty", [](assay::Cpu& /*cpu*/, const assay::Relu& /*op*/, assay::In<float> /*x*/,
                           assay::Out<float> /*y*/) { return assay::Ok(); });
}
#endif
