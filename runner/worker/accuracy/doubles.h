// The arrays that references work on.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_DOUBLES_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_DOUBLES_H_

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>

namespace assay {

// Zeros, of which a large array's untouched pages cost nothing. They are aligned to a cache line,
// because the order in which a vectorised reference sums depends on that.
class Doubles {
 public:
  Doubles() = default;  // Its data is null.
  // A large array gets huge pages, which are several times cheaper to touch, unless it is `sparse`.
  explicit Doubles(int64_t count, bool sparse = false);

  // The same values, for as long as this array lives.
  Doubles Borrow() const;

  std::span<double> span() const { return values_; }
  double* data() const { return values_.data(); }
  double& operator[](int64_t index) const { return values_[index]; }

 private:
  struct Free {
    void operator()(double* data) const { std::free(data); }
  };
  std::unique_ptr<double, Free> owned_;
  std::span<double> values_;
};

// Makes this process keep the arrays that it frees, for the next case.
void KeepFreedArrays();

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_DOUBLES_H_
