// What python/assay calls in this library, through ctypes.
#include <string>

#include "assay/fault_cases.h"
#include "runner/python/source.h"
#include "runner/worker/serve.h"

// Makes this interpreter a worker. `load` imports a Python file and registers what it holds.
extern "C" [[noreturn]] void assay_serve(  // NOLINT(readability-identifier-naming): a C symbol.
    int32_t (*load)(const char* path, const AssayRegistry* registry)) {
  assay::Serve({}, [load](const std::string& path) -> assay::Loader {
    if (!assay::IsPythonFile(path)) return assay::OpenPlugin(path);
    return [load, path](const AssayRegistry* registry) { return load(path.c_str(), registry); };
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
