// Python files as plugins. Their worker is the user's interpreter, which loads this library.
#ifndef ASSAY_RUNNER_PLAN_PYTHON_SOURCE_H_
#define ASSAY_RUNNER_PLAN_PYTHON_SOURCE_H_

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "runner/plan/options.h"

namespace assay {

inline bool IsPythonFile(std::string_view path) { return path.ends_with(".py"); }

// `name` is a program on PATH, a path, or a virtual environment's folder. Links are kept, since
// they are what makes an environment. Throws InputError, which starts with `origin`.
std::string FindInterpreter(const std::string& name, std::string_view origin);

// `file` is absolute. Throws InputError when there is no interpreter.
Source PythonSource(const std::string& label, const std::filesystem::path& file,
                    const PythonOptions& python);

// The torch backend, if a flag names it or a speedup entry is over it. It takes seconds to load,
// and needs PyTorch. An entry may be meant for another machine, so it gives only a rival.
std::optional<Source> TorchBackend(const Options& options);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_PYTHON_SOURCE_H_
