// Finds the number that a command prints about itself, for `assay time --metric`.
#ifndef ASSAY_RUNNER_MEASURE_METRIC_H_
#define ASSAY_RUNNER_MEASURE_METRIC_H_

#include <optional>
#include <regex>
#include <string>
#include <string_view>

namespace assay {

class Metric {
 public:
  // `pattern` is a regular expression whose first group, or whole match, is the number. Throws
  // InputError.
  Metric(const std::string& pattern, bool higher_is_better);

  // Reads the last match. Throws InputError if there is none, if it is no positive number or only
  // part of one, if its unit is not that of the earlier calls, or if it is a rate of which less
  // would be taken as better.
  double In(std::string_view output);

 private:
  double Read(const std::smatch& match, const std::string& line);

  std::string text_;
  bool higher_is_better_;
  std::regex regex_;
  std::optional<std::string> unit_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_METRIC_H_
