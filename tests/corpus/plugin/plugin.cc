#include "tests/corpus/plugin/corpus.h"

ASSAY_PLUGIN(registry) {
  assay::test::AddNorms(registry);
  assay::test::AddSoftmaxes(registry);
  assay::test::AddActivations(registry);
  assay::test::AddProducts(registry);
  assay::test::AddWindows(registry);
  assay::test::AddAttention(registry);
  assay::test::AddHabits(registry);
  assay::test::AddQuantized(registry);
  assay::test::AddLosses(registry);
  assay::test::AddChoices(registry);
}
