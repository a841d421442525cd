// The simplest right kernel, for test plugins to build on.
#ifndef ASSAY_TESTS_SUPPORT_RELU_H_
#define ASSAY_TESTS_SUPPORT_RELU_H_

#include <algorithm>
#include <utility>

#include "assay/plugin.h"

namespace assay::test {

inline Status PlainRelu(Cpu& /*cpu*/, const Relu& /*op*/, In<float> x, Out<float> y) {
  std::transform(x.data(), x.data() + x.size(), y.data(),
                 [](float value) { return value < 0 ? 0 : value; });
  return Ok();
}

// Adds a ReLU that calls `after(x, y)`, which returns a Status, once it has the right answer.
template <class After>
void AddRelu(Registry& registry, const char* name, After&& after, const Traits& traits = {}) {
  const auto kernel = [after = std::forward<After>(after)](Cpu& cpu, const Relu& op, In<float> x,
                                                           Out<float> y) mutable {
    const Status status = PlainRelu(cpu, op, x, y);
    return status.ok() ? after(x, y) : status;
  };
  registry.Add(name, kernel, traits);
}

}  // namespace assay::test

#endif  // ASSAY_TESTS_SUPPORT_RELU_H_
