#include "runner/plan/python_source.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "runner/base/error.h"
#include "runner/base/install.h"
#include "runner/base/text.h"
#include "runner/policy/skiplist/skip_lists.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

fs::path PackageFolder() { return DataFolder() / "python" / "assay"; }

// The virtual environment that assay is installed in, unless another is active or it was made for
// assay alone.
std::string DefaultInterpreter() {
  const fs::path prefix = InstallFolder();
  const auto has = [&](const char* file) { return access((prefix / file).c_str(), F_OK) == 0; };
  const bool own = has("pyvenv.cfg") && !has("pipx_metadata.json") && !has("uv-receipt.toml");
  return own && std::getenv("VIRTUAL_ENV") == nullptr ? prefix.string() : "python3";
}

bool HasTorch(std::string names) {
  std::ranges::replace_if(
      names, [](char c) { return c == '*' || c == '+' || c == '='; }, '/');
  return ("/" + Lower(names) + "/").find("/torch/") != std::string::npos;
}

bool GatesOverTorch(const Options& options) {
  if (!options.performance || options.listing) return false;
  const SkipLists lists(options.policy.skiplist_folders, DaysFromToday(0));
  return std::ranges::any_of(lists.entries(), [&](const Entry& entry) {
    return Lower(entry.fields.over()) == "torch" && !entry.ExpiredOn(lists.today());
  });
}

}  // namespace

std::string FindInterpreter(const std::string& name, std::string_view origin) {
  std::vector<fs::path> places;
  const bool bare = name.find('/') == std::string::npos;
  if (bare) places = PathFolders();
  for (fs::path& place : places) place /= name;
  places.insert(places.end(), {name, fs::path(name) / "bin" / "python"});
  const auto found = std::ranges::find_if(places, IsProgram);
  if (found != places.end()) return fs::absolute(*found);
  throw InputError(fmt::format(
      "{}: there is no program `{}`{}; give --python an interpreter or a virtual environment",
      origin, Printable(name), bare ? " on PATH" : ""));
}

Source PythonSource(const std::string& label, const fs::path& file, const PythonOptions& python) {
  const std::string interpreter =
      FindInterpreter(python.interpreter.empty() ? DefaultInterpreter() : python.interpreter,
                      "plugin " + Printable(label));
  // Unbuffered, so that what a kernel printed is out before it crashes.
  return {.label = label,
          .plugin = file,
          .command = {{interpreter, "-u", PackageFolder() / "_start.py", LibraryFile(), file}, {}},
          .python = true,
          .warm_up_seconds = python.warm_up_seconds};
}

std::optional<Source> TorchBackend(const Options& options) {
  const bool named = options.speed.relative_to == "torch" ||
                     std::ranges::any_of(options.keep, HasTorch) ||
                     std::ranges::any_of(options.models.backends, HasTorch) ||
                     std::ranges::any_of(options.models.uses,
                                         [](const auto& use) { return use.second == "torch"; });
  if (!named && !GatesOverTorch(options)) return std::nullopt;
  try {
    Source source = PythonSource(
        "torch", fs::weakly_canonical(PackageFolder() / "torch_kernels.py"), options.python);
    source.built_in = true;
    source.comparands_only = !named;
    return source;
  } catch (const InputError&) {
    if (named) throw;
    return std::nullopt;
  }
}

}  // namespace assay
