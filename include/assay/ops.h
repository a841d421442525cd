// The built-in ops. docs/ops.md gives their domains and the conventions that they accept.
#ifndef ASSAY_OPS_H_
#define ASSAY_OPS_H_

#include "assay/ops/activation.h"
#include "assay/ops/arithmetic.h"
#include "assay/ops/attention.h"
#include "assay/ops/conv.h"
#include "assay/ops/embedding.h"
#include "assay/ops/low_precision.h"
#include "assay/ops/matmul.h"
#include "assay/ops/norm.h"
#include "assay/ops/paged_attention.h"
#include "assay/ops/pool.h"
#include "assay/ops/reduce.h"
#include "assay/ops/rope.h"
#include "assay/ops/scan.h"
#include "assay/ops/selection.h"
#include "assay/ops/softmax.h"
#include "assay/ops/training.h"

#endif  // ASSAY_OPS_H_
