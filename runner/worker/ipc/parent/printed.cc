#include "runner/worker/ipc/parent/printed.h"

#include <algorithm>

namespace assay {
namespace {

constexpr size_t kKeptOutput = 4000;
// Until the end, there must be room for a backtrace too.
constexpr size_t kHeldOutput = 32000;

// The start of the line with which the first report begins, of LLVM's sanitizers or of NVIDIA's.
size_t FindReport(std::string_view text) {
  size_t found = std::string_view::npos;
  for (const std::string_view sign :
       {"==ERROR: ", "==WARNING: MemorySanitizer", "WARNING: ThreadSanitizer",
        ": runtime error: ", "========= Invalid ", "========= Error: "})
    found = std::min(found, text.find(sign));
  return found == std::string_view::npos ? found : text.rfind('\n', found) + 1;
}

}  // namespace

bool IsSanitizerReport(std::string_view text) { return FindReport(text) == 0; }

void Printed::Append(std::string_view chunk) {
  end_ += chunk;
  if (!report_.empty()) {
    report_ += chunk.substr(0, kKeptOutput - report_.size());
  } else if (const size_t start = FindReport(end_); start != std::string::npos) {
    report_ = end_.substr(start, kKeptOutput);
  }
  if (end_.size() > kHeldOutput) end_.erase(0, end_.size() - kHeldOutput);
}

std::string Printed::Take(std::string_view mark) {
  report_.resize(std::min(report_.size(), report_.find(mark)));
  const size_t start = end_.rfind(mark);
  if (start == std::string::npos) return "";
  const size_t end = std::min(end_.find('\n', start + mark.size()), end_.size());
  std::string line = end_.substr(start + mark.size(), end - start - mark.size());
  end_.erase(start, end + 1 - start);
  return line;
}

std::string Printed::Summary() const {
  constexpr std::string_view kSummary = "\nSUMMARY: ";
  const size_t mark = end_.rfind(kSummary);
  if (report_.empty() || mark == std::string::npos) return "";
  const size_t start = mark + kSummary.size();
  return end_.substr(start, end_.find('\n', start) - start);
}

std::string Printed::Text() const {
  if (!report_.empty()) return report_.substr(0, report_.find("Shadow bytes around"));
  return end_.substr(end_.size() - std::min(end_.size(), kKeptOutput));
}

}  // namespace assay
