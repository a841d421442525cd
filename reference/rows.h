// What ops over the last axis share.
#ifndef ASSAY_REFERENCE_ROWS_H_
#define ASSAY_REFERENCE_ROWS_H_

#include <Eigen/Core>
#include <cstdint>

#include "assay/plugin.h"

namespace assay::reference {

inline Eigen::Map<const Eigen::ArrayXd> Row(const RefIn& in, int64_t row = 0) {
  return {in.data() + row * in.width(), in.width()};
}

// One row of an output: its values and its error terms.
struct OutputRow {
  OutputRow(const RefOut& out, int64_t row)
      : first(row * out.width()),
        value(out.data() + first, out.width()),
        magnitude(out.magnitude() + first, out.width()),
        sensitivity(out.sensitivity() + first, out.width()),
        staged(out.staged() + first, out.width()) {}

  int64_t first;
  Eigen::Map<Eigen::ArrayXd> value;
  Eigen::Map<Eigen::ArrayXd> magnitude;
  Eigen::Map<Eigen::ArrayXd> sensitivity;
  Eigen::Map<Eigen::ArrayXd> staged;
};

// The shared row shapes, and higher ranks, which a new op's reference might not expect.
template <class Op>
void AddRowShapesOfAnyRank(CaseList& cases, const Op& op) {
  AddRowShapes(cases, op);
  cases.Add({2, 3, 64}, op);
  cases.Add({3, 2, 5, 21}, op);
}

// `long_recipe` is as for AddLongRows.
inline void AddRowSpace(Space& space, const char* long_recipe) {
  space.AddSize("B", {2}).Least(2).Most(4).Longest(4);
  space.AddSize("HEADS", {3}).Least(2).Most(4).Longest(4);
  space.AddSize("ROWS", {4, 1, 8}).Most(512).Cheap().Batch();
  space.AddSize("WIDTH", {128, 768, 64, 1024, 4096}).Most(32768).Cheap().WhenLong(long_recipe);
  space.AddShapes({"BxROWSxWIDTH", "BxHEADSxROWSxWIDTH"});
}

// For the most used ops: very many and very long rows that few kernels decline, and 32-bit
// overflow. `recipe` is as for AddLongRows.
template <class Op>
void AddLargeCases(CaseList& cases, const Op& op, const char* recipe) {
  cases.Add({3, 65552}, op).Recipe(recipe);
  cases.Add({65540, 128}, op);
  cases.Add({524296, 4096}, op).OnRequest();
}

}  // namespace assay::reference

#endif  // ASSAY_REFERENCE_ROWS_H_
