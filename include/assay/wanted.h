// For a reference whose every call has a cost, or that has several outputs or can use threads.
#ifndef ASSAY_WANTED_H_
#define ASSAY_WANTED_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "assay/reference.h"

namespace assay {

// All that the runner wants of an output. An op with kRowRanges is called for one range of rows
// at a time, unless it makes one of these. Then it is called once, and must compute at least these
// elements of each of its outputs.
class Wanted : private RefOut {
 public:
  explicit Wanted(const RefOut& out) : RefOut(out) { abi().flags |= kAssayAllRanges; }

  // Elements, in order. The first output's ranges are whole rows.
  std::vector<AssayRange> ranges() const {
    if (listed()) return {abi().ranges, abi().ranges + abi().range_count};
    return {{row_begin() * width(), row_end() * width()}};
  }
  // How many threads the reference may use. Its answer must not depend on that. Only the arrays of
  // an output, once fetched, may be used by several threads at once.
  int threads() const { return listed() ? abi().threads : 1; }

 private:
  bool listed() const {
    return abi().struct_size > offsetof(AssayValues, threads) && abi().threads > 0;
  }
};

}  // namespace assay

#endif  // ASSAY_WANTED_H_
