#include "reference/families.h"

ASSAY_PLUGIN(registry) {
  assay::reference::AddActivations(registry);
  assay::reference::AddMatMuls(registry);
  assay::reference::AddNorms(registry);
  assay::reference::AddSoftmaxes(registry);
}
