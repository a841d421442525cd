// Kernels whose answers depend on earlier calls.
#include <unistd.h>

#include <cmath>
#include <fstream>
#include <memory>

#include "tests/support/relu.h"

using assay::In;
using assay::Out;
using assay::test::AddRelu;

ASSAY_PLUGIN(registry) {
  const auto damaged = std::make_shared<bool>(false);
  AddRelu(registry, "a_vandal", [=](In<float> x, Out<float> /*y*/) {
    if (x.dim(-1) == 13) *damaged = true;
    return assay::Ok();
  });
  AddRelu(registry, "b_victim", [=](In<float> /*x*/, Out<float> /*y*/) {
    return *damaged ? assay::Error("my table is gone") : assay::Ok();
  });
  AddRelu(registry, "remembers", [seen = false](In<float> x, Out<float> y) mutable {
    if (seen && x.dim(-1) == 16) y.data()[0] = -1;
    seen = seen || x.dim(-1) == 13;
    return assay::Ok();
  });
  AddRelu(registry, "fails_once", [](In<float> x, Out<float> y) {
    if (x.dim(-1) == 13 && access("failed", F_OK) != 0 && std::ofstream("failed")) y.data()[0] = -1;
    return assay::Ok();
  });

  // Zero may have either sign, so this changes bits and stays right.
  const auto wobble = [](int period) {
    return [=, calls = 0](In<float> /*x*/, Out<float> y) mutable {
      if (++calls % period == 0) std::replace(y.data(), y.data() + y.size(), 0.0F, -0.0F);
      return assay::Ok();
    };
  };
  assay::Traits unordered;
  unordered.deterministic = false;
  AddRelu(registry, "wobbles", wobble(2));
  AddRelu(registry, "wobbles_rarely", wobble(40));
  AddRelu(registry, "declared_wobble", wobble(2), unordered);
  AddRelu(
      registry, "declared_but_rarely_wrong",
      [calls = 0](In<float> /*x*/, Out<float> y) mutable {
        if (++calls == 40) y.data()[0] = -1;
        return assay::Ok();
      },
      unordered);

  assay::Traits exotic;
  exotic.hardware = "sm>=999";
  AddRelu(registry, "declines", [](In<float> x, Out<float> /*y*/) {
    return x.size() == 0 ? assay::Ok() : assay::Unsupported("never");
  });
  AddRelu(registry, "lacks_library",
          [](In<float> /*x*/, Out<float> /*y*/) { return assay::Unavailable("no libacme"); });
  AddRelu(
      registry, "needs_hardware", [](In<float> /*x*/, Out<float> /*y*/) { return assay::Ok(); },
      exotic);

  // Right twice in a worker, and then it stops working.
  registry.Add("tires", [calls = 0](assay::Cpu& cpu, const assay::Relu& op, In<float> x,
                                    Out<float> y) mutable {
    return ++calls > 2 ? assay::Ok() : assay::test::PlainRelu(cpu, op, x, y);
  });
  registry.Add("plain", assay::test::PlainRelu);
}
