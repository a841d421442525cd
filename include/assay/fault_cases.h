// Cases that expose the usual faults of kernels, for built-in and new ops alike. An op without
// Cases gets one of these sets, chosen by how many dimensions its kShape names. Shapes that the op
// rejects are dropped.
//
// Many kernels decline odd sizes and have a code path for each range of sizes. So each kind of case
// also comes in multiples of 64 and of 1,024, and in several ranges.
#ifndef ASSAY_FAULT_CASES_H_
#define ASSAY_FAULT_CASES_H_

#include <cstdint>
#include <initializer_list>

#include "assay/cases.h"

namespace assay {

// Tails, size ranges, empty tensors and grid limits, for an op whose shape is ROWSxWIDTH.
template <class Op>
void AddRowShapes(CaseList& cases, const Op& op) {
  for (const int64_t width : {1, 2, 3, 7, 9, 15, 17, 31, 33, 63, 65, 127, 129}) {
    cases.Add({5, width}, op).IfValid();
  }
  // Tails for kernels that take only multiples of 4, 8, 16 or 32.
  for (const int64_t width : {8, 12, 24, 48, 72, 96}) cases.Add({7, width}, op).IfValid();
  for (int64_t power = 256; power <= 32768; power *= 2) {
    cases.Add({3, power - 1}, op).IfValid();
    cases.Add({2, power}, op).IfValid();
    cases.Add({3, power + (power % 3 == 1 ? 1 : 8)}, op).IfValid();
    cases.Add({power <= 2048 ? 13 : 2, power / 4 * 5}, op).IfValid();
    if (power <= 16384) cases.Add({3, power / 4 * 7}, op).IfValid();
  }
  // Enough rows to measure bias in a tail, and on the path for long rows.
  cases.Add({512, 7}, op).IfValid();
  cases.Add({41, 8192}, op).IfValid();
  for (const Shape& dims :
       {Shape{1, 64}, {0, 64}, {2, 65600}, {65537, 8}, {257, 40}, {129, 1088}}) {
    cases.Add(dims, op).IfValid();
  }
  cases.Add({4, 128}, op).IfValid();
  cases.Add({67, 320}, op).IfValid();
  cases.Add({4, 256}, op).IfValid().Probe();
  cases.Add({21, 1024}, op).IfValid().Probe();
  cases.Add({19, 37}, op).IfValid().Probe();
}

// Each of `recipes` on a short odd row, on common widths and on a long row.
template <class Op>
void AddRowRecipes(CaseList& cases, const Op& op, std::initializer_list<const char*> recipes) {
  for (const char* recipe : recipes) {
    for (const Shape& dims : {Shape{9, 37}, {33, 768}, {6, 2048}, {6, 8256}}) {
      cases.Add(dims, op).Recipe(recipe).IfValid();
    }
  }
}

// One element in thousands moves a sum too little to be missed. `recipe` should put the weight at
// the ends of these long rows, which have tails of 3, 8 and 64.
template <class Op>
void AddLongRows(CaseList& cases, const Op& op, const char* recipe) {
  for (const int64_t width : {1027, 4104, 16448, 32771}) {
    cases.Add({3, width}, op).Recipe(recipe).IfValid();
  }
}

// For an op whose elements do not depend on each other, with the shape ROWSxWIDTH.
template <class Op>
void AddElementwiseCases(CaseList& cases, const Op& op) {
  for (const int64_t width : {4, 8, 11, 80, 85, 1032}) cases.Add({3, width}, op).IfValid();
  for (const Shape& dims :
       {Shape{1, 1}, {1, 7}, {1, 4097}, {3, 32771}, {0, 64}, {65537, 8}, {4, 128}, {67, 320}}) {
    cases.Add(dims, op).IfValid();
  }
  cases.Add({4, 256}, op).IfValid().Probe();
  cases.Add({21, 1024}, op).IfValid().Probe();
  cases.Add({19, 37}, op).IfValid().Probe();
  for (const char* recipe : {"large", "tiny", "nan"}) {
    cases.Add({8, 256}, op).Recipe(recipe).IfValid();
  }
  // All of these is a vector loop's tail.
  for (const char* recipe : {"large", "nan"}) cases.Add({1, 7}, op).Recipe(recipe).IfValid();
}

// For any op: varies each of `rank` dimensions alone, around sizes that all differ.
template <class Op>
void AddDimensionCases(CaseList& cases, const Op& op, int rank) {
  const int64_t unit = rank <= 3 ? 64 : 2;
  Shape even;
  Shape odd;
  for (int axis = 0; axis < rank; ++axis) {
    even.push_back(unit * (axis + 1 + axis / 2));
    odd.push_back(rank <= 3 ? 17 + 14 * axis : 3 + 2 * axis);
  }
  cases.Add(even, op).IfValid().Probe().Timed();
  cases.Add(odd, op).IfValid().Probe();
  cases.Add(Shape(even.rbegin(), even.rend()), op).IfValid().Probe();
  for (int axis = 0; axis < rank; ++axis) {
    for (const int64_t size : {1, 3, 8, 31, 33, 65, 127, 128, 257, 1024, 4224}) {
      if (rank > 3 && size > 65) continue;
      Shape dims = even;
      dims[axis] = size;
      cases.Add(dims, op).IfValid();
    }
  }
  for (const char* recipe : {"positive", "integers", "outliers", "tiny"}) {
    cases.Add(even, op).Recipe(recipe).IfValid();
    cases.Add(odd, op).Recipe(recipe).IfValid();
  }
  cases.Add(even, op).Recipe("all_tiny").IfValid().Since(2);
  even[0] = 0;
  cases.Add(even, op).IfValid();
}

template <class Op>
void AddDefaultCases(CaseList& cases, const Op& op, int rank) {
  if (rank != 2) return AddDimensionCases(cases, op, rank);
  AddRowShapes(cases, op);
  AddRowRecipes(cases, op,
                {"positive", "integers", "offset", "large", "tiny", "outliers", "negative",
                 "rising", "falling", "constant", "nan"});
  AddLongRows(cases, op, "sparse");
  cases.Add({33, 768}, op).Recipe("all_tiny").IfValid().Since(2);
  cases.Add({128, 768}, op).IfValid().Timed();
}

}  // namespace assay

#endif  // ASSAY_FAULT_CASES_H_
