// The last step of every command that has results: it writes the report files that were asked for,
// and prints the summary.
#ifndef ASSAY_RUNNER_REPORT_PUBLISH_H_
#define ASSAY_RUNNER_REPORT_PUBLISH_H_

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "runner/proto/result.pb.h"
#include "runner/verdict/comparison.h"

namespace assay {

// A file's name is empty when it is not wanted, and - for standard output.
struct ReportOptions {
  bool any() const {
    return !(json + markdown + junit + csv + html + gbench + bencher + pytorch).empty() ||
           annotations;
  }
  // Pairs each flag with the member that holds its file's name.
  std::vector<std::pair<const char*, std::string*>> Files();

  std::string json;
  std::string markdown;
  std::string junit;
  std::string csv;
  std::string html;
  std::string gbench;
  std::string bencher;
  std::string pytorch;
  bool annotations = false;
};

// Finds out before the work whether the reports can be written, and that none would replace another
// or one of `inputs`. Throws InputError.
void CheckReports(ReportOptions options, const std::vector<std::filesystem::path>& inputs = {});

enum class SummaryKind { kRun, kComparison };

// Sets the fingerprint, writes the files, and then prints the summary and `more`. They go to
// standard error when a report has standard output. If a file cannot be written, it does all the
// rest and then throws InputError. Returns what the reports were made from.
Comparison Publish(proto::Results& results, ReportOptions options, const std::string& more = "",
                   SummaryKind kind = SummaryKind::kRun);

}  // namespace assay

#endif  // ASSAY_RUNNER_REPORT_PUBLISH_H_
