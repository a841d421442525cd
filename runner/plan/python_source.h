// Turns a Python file into a plugin. Its worker is the user's own interpreter, which loads libassay
// and then serves requests like any other worker.
#ifndef ASSAY_RUNNER_PLAN_PYTHON_SOURCE_H_
#define ASSAY_RUNNER_PLAN_PYTHON_SOURCE_H_

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "runner/plan/options.h"

namespace assay {

// `name` is a program on PATH, a path, or a virtual environment's folder. Symbolic links are not
// resolved, because Python finds its environment from the path of the link. Throws InputError,
// whose message starts with `origin`.
std::string FindInterpreter(const std::string& name, std::string_view origin);

// `file` is absolute. Throws InputError when there is no interpreter.
Source PythonSource(const std::string& label, const std::filesystem::path& file,
                    const PythonOptions& python);

// Returns the built-in torch backend only if the run needs it, because it takes seconds to load and
// needs PyTorch. It is needed if a flag names it, or if a skip list requires a speed-up over it.
// Such an entry may be meant for another machine, so the backend then serves only for comparison
// and may fail to load.
std::optional<Source> TorchBackend(const Options& options);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_PYTHON_SOURCE_H_
