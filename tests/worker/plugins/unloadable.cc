// A plugin that goes wrong while loading, in the way that the variable HOW names.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string_view>

#include "tests/support/relu.h"

namespace {

void Fill(assay::Registry& registry, std::string_view how) {
  if (how == "empty") return;
  if (how == "throw") throw std::runtime_error("no licence");
  if (how == "crash") {
    std::fputs("bad table", stderr);
    std::abort();
  }
  while (how == "hang") pause();
  assay::Traits traits;
  if (how == "bits") traits.accumulator_bits = 2;
  if (how == "terms") traits.accumulator_terms = -1;
  if (how == "codes") traits.quantized_inputs = "x=8 bits";
  if (how == "quantized") traits.quantized_inputs = "y=8";
  if (how == "repeated") traits.quantized_inputs = "x=8, x=4";
  if (how == "alias") traits.in_place = "x=y";
  if (how == "hardware") traits.hardware = "sm>=";
  registry.Add(how == "name" ? "a/b" : "acme", assay::test::PlainRelu, traits);
  if (how == "twice") registry.Add("acme", assay::test::PlainRelu);
}

}  // namespace

extern "C" __attribute__((visibility("default"))) const AssayPlugin* assay_plugin() {
  static const AssayPlugin kPlugin = {
      sizeof(AssayPlugin), std::getenv("HOW") == std::string_view("abi") ? 99U : ASSAY_ABI_VERSION,
      [](const AssayRegistry* abi) {
        return assay::internal::Load(
            *abi, [](assay::Registry& registry) { Fill(registry, std::getenv("HOW")); });
      }};
  return &kPlugin;
}
