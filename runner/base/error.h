// The error that ends a command with status 2.
#ifndef ASSAY_RUNNER_BASE_ERROR_H_
#define ASSAY_RUNNER_BASE_ERROR_H_

#include <stdexcept>

namespace assay {

// Bad usage or input. The message names the thing, what was expected, what was found and what to
// do.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A limit that `ulimit` sets has been reached. It is nobody's bad input and no kernel's fault, so
// code that turns an InputError into a test's failure lets this one pass.
class LimitError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_ERROR_H_
