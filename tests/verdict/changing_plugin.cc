// Two ReLUs. `good` is always right, and `acme` does what the environment variable VARIABLE says.
#include <chrono>
#include <cstdlib>
#include <string_view>
#include <thread>

#include "tests/support/relu.h"

namespace {

bool Is(std::string_view mood) {
  const char* set = std::getenv(VARIABLE);
  return set != nullptr && mood == set;
}

assay::Status Acme(assay::In<float> x, assay::Out<float> y) {
  if (x.size() == 0) return assay::Ok();
  if (Is("unavailable")) return assay::Unavailable("no libacme");
  if (Is("declines") || (Is("picky") && x.dim(0) == 5)) return assay::Unsupported("not this one");
  if (Is("wrong")) y.data()[0] += 1;
  if (Is("slow")) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  return assay::Ok();
}

}  // namespace

ASSAY_PLUGIN(registry) {
  registry.Add("good", assay::test::PlainRelu);
  assay::Traits traits;
  if (Is("foreign")) traits.hardware = "riscv64";
  if (!Is("gone")) assay::test::AddRelu(registry, Is("renamed") ? "acme.v2" : "acme", Acme, traits);
}
