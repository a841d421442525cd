// A kernel that takes a single element and nothing else.
#include "tests/support/relu.h"

ASSAY_PLUGIN(registry) {
  assay::test::AddRelu(registry, "picky", [](assay::In<float> x, assay::Out<float> /*y*/) {
    return x.size() == 1 ? assay::Ok() : assay::Unsupported("too much");
  });
}
