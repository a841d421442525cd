// The C functions that the Python package calls in this library, through ctypes.
#include <string>

#include "assay/fault_cases.h"
#include "runner/base/text.h"
#include "runner/worker/ipc/parent/worker.h"
#include "runner/worker/serve.h"

// Makes this interpreter a worker. `load` imports a Python file and registers what it holds.
// `list_modules` gives the imported files, one on each line.
extern "C" [[noreturn]] void assay_serve(  // NOLINT(readability-identifier-naming): a C symbol.
    int32_t (*load)(const char* path, const AssayRegistry* registry),
    void (*list_modules)(const AssayText* text)) {
  const auto open = [load](const std::string& path) -> assay::Loader {
    if (!assay::IsPythonFile(path)) return assay::OpenPlugin(path);
    return [load, path](const AssayRegistry* registry) { return load(path.c_str(), registry); };
  };
  assay::Serve({}, open, [list_modules] {
    std::string lines;
    const AssayText text = {
        &lines, [](void* host, const char* from) { *static_cast<std::string*>(host) = from; }};
    list_modules(&text);
    return assay::Split(lines, '\n');
  });
}

// Adds the cases of an op that lists none, and whose shape has `rank` dimensions.
extern "C" void assay_default_cases(  // NOLINT(readability-identifier-naming): a C symbol.
    const AssayOpCall* call, int32_t rank) {
  struct DefaultAttributes {};
  assay::CaseList cases;
  assay::AddDefaultCases(cases, DefaultAttributes(), rank);
  for (const assay::Case& item : cases.cases()) item.Send(*call);
}
