// The simulator's build step, which CMake puts before each command that compiles a plugin's file:
//
//   assay-simcc COMPILER_ID SIMULATOR_HEADERS [LAUNCHER...] COMPILER FLAGS... -o OBJECT -c SOURCE
//
// It has the host compiler preprocess the file, rewrites what only nvcc reads, and has the same
// compiler build the result. Working after the preprocessor covers macros and headers, and its line
// markers keep every message and breakpoint at the user's own lines.
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <system_error>

#include "sim/compiler/compile_command.h"
#include "sim/compiler/gaps.h"
#include "sim/compiler/stand_ins.h"
#include "sim/compiler/syntax.h"

namespace assay::sim {
namespace {

// The instrumentation leaves these functions to a sanitizer's library, which is not there.
constexpr const char* kRedirections =
    R"(asm(".set memcpy, __tsan_memcpy\n.set memmove, __tsan_memmove\n.set memset, __tsan_memset\n")"
    R"(    ".set malloc, assay_sim_malloc\n.set _Znam, assay_sim_new_array");)"
    "\n";

// The compiler has said why.
struct Failed {};

class Translation {
 public:
  Translation(CompileCommand command, const std::string& headers)
      : command_(std::move(command)),
        stand_ins_(command_.object() + ".include", headers),
        file_(command_.object() + ".ii"),
        log_(command_.object() + ".log") {}

  Translation(const Translation&) = delete;
  Translation& operator=(const Translation&) = delete;
  ~Translation() { unlink(file_.c_str()); }

  void Build() {
    Words macros = {"-DASSAY_SIM_TRANSLATING"};
    const int architecture = 10 * command_.architecture();
    const bool for_nvcc =
        command_.source().ends_with(".cu.cc") || command_.source().ends_with(".cu");
    std::string host_text;
    if (for_nvcc && architecture > 0) {
      macros.insert(macros.end(), {"-D__CUDACC__", "-D__NVCC__", "-D__CUDACC_VER_MAJOR__=12",
                                   "-D__CUDACC_VER_MINOR__=8", "-D__CUDACC_VER_BUILD__=0",
                                   "-D__CUDA_ARCH_LIST__=" + std::to_string(architecture)});
      host_text = Preprocess(macros, false);
      macros.push_back("-D__CUDA_ARCH__=" + std::to_string(architecture));
    }
    const std::string device_text = Preprocess(macros, true);
    const Source device(device_text);
    const Source host(host_text);
    const Outline device_outline(device);
    const Outline host_outline(host);

    Finished compiled;
    bool learned = true;
    while (learned) {
      Source merged = Rewritten(device, device_outline);
      TakeHostFunctions(merged, device_outline, Rewritten(host, host_outline), host_outline);
      Write(merged);
      // What a gap leaves unused is not the user's fault.
      compiled = RunProgram(command_.Compile(file_, !gaps_.empty()), log_);
      learned = !compiled.ok && (gaps_.Learn(compiled.printed, device, device_outline) ||
                                 gaps_.Learn(compiled.printed, host, host_outline));
    }
    std::cerr << compiled.printed;
    if (!compiled.ok) throw Failed();
    ListGaps();
  }

 private:
  std::string Preprocess(const Words& macros, bool dependencies) {
    Words flags = stand_ins_.IncludeFlags();
    flags.insert(flags.end(), macros.begin(), macros.end());
    while (true) {
      const Finished run = RunProgram(command_.Preprocess(flags, dependencies), log_, file_);
      std::string text = ReadFile(file_);
      if (stand_ins_.Add(Source(text).files(), run.printed)) continue;
      std::cerr << run.printed;
      if (!run.ok) throw Failed();
      return text;
    }
  }

  Source Rewritten(Source source, const Outline& outline) {
    RewriteSyntax(source, outline);
    gaps_.Fill(source, outline);
    return source;
  }

  void Write(Source& source) const {
    for (size_t i = 0; i < source.size(); ++i) {
      if (source.Is(i, "assay_sim_library_names")) source.Append(i + 1, gaps_.Declarations());
    }
    std::ofstream file(file_);
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file << source.Text(0, source.size() - 1) << "\n" << kRedirections << std::flush;
  }

  void ListGaps() const {
    if (gaps_.filled().empty()) return;
    std::string name = std::filesystem::path(command_.source()).filename();
    std::cerr << (name.ends_with(".cu.cc") ? name.substr(0, name.size() - 3) : name)
              << ": note: a test is skipped if it reaches what the simulator cannot run:\n";
    for (const auto& [what, place] : gaps_.filled())
      std::cerr << "  " << what << " at " << place << "\n";
  }

  CompileCommand command_;
  StandIns stand_ins_;
  std::string file_;
  std::string log_;
  Gaps gaps_;
};

}  // namespace
}  // namespace assay::sim

int main(int argc, char** argv) {
  namespace sim = assay::sim;
  try {
    if (argc < 4) throw std::runtime_error("this program is started by assay_add_cuda_plugin");
    const bool clang = std::string_view(argv[1]).find("Clang") != std::string_view::npos;
    sim::CompileCommand command(sim::Words(argv + 3, argv + argc), clang, argv[2]);
    if (command.source().empty() || command.object().empty()) {
      execvp(argv[3], argv + 3);
      throw std::system_error(errno, std::generic_category(), argv[3]);
    }
    sim::Translation(std::move(command), argv[2]).Build();
    return 0;
  } catch (const sim::Failed&) {
    return 1;
  } catch (const std::exception& error) {
    std::cerr << "assay-simcc: " << error.what() << "\n";
    return 1;
  }
}
