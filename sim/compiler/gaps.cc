#include "sim/compiler/gaps.h"

#include <algorithm>
#include <filesystem>
#include <regex>
#include <sstream>

namespace assay::sim {
namespace {

bool Matches(std::string_view text, const std::regex& pattern) {
  return std::regex_match(text.begin(), text.end(), pattern);
}

// These go by the libraries' habits of naming.
struct Patterns {
  const std::string libraries = "(?:cublas|cudnn|cufft|curand|cusolver|cusparse|nccl|nvml|nvtx)";
  std::regex function{libraries + R"([A-Z]\w*|cu(da)?[A-Z]\w*)"};
  std::regex type{"(" + libraries + R"(|cuda)\w*_t|CU[a-z]+|cudaDataType|cufft(Handle|Result))"};
  std::regex constant{
      R"((CUBLAS|CUBLASLT|CUDNN|CUFFT|CURAND|CUSOLVER|CUSPARSE|NVTX|CU|CUDA_R|CUDA_C|CUDA_ERROR)_\w+|CUDA_SUCCESS)"};
  // It sets a library up, or marks a profile.
  std::regex harmless{libraries +
                      R"(\w*(Create|Destroy|Set(?!Vector|Matrix|Tensor$))\w*|nvtx\w*|)" +
                      "cudaProfiler.*|cudaMem(Advise|PrefetchAsync)|cudaDeviceSetLimit"};
  std::regex any{"(" + libraries +
                 R"(|cu(da)?[A-Z]|CUDA|CU[a-z_]|__(?!builtin)[a-z]|tex\d|tex1D|)" +
                 R"(surf\d)\w*|thrust|cub|cuda|cutlass|cute|nvcuda|cooperative_groups|clock64|)" +
                 R"(Device(Reduce|Scan|Select|Partition|Histogram|TopK|\w*Sort|Segmented\w+)|)" +
                 R"((erfc?inv|erfcx|normcdfinv|rhypot|r?norm[34]d|cyl_bessel_i[01])f?)"};
  std::regex scope{
      R"(((class|struct|union|const) )*(cub|cuda\w*|cooperative_groups|cg|nvcuda|wmma|thrust|__nv_\w+|assay::sim)\b.*)"};

  std::regex error{R"((.+?):(\d+):\d+: (?:fatal )?error: (.*))"};
  std::regex undeclared{
      R"((?:'(\w+)' (?:was not declared|has not been declared|does not name a type).*|)"
      R"((?:use of undeclared identifier|unknown type name|no template named) '(\w+)'.*))"};
  // g++ says the first two, and clang++ the last.
  std::regex no_member{
      R"('(\w+)' (?:is not a member of|in namespace) '(.+?)'.*|'(.+?)'.* has no member named '(\w+)'.*|)"
      R"(no (?:member|type|template) named '(\w+)' in (?:namespace )?'(.+?)'.*)"};
};

const Patterns& Habits() {
  static const Patterns kPatterns;
  return kPatterns;
}

bool IsLibraryCall(const Source& source, size_t index) {
  return source.Is(index + 1, "(") && Matches(source[index].text, Habits().function) &&
         !Matches(source[index].text, Habits().type);
}

// The name from the toolkit that an error says is missing, or nothing.
std::string MissingName(const std::string& message) {
  std::smatch parts;
  if (std::regex_match(message, parts, Habits().undeclared)) {
    const std::string name = parts.str(1) + parts.str(2);
    return Matches(name, Habits().any) || Matches(name, Habits().constant) ? name : "";
  }
  if (!std::regex_match(message, parts, Habits().no_member)) return "";
  std::string scope = parts.str(2) + parts.str(3) + parts.str(6);
  if (!Matches(scope, Habits().scope)) return "";
  scope = scope.substr(0, scope.find('<'));
  return scope.substr(scope.rfind(' ') + 1) + "::" + parts.str(1) + parts.str(4) + parts.str(5);
}

// The first token on that line that is inside a function, or better the one that spells `name`.
size_t TokenOn(const Source& source, const Outline& outline, std::string_view file, int line,
               std::string_view name) {
  name.remove_prefix(name.rfind(':') + 1);
  size_t found = source.size();
  for (const Function& function : outline.functions) {
    for (size_t i = function.body.first + 1; i < function.body.last; ++i) {
      if (source[i].line != line || source[i].file != file) continue;
      if (source.Is(i, name)) return i;
      if (!source.IsAny(i, {"{", "}", "else"})) found = std::min(found, i);
    }
  }
  return found;
}

// Returns the closing parenthesis of an `asm` statement with instructions, or zero.
size_t EndOfAssembly(const Source& source, size_t index) {
  if (!source.IsAny(index, {"asm", "__asm__", "__asm"})) return 0;
  while (source[index].IsWord()) ++index;
  const bool empty = source.Is(index + 1, "\"\"") && source.IsAny(index + 2, {":", "::", ")"});
  return source.Is(index, "(") && !empty ? source.Partner(index) : 0;
}

}  // namespace

bool Gaps::Learn(std::string_view errors, const Source& source, const Outline& outline) {
  const size_t known_names = names_.size();
  std::set<std::string> calls;
  std::map<Line, std::string> blamed;
  std::map<Line, std::string> following;
  std::istringstream lines{std::string(errors)};
  std::smatch parts;
  // The engine recurses on each character, and a message may quote a long type.
  constexpr size_t kLongestLine = 2000;
  for (std::string line; std::getline(lines, line);) {
    line.resize(std::min(line.size(), kLongestLine));
    if (line.find("error: ") == std::string::npos || !std::regex_match(line, parts, Habits().error))
      continue;
    const Line place = {parts.str(1), std::stoi(parts.str(2))};
    const std::string name = MissingName(parts.str(3));
    const size_t index = TokenOn(source, outline, place.first, place.second, name);
    const Function* function = outline.FunctionAt(index);
    if (Matches(name, Habits().type) || Matches(name, Habits().constant)) {
      names_.insert(name);
    } else if (source.Is(index, name) && IsLibraryCall(source, index)) {
      calls.insert(name);
    } else if (function != nullptr && !name.empty()) {
      const bool is_scope = source.Is(index, name) && source.Is(index + 1, "::");
      blamed.try_emplace(place, is_scope ? source.Join(index, index + 2) : name);
    } else if (function != nullptr) {
      // It may follow from a gap in the same function, such as a member of a library's struct.
      for (size_t i = function->body.first; i < function->body.last; ++i) {
        const auto cut = lines_.find({std::string(source[i].file), source[i].line});
        if (cut != lines_.end()) following.try_emplace(place, cut->second);
        if (names_.contains(source[i].text)) following.try_emplace(place, source[i].text);
      }
    }
  }
  // Most errors that follow from another go away with it, so the surest causes are tried first.
  if (names_.size() == known_names) names_.insert(calls.begin(), calls.end());
  if (names_.size() > known_names) return true;
  const size_t known_lines = lines_.size();
  lines_.merge(blamed);
  if (lines_.size() == known_lines) lines_.merge(following);
  return lines_.size() > known_lines;
}

void Gaps::Note(const std::string& what, const Token& token) {
  filled_.try_emplace(what, std::filesystem::path(token.file).filename().string() + ":" +
                                std::to_string(token.line));
}

void Gaps::FillCall(Source& source, size_t name) {
  const std::string text(source[name].text);
  const bool gives_text = text.ends_with("String") || text.ends_with("Name");
  const std::string result = text.starts_with("cuda") && !gives_text    ? "<cudaError_t>"
                             : gives_text && !text.starts_with("cuGet") ? "<const char*>"
                                                                        : "<::assay::sim::Opaque>";
  const bool harmless = Matches(text, Habits().harmless);
  // A function that gives text is called only after another has failed.
  if (!harmless && !gives_text) Note(text, source[name]);
  source.Replace(name - (source.Is(name - 1, "::") ? 1 : 0), source.Partner(name + 1),
                 harmless ? " ::assay::sim::IgnoredCall" + result + "()"
                          : " ::assay::sim::AbsentCall" + result + "(\"" + text + "\")");
}

void Gaps::FillStatements(Source& source, const Function& function, size_t index,
                          const std::string& what) {
  const Range range = StatementsFrom(source, function, index);
  Note(what, source[index]);
  source.Replace(range.first, range.last,
                 "{ ::assay::sim::Absent(\"" + what + "\", {\"" + std::string(source[index].file) +
                     "\", " + std::to_string(source[index].line) + "}); }");
}

void Gaps::Fill(Source& source, const Outline& outline) {
  for (const Function& function : outline.functions) {
    // Backwards, so that a call replaces the calls among its arguments.
    for (size_t i = function.body.last; i > function.body.first; --i) {
      if (names_.contains(source[i].text) && IsLibraryCall(source, i)) FillCall(source, i);
      const size_t end = function.for_device && !source[i].system ? EndOfAssembly(source, i) : 0;
      if (end == 0) continue;
      Note("inline PTX", source[i]);
      source.Replace(i, end, " ::assay::sim::Absent(\"inline PTX\")");
    }
  }
  // Likewise, so that the statements after a gap take later gaps with them.
  std::map<size_t, std::string, std::greater<>> cuts;
  for (const auto& [line, name] : lines_)
    cuts[TokenOn(source, outline, line.first, line.second, name)] = name;
  for (const auto& [index, name] : cuts) {
    if (const Function* function = outline.FunctionAt(index))
      FillStatements(source, *function, index, name);
  }
}

std::string Gaps::Declarations() const {
  std::string text;
  int number = 0;
  for (const std::string& name : names_) {
    if (Matches(name, Habits().type)) text += "typedef ::assay::sim::Opaque " + name + "; ";
    if (!Matches(name, Habits().constant)) continue;
    text += "constexpr ::assay::sim::Opaque " + name + " = " +
            std::to_string(name.ends_with("_SUCCESS") ? 0 : ++number) + "; ";
  }
  return text;
}

}  // namespace assay::sim
