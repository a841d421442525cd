// A compiler's command line, split into one that preprocesses and one that compiles the result.
#ifndef ASSAY_SIM_COMPILER_COMPILE_COMMAND_H_
#define ASSAY_SIM_COMPILER_COMPILE_COMMAND_H_

#include <string>
#include <vector>

namespace assay::sim {

using Words = std::vector<std::string>;

class CompileCommand {
 public:
  // `words` may start with launchers, such as ccache. The folder `headers` is taken off the include
  // path, because compilers ignore an -I that an -isystem repeats.
  CompileCommand(const Words& words, bool clang, const std::string& headers);

  // Empty if the command does something else than to compile one file.
  const std::string& source() const { return source_; }
  const std::string& object() const { return object_; }
  // The value of -DASSAY_SIM_ARCH, or zero.
  int architecture() const { return architecture_; }

  // It prints the result. `flags` come before the user's own. Only one pass should write the
  // `dependencies`.
  Words Preprocess(const Words& flags, bool dependencies) const;
  // With the instrumentation that the simulator needs. `quiet` turns warnings off.
  Words Compile(const std::string& preprocessed, bool quiet) const;

 private:
  bool clang_;
  Words program_;
  Words common_;
  Words preprocessing_;
  Words dependencies_;
  std::string source_;
  std::string object_;
  int architecture_ = 0;
};

struct Finished {
  bool ok;
  std::string printed;
};

// Runs a program with messages in English, and waits for it. Its messages go through the file
// `log`, and its standard output to `output`, which stays even if it fails. Throws
// std::system_error.
Finished RunProgram(const Words& words, const std::string& log, const std::string& output = "");

std::string ReadFile(const std::string& path);

}  // namespace assay::sim

#endif  // ASSAY_SIM_COMPILER_COMPILE_COMMAND_H_
