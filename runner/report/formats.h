// The report files. Each is a function of the results alone.
#ifndef ASSAY_RUNNER_REPORT_FORMATS_H_
#define ASSAY_RUNNER_REPORT_FORMATS_H_

#include <cstddef>
#include <string>

#include "runner/verdict/comparison.h"

namespace assay {

// GitHub's limit for a comment is 65,536 characters. The rest is left for a bot's own lines.
inline constexpr size_t kMaxMarkdownBytes = 60000;

std::string MarkdownReport(const Comparison& comparison);
// Valid under both Ant's schema and Jenkins's.
std::string JunitReport(const Comparison& comparison);
// A row for each test.
std::string CsvReport(const Comparison& comparison);
std::string HtmlReport(const Comparison& comparison);
// Workflow commands, which GitHub Actions shows on the pull request.
std::string Annotations(const Comparison& comparison);

}  // namespace assay

#endif  // ASSAY_RUNNER_REPORT_FORMATS_H_
