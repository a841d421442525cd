// The message with which bad input is refused.
#ifndef ASSAY_TESTS_SUPPORT_REFUSAL_H_
#define ASSAY_TESTS_SUPPORT_REFUSAL_H_

#include <functional>
#include <string>

#include "runner/base/error.h"

namespace assay::test {

inline std::string Refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(accepted)";
}

}  // namespace assay::test

#endif  // ASSAY_TESTS_SUPPORT_REFUSAL_H_
