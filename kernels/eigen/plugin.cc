#include "kernels/eigen/backend.h"

ASSAY_PLUGIN(registry) {
  assay::eigen::AddActivations(registry);
  assay::eigen::AddMatMuls(registry);
  assay::eigen::AddNorms(registry);
  assay::eigen::AddSoftmaxes(registry);
}
