// Turns the marks with which workers name instructions (include/assay/internal/code_mark.h) into
// source lines. binutils' addr2line reads those from the files. Without it, or without debug
// information, a mark becomes the file's name and an offset.
#ifndef ASSAY_RUNNER_WORKER_IPC_PARENT_CODE_MARKS_H_
#define ASSAY_RUNNER_WORKER_IPC_PARENT_CODE_MARKS_H_

#include <string>

namespace assay {

// Each mark becomes the user's line, such as "norm.cu:12". One in a function that was inlined
// becomes "load.cuh:5 from norm.cu:12".
std::string ResolveMarks(const std::string& text);

struct Backtrace {
  std::string lines;  // Such as "#0 Inner at crash.cc:6", without assay's own frames.
  std::string place;  // The innermost line of the user's code, if any is known.
};

// `marks` are a stack's frames, from the innermost.
Backtrace ResolveBacktrace(const std::string& marks);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_IPC_PARENT_CODE_MARKS_H_
