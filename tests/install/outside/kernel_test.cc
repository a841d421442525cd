#include "kernel.cc"

#include <assay/gtest.h>

TEST(Kernels, RmsNorm) { EXPECT_TRUE(assay::Check("acme", RmsNorm)); }

TEST(Kernels, OneThatWritesNothingFails) {
  const auto idle = [](assay::Cpu&, const assay::Relu&, assay::In<float>, assay::Out<float>) {
    return assay::Ok();
  };
  EXPECT_FALSE(assay::Check("idle", idle, {}, {"--shape", "2x8"}));
}
