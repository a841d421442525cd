// Kernels that end badly on rows of width 13, and are right otherwise.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <vector>

#include "tests/support/relu.h"

namespace {

using assay::In;
using assay::Out;

void Add(assay::Registry& registry, const char* name, void (*act)(const In<float>&)) {
  assay::test::AddRelu(registry, name, [act](In<float> x, Out<float> /*y*/) {
    if (x.dim(-1) == 13) act(x);
    return assay::Ok();
  });
}

void Hang(const In<float>& /*x*/) {
  if (const char* file = std::getenv("PID_FILE")) std::ofstream(file) << getpid() << "\n";
  for (;;) pause();
}

void Hog(const In<float>& /*x*/) {
  for (std::vector<std::vector<char>> held;; usleep(1000)) held.emplace_back(1 << 22, 'x');
}

}  // namespace

ASSAY_PLUGIN(registry) {
  Add(registry, "segfaults", [](const In<float>& /*x*/) {
    std::printf("last words\x1b[2J");
    std::raise(SIGSEGV);
  });
  Add(registry, "aborts", [](const In<float>& /*x*/) { std::abort(); });
  Add(registry, "throws", [](const In<float>& /*x*/) { throw std::runtime_error("out of luck"); });
  Add(registry, "exits", [](const In<float>& /*x*/) { std::exit(0); });
  Add(registry, "hangs", Hang);
  Add(registry, "chatters", [](const In<float>& /*x*/) {
    for (;;) std::puts("more");
  });
  Add(registry, "hogs", Hog);
  Add(registry, "bad_alloc", [](const In<float>& /*x*/) { throw std::bad_alloc(); });
  Add(registry, "overreads", [](const In<float>& x) {
    const volatile float* data = x.data();
    std::printf("%g", data[x.size() + 100]);
  });
  assay::test::AddRelu(registry, "errs", [](In<float> x, Out<float> /*y*/) {
    return x.dim(-1) == 13 ? assay::Error("no can do") : assay::Ok();
  });
}
