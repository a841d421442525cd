// A kernel that says which build of its library it runs with.
#include "tests/support/relu.h"

extern "C" const char* WhichBuild();

ASSAY_PLUGIN(registry) {
  registry.Add("linked",
               [](assay::Cpu& cpu, const assay::Relu& op, assay::In<float> x, assay::Out<float> y) {
                 cpu.SetConfig(WhichBuild());
                 return assay::test::PlainRelu(cpu, op, x, y);
               });
}
