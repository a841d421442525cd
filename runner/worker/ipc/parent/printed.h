// Keeps the part of a worker's output that explains a failure: its end, or the head of a
// sanitizer's report, which says what happened and where.
#ifndef ASSAY_RUNNER_WORKER_IPC_PARENT_PRINTED_H_
#define ASSAY_RUNNER_WORKER_IPC_PARENT_PRINTED_H_

#include <string>
#include <string_view>

namespace assay {

class Printed {
 public:
  void Append(std::string_view chunk);
  // The same for whole lines, which start on a line of their own.
  void AppendLines(std::string_view lines) {
    if (!lines.empty() && !end_.empty() && !end_.ends_with('\n')) Append("\n");
    Append(lines);
  }

  // Removes the last line that starts with `mark`, and returns the rest of that line.
  std::string Take(std::string_view mark);
  // What a sanitizer has found, such as "AddressSanitizer: heap-buffer-overflow ...", or nothing.
  std::string Summary() const;
  // A few thousand bytes.
  std::string Text() const;

 private:
  std::string report_;
  std::string end_;
};

// Whether `text` starts with a sanitizer's report, so that its first lines matter most.
bool IsSanitizerReport(std::string_view text);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_IPC_PARENT_PRINTED_H_
