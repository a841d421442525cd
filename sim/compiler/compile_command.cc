#include "sim/compiler/compile_command.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string_view>
#include <system_error>

namespace assay::sim {
namespace {

bool IsAny(const std::string& word, std::initializer_list<std::string_view> options) {
  return std::ranges::find(options, word) != options.end();
}

bool StartsWithAny(const std::string& word, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return word.starts_with(prefix); });
}

void Add(Words& words, const Words& more) { words.insert(words.end(), more.begin(), more.end()); }

// Each access must be reported from its own line, and where the source has it.
Words GccFlags() {
  return {"--param=tsan-instrument-func-entry-exit=0",
          "--param=tsan-distinguish-volatile=1",
          "-fno-tree-sink",
          "-fno-tree-tail-merge",
          "-fno-crossjumping",
          "-fno-code-hoisting",
          "-fno-hoist-adjacent-loads",
          "-fno-tree-cselim",
          "-fno-ipa-icf",
          "-Wno-tsan",
          "-fpermissive",
          "-fmax-errors=0"};
}

Words ClangFlags() {
  return {"-fno-sanitize-thread-func-entry-exit",
          "-mllvm",
          "-tsan-distinguish-volatile",
          "-mllvm",
          "-tsan-instrument-read-before-write",
          "-mllvm",
          "-enable-tail-merge=false",
          "-mllvm",
          "-instcombine-code-sinking=false",
          "-fno-vectorize",
          "-fno-slp-vectorize",
          "-Qunused-arguments",
          "-Wno-pass-failed",
          "-Wno-parentheses-equality",
          "-Wno-gnu-line-marker",
          "-Wno-unknown-warning-option",
          "-ferror-limit=0"};
}

}  // namespace

CompileCommand::CompileCommand(const Words& words, bool clang, const std::string& headers)
    : clang_(clang) {
  auto word = std::ranges::find_if(words, [](const auto& each) { return each.starts_with('-'); });
  program_.assign(words.begin(), word);
  for (; word != words.end(); ++word) {
    Words option = {*word};
    if (word + 1 != words.end() &&
        IsAny(*word, {"-o", "-c", "-x", "-MT", "-MF", "-MQ", "-I", "-D", "-U", "-isystem",
                      "-iquote", "-idirafter", "-include", "-imacros"}))
      option.push_back(*++word);
    const std::string& flag = option.front();
    if (option.back().ends_with("c++-header")) return;
    if (option.back() == headers) continue;
    if (flag.starts_with("-DASSAY_SIM_ARCH="))
      architecture_ = std::stoi(flag.substr(flag.find('=') + 1));
    if (flag == "-o") {
      object_ = option.back();
    } else if (flag == "-c") {
      source_ = option.back();
    } else if (flag.starts_with("-M")) {
      Add(dependencies_, option);
    } else if (StartsWithAny(flag, {"-I", "-D", "-U", "-i", "-x"})) {
      Add(preprocessing_, option);
    } else if (!StartsWithAny(flag, {"-fsanitize", "-flto", "-fpch", "-gdwarf"})) {
      Add(common_, option);
    }
  }
}

Words CompileCommand::Preprocess(const Words& flags, bool dependencies) const {
  Words words = program_;
  for (const Words& part : {flags, preprocessing_, common_}) Add(words, part);
  Add(words, dependencies ? dependencies_ : Words{"-w"});
  if (clang_) words.emplace_back("-Qunused-arguments");
  Add(words, {"-fdiagnostics-color=never", "-E", source_});
  return words;
}

Words CompileCommand::Compile(const std::string& preprocessed, bool quiet) const {
  const auto last = [&](std::string_view prefix) {
    const auto found = std::find_if(common_.rbegin(), common_.rend(),
                                    [&](const auto& flag) { return flag.starts_with(prefix); });
    return found == common_.rend() ? std::string() : *found;
  };
  Words words = program_;
  Add(words, common_);
  // Messages need line numbers, and a simulation without optimisation takes ten times as long.
  const bool debugs = !IsAny(last("-g"), {"", "-g0", "-g1", "-gline-tables-only"});
  // See assay_add_plugin for the version.
  Add(words, {"-gdwarf-4", debugs ? "-g" : "-g1"});
  if (last("-O").empty()) words.emplace_back(debugs ? "-Og" : "-O2");
  // CUDA code casts between pointer types freely, narrows in braces, and has `#pragma unroll`.
  Add(words,
      {"-fsanitize=thread,alignment", "-fsanitize-recover=alignment", "-fno-strict-aliasing",
       "-fno-math-errno", "-fno-optimize-sibling-calls", "-ffunction-sections", "-fdata-sections",
       "-Wno-unknown-pragmas", "-Wno-narrowing", "-Wno-attributes", "-fdiagnostics-color=never"});
  Add(words, clang_ ? ClangFlags() : GccFlags());
  if (quiet) words.emplace_back("-w");
  Add(words, {"-c", preprocessed, "-o", object_});
  return words;
}

Finished RunProgram(const Words& words, const std::string& log, const std::string& output) {
  setenv("LC_ALL", "C", 1);
  std::vector<char*> arguments;
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const auto& [fd, path] : {std::pair{STDERR_FILENO, &log}, {STDOUT_FILENO, &output}}) {
    if (!path->empty())
      posix_spawn_file_actions_addopen(&actions, fd, path->c_str(), O_WRONLY | O_CREAT | O_TRUNC,
                                       0666);
  }
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), words[0]);
  int status = 0;
  waitpid(child, &status, 0);
  Finished finished = {status == 0, ReadFile(log)};
  unlink(log.c_str());
  return finished;
}

std::string ReadFile(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

}  // namespace assay::sim
