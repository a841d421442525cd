// The report formats other than JSON, each in a file of its own. A report depends only on the
// results, so `assay report` can make the same one later from a result file.
#ifndef ASSAY_RUNNER_REPORT_FORMATS_H_
#define ASSAY_RUNNER_REPORT_FORMATS_H_

#include <cstddef>
#include <string>

#include "runner/verdict/comparison.h"

namespace assay {

// GitHub's limit for a comment is 65,536 characters. The rest is left for a bot's own lines.
inline constexpr size_t kMaxMarkdownBytes = 60000;

std::string MarkdownReport(const Comparison& comparison);
// The XML is valid under both Ant's schema and Jenkins's.
std::string JunitReport(const Comparison& comparison);
// The table has a row for each test.
std::string CsvReport(const Comparison& comparison);
// The page holds its own data, style and script, so it works offline.
std::string HtmlReport(const Comparison& comparison);
// These three hold only times. Each process of a test is one repetition or value.
std::string GoogleBenchmarkReport(const Comparison& comparison);
std::string BencherReport(const Comparison& comparison);
std::string PyTorchReport(const Comparison& comparison);
// Returns workflow commands, which GitHub Actions shows on the pull request.
std::string Annotations(const Comparison& comparison);

}  // namespace assay

#endif  // ASSAY_RUNNER_REPORT_FORMATS_H_
