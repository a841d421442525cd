// All that a plugin needs. C++17, header-only.
//
//   assay::Status FastRms(assay::Cpu& cpu, const assay::RmsNorm& op, assay::In<float> x,
//                         assay::In<float> gain, assay::Out<float> y);
//
//   ASSAY_PLUGIN(registry) { registry.Add("acme.fast", FastRms); }
#ifndef ASSAY_PLUGIN_H_
#define ASSAY_PLUGIN_H_

#include "assay/cpu.h"
#include "assay/cuda.h"
#include "assay/minifloat.h"
#include "assay/ops.h"
#include "assay/registry.h"

// Defines the plugin's entry point. Use it once, outside any namespace.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a parameter.
#define ASSAY_PLUGIN(registry)                                                                     \
  static void AssayFillRegistry(::assay::Registry&);                                               \
  extern "C" __attribute__((visibility("default"))) const AssayPlugin* assay_plugin() {            \
    static const AssayPlugin kPlugin = {sizeof(AssayPlugin), ASSAY_ABI_VERSION,                    \
                                        [](const AssayRegistry* abi) {                             \
                                          return ::assay::internal::Load(*abi, AssayFillRegistry); \
                                        }};                                                        \
    return &kPlugin;                                                                               \
  }                                                                                                \
  static void AssayFillRegistry([[maybe_unused]] ::assay::Registry& registry)
// NOLINTEND(bugprone-macro-parentheses)

#endif  // ASSAY_PLUGIN_H_
