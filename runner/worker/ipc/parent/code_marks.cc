#include "runner/worker/ipc/parent/code_marks.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <thread>
#include <vector>

#include "runner/base/handles.h"
#include "runner/base/install.h"
#include "runner/worker/ipc/parent/loaded_files.h"
#include "runner/worker/ipc/parent/process.h"

namespace assay {
namespace {

constexpr std::string_view kMarkStart = "<code ";
// A report shows about this many lines of output.
constexpr int kMostFrames = 10;
constexpr size_t kLongestFunction = 100;
constexpr std::chrono::seconds kLookUpTime(20);

struct SourceLine {
  // In a header of assay or of the system.
  bool IsLibrary() const {
    return place.find("/include/assay/") != std::string::npos || place.starts_with("/usr/") ||
           place.find("/include/c++/") != std::string::npos;
  }
  bool IsKnown() const {
    return !place.starts_with("?") && !place.ends_with("?") && !place.ends_with(":0");
  }
  std::string Short() const { return place.substr(place.rfind('/') + 1); }

  std::string function;
  std::string place;
};

struct Mark {
  std::string InFile() const { return file.substr(file.rfind('/') + 1) + "+" + offset; }

  size_t begin;
  size_t end;
  std::string file;
  std::string offset;
  std::vector<SourceLine> lines;  // From the innermost inlined function outwards.
};

std::string AskAddr2line(std::vector<std::string> arguments) {
  const std::filesystem::path program = FindProgram("addr2line");
  if (program.empty()) return "";
  arguments.insert(arguments.begin(),
                   {program, "--addresses", "--demangle", "--functions", "--inlines"});
  const Fd answer = NewMemoryFile("assay-lines");
  const Fd errors = NewMemoryFile("assay-errors");
  // It must not ask a server for debug information.
  const Process process({arguments, {"DEBUGINFOD_URLS"}}, {answer.get(), errors.get()});
  const auto deadline = std::chrono::steady_clock::now() + kLookUpTime;
  while (!process.HasEnded() && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  std::ostringstream text;
  text << std::ifstream(fmt::format("/proc/self/fd/{}", answer.get())).rdbuf();
  return text.str();
}

// All of `marks` are in one file.
void LookUp(const std::vector<Mark*>& marks) {
  std::vector<std::string> arguments = {"--exe=" + marks[0]->file};
  for (const Mark* mark : marks) arguments.push_back(mark->offset);
  // Each address is repeated, and then come a function and a place for each level of inlining.
  std::istringstream answer(AskAddr2line(arguments));
  size_t addresses = 0;
  for (std::string function, place; std::getline(answer, function);) {
    if (function.starts_with("0x")) {
      ++addresses;
    } else if (std::getline(answer, place) && addresses - 1 < marks.size()) {
      marks[addresses - 1]->lines.push_back({function, place.substr(0, place.find(" (discrim"))});
    }
  }
}

bool IsRunner(const std::string& file) {
  return file.find("/libassay.") != std::string::npos || file.ends_with("assay-worker");
}

std::vector<Mark> FindMarks(const std::string& text) {
  std::vector<Mark> marks;
  for (size_t at = text.find(kMarkStart); at != std::string::npos;
       at = text.find(kMarkStart, at + 1)) {
    const size_t file = at + kMarkStart.size();
    const size_t plus = text.find("+0x", file);
    if (plus == std::string::npos) break;
    const size_t end = text.find_first_not_of("0123456789abcdef", plus + 3);
    if (end == std::string::npos || text[end] != '>' || text.find(kMarkStart, file) < end) continue;
    marks.push_back(
        {at, end + 1, text.substr(file, plus - file), text.substr(plus + 1, end - plus - 1), {}});
  }
  // Installed libraries are large, and have no lines.
  std::map<std::string, std::vector<Mark*>> files;
  for (Mark& mark : marks) {
    if (!IsInstalled(mark.file) && !IsRunner(mark.file)) files[mark.file].push_back(&mark);
  }
  for (const auto& [file, its_marks] : files) LookUp(its_marks);
  return marks;
}

std::string PlaceOf(const Mark& mark) {
  std::vector<std::string> places;
  for (const SourceLine& line : mark.lines) {
    if (line.IsKnown() && !line.IsLibrary()) places.push_back(line.Short());
  }
  if (places.empty())
    return !mark.lines.empty() && mark.lines[0].IsKnown() ? mark.lines[0].Short() : mark.InFile();
  return places.front() == places.back() ? places.front()
                                         : places.front() + " from " + places.back();
}

}  // namespace

std::string ResolveMarks(const std::string& text) {
  std::string resolved;
  size_t done = 0;
  for (const Mark& mark : FindMarks(text)) {
    resolved += text.substr(done, mark.begin - done) + PlaceOf(mark);
    done = mark.end;
  }
  return resolved + text.substr(done);
}

Backtrace ResolveBacktrace(const std::string& marks) {
  Backtrace backtrace;
  int count = 0;
  const auto add = [&](const std::string& frame) {
    if (count < kMostFrames) backtrace.lines += fmt::format("#{} {}\n", count++, frame);
  };
  std::string last_file;
  for (const Mark& mark : FindMarks(marks)) {
    // Only the runner's own callers come after it.
    if (IsRunner(mark.file) && !last_file.empty()) break;
    const bool same_file = std::exchange(last_file, mark.file) == mark.file;
    if (mark.lines.empty() && !same_file && !mark.file.empty()) add("in " + mark.InFile());
    for (const SourceLine& line : mark.lines) {
      if (line.IsLibrary() || line.function.starts_with("assay::sim::")) continue;
      const std::string function = line.function.size() > kLongestFunction
                                       ? line.function.substr(0, kLongestFunction) + "…"
                                       : line.function;
      add(line.IsKnown() ? function + " at " + line.Short() : function + " in " + mark.InFile());
      if (line.IsKnown() && backtrace.place.empty()) backtrace.place = line.Short();
    }
  }
  return backtrace;
}

}  // namespace assay
