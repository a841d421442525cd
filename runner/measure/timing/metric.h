// Finds the number that a command prints about itself.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_METRIC_H_
#define ASSAY_RUNNER_MEASURE_TIMING_METRIC_H_

#include <memory>
#include <string>
#include <string_view>

namespace assay {

class Metric {
 public:
  // `pattern` is a regular expression whose first group, or whole match, is the number. Throws
  // InputError.
  explicit Metric(const std::string& pattern);
  ~Metric();

  // From the last match. Throws InputError if there is none, or it is no positive number.
  double In(std::string_view output) const;

 private:
  struct Compiled;
  std::unique_ptr<const Compiled> compiled_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_METRIC_H_
