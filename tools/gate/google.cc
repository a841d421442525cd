// The benchmark's work under Google Benchmark. Each argument is relu/ELEMENTS or matmul/ROWS.
#include <benchmark/benchmark.h>

#include <string>
#include <vector>

#include "tools/gate/work.h"

namespace {

void Time(benchmark::State& state, bool relu, int64_t size) {
  const int64_t elements = relu ? size : size * gate::kSide;
  const std::vector<float> x(elements, 0.5F);
  const std::vector<float> b(gate::kSide * gate::kSide, 0.25F);
  std::vector<float> y(elements);
  gate::Brake brake;
  while (state.KeepRunning()) {
    gate::Call(brake, relu, size, x.data(), b.data(), y.data());
    benchmark::ClobberMemory();
  }
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  for (const std::string& name : std::vector<std::string>(argv + 1, argv + argc)) {
    benchmark::RegisterBenchmark(name.c_str(), Time, name[0] == 'r',
                                 std::stoll(name.substr(name.find('/') + 1)))
        ->UseRealTime();
  }
  benchmark::RunSpecifiedBenchmarks();
}
