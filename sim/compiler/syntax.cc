#include "sim/compiler/syntax.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace assay::sim {
namespace {

constexpr const char* kHere = "::assay::sim::Site::Here()";

bool IsName(const Source& source, size_t index) {
  return source[index].IsWord() && !source.IsAny(index, {"if", "else", "for", "while", "do",
                                                         "switch", "return", "constexpr"});
}

// Returns the `<` that opens the `>` at `index`.
size_t BackOverAngles(const Source& source, size_t index) {
  for (int depth = 0; index < source.size(); index = source.Partner(index) - 1) {
    depth += source.Is(index, ">") ? 1 : source.Is(index, "<") ? -1 : 0;
    if (depth == 0 || source.Is(index, ";") || source.Opens(index)) break;
  }
  return index;
}

// The first token of the expression, such as `ns::Kernel<T>` or `table[i]`, that ends at `last`.
size_t StartOfCallee(const Source& source, size_t last) {
  if (source.Is(last, ">")) return StartOfCallee(source, BackOverAngles(source, last) - 1);
  if (source.Closes(last)) {
    const size_t open = source.Partner(last);
    const bool is_suffix =
        source.Is(last, "]") || IsName(source, open - 1) || source.IsAny(open - 1, {">", "]"});
    return is_suffix ? StartOfCallee(source, open - 1) : open;
  }
  const size_t link = last - (source.Is(last - 1, "template") ? 2 : 1);
  if (source.IsAny(link, {".", "->"})) return StartOfCallee(source, link - 1);
  if (!source.Is(link, "::")) return last;
  return IsName(source, link - 1) || source.Is(link - 1, ">") ? StartOfCallee(source, link - 1)
                                                              : link;
}

bool StartsLaunch(const Source& source, size_t index) {
  return source.Is(index, "<<") && source.Is(index + 1, "<") && !source.Is(index - 1, "operator");
}

void RewriteLaunch(Source& source, size_t open) {
  // The configuration may hold `>>>(` itself, in a cast, so the last one counts.
  size_t close = 0;
  for (size_t i = open + 2;
       i < source.size() && !source.Is(i, ";") && !source.Closes(i) && !StartsLaunch(source, i);
       i = source.Partner(i) + 1) {
    if (source.Is(i, "(") && source.Is(i - 1, ">") && source.Is(i - 2, ">") &&
        source.Is(i - 3, ">"))
      close = i - 3;
  }
  const size_t first = StartOfCallee(source, open - 1);
  if (close == 0 || first >= open) return;
  const std::string kernel = source.Join(first, open - 1);
  source.Replace(first, open + 1,
                 std::string(" ::assay::sim::Configure(") + kHere +
                     ", [&](auto assay_pick) -> decltype(assay_pick(" + kernel +
                     ")) { return assay_pick(" + kernel +
                     "); }, [&](auto... assay_values) -> decltype(" + kernel +
                     "(assay_values...)) { " + kernel + "(assay_values...); }, ");
  source.Replace(close, close + 2, ")");
  // NULL would be taken for a number on its way to the kernel.
  for (size_t i = close + 4; i < source.Partner(close + 3); i = source.Partner(i) + 1) {
    if (source.Is(i, "__null")) source.Replace(i, i, "nullptr");
  }
}

// Drops `(void*)` or `reinterpret_cast<void*>` before a kernel, whose type the simulator needs.
void DropCastToVoid(Source& source, size_t first) {
  size_t i = first + (source.Is(first, "reinterpret_cast") ? 2 : 1);
  if (source.Is(i, "const")) ++i;
  if (source.Is(i, "void") && source.Is(i + 1, "*") && source.IsAny(i + 2, {")", ">"}))
    source.Replace(first, i + 2, "");
}

bool IsAttribute(const Source& source, size_t index) {
  return source.IsAny(index, {"alignas", "__attribute__"});
}

// The names that the declaration from `first` up to the semicolon at `end` declares.
std::vector<size_t> Declarators(const Source& source, size_t first, size_t end) {
  std::vector<size_t> names;
  size_t i = end;
  do {
    --i;
    while (source.Is(i, "]") || (source.Is(i, ")") && IsAttribute(source, source.Partner(i) - 1)))
      i = source.Partner(i) - (source.Is(i, "]") ? 1 : 2);
    if (i < first || !source[i].IsWord()) return {};
    names.insert(names.begin(), i--);
    while (source.IsAny(i, {"*", "const", "volatile", "__restrict__", "__restrict"})) --i;
  } while (source.Is(i, ","));
  return names;
}

// `__shared__ float a[4], b;` becomes `typedef float A[4], B;`, and then a static reference to the
// simulator's memory for each. Lambdas need not capture those, as they need not capture the
// variables. `declared` has the extern ones so far, which may be declared again.
void RewriteShared(Source& source, const Outline& outline, size_t word,
                   std::set<std::string>& declared) {
  size_t first = word;
  while (first > 0 && !source.IsAny(first - 1, {";", "{", "}", ":"}) &&
         !(source.Is(first - 1, ")") && !IsAttribute(source, source.Partner(first - 1) - 1)))
    first = source.Partner(first - 1);
  size_t end = word;
  while (end < source.size() && !source.Is(end, ";") && !source.Closes(end))
    end = source.Partner(end) + 1;
  const std::vector<size_t> names = Declarators(source, first, end);
  if (names.empty() || !source.Is(end, ";")) return;

  bool is_extern = false;
  for (size_t i = first; i < end; i = source.Partner(i) + 1) {
    is_extern = is_extern || source.Is(i, "extern");
    if (source.IsAny(i, {"static", "extern"})) source.Replace(i, i, "");
    // The simulator aligns every variable to more than any type needs.
    if (IsAttribute(source, i)) source.Replace(i, source.Partner(i + 1), "");
    if (source.Is(i, "[") && source.Is(i + 1, "[")) source.Replace(i, source.Partner(i), "");
  }
  source.Replace(word, word, "typedef");
  for (const size_t index : names) {
    const std::string name(source[index].text);
    const std::string type = "assay_shared_" + name;
    source.Replace(index, index, type);
    if (is_extern && !declared.insert(outline.ScopeAt(source, word) + " " + name).second) continue;
    source.Append(end, " static " + type + "& " + name +
                           " __attribute__((unused)) = ::assay::sim::" +
                           (is_extern ? "ExternShared<" + type + ">();"
                                      : "StaticShared<" + type + ">(\"" + name + "\");"));
    if (outline.FunctionAt(word) != nullptr) {
      source.Append(end, " ::assay::sim::Announce(__builtin_addressof(" + name + "));");
    }
  }
}

// Adds `statement` at the start of the function whose head holds `word`. Returns false if this only
// declares the function.
bool AddToBody(Source& source, size_t word, const std::string& statement) {
  while (word < source.size() && !source.IsAny(word, {"{", ";"}) && !source.Closes(word))
    word = source.Partner(word) + 1;
  if (source.Is(word, "{")) source.Append(word, " " + statement);
  return source.Is(word, "{");
}

void RewriteLaunchBounds(Source& source, size_t word) {
  const size_t close = source.Partner(word + 1);
  AddToBody(source, word,
            std::string("::assay::sim::LaunchBounds(") + kHere + ", " +
                source.Join(word + 2, close) + ";");
  source.Replace(word, close, "");
}

// A kernel stays one function, so that the simulator can tell it by its address.
void RewriteKernel(Source& source, size_t word) {
  const bool defines = AddToBody(source, word, "::assay::sim::EnterKernel();");
  source.Replace(word, word, defines ? "__attribute__((noinline, noclone))" : "");
}

using BodyKey = std::tuple<std::string_view, int, int, int>;

// Each function under its file, its first and last lines, and its number among those that share
// them.
std::map<BodyKey, const Function*> ByPlace(const Source& source, const Outline& outline) {
  std::map<BodyKey, const Function*> bodies;
  for (const Function& function : outline.functions) {
    const Token& open = source[function.body.first];
    if (open.system) continue;
    BodyKey key = {open.file, open.line, source[function.body.last].line, 0};
    while (!bodies.try_emplace(key, &function).second) ++std::get<3>(key);
  }
  return bodies;
}

}  // namespace

void RewriteSyntax(Source& source, const Outline& outline) {
  std::set<std::string> declared;
  for (size_t i = 0; i < source.size(); ++i) {
    if (source.IsAny(i, {"__host__", "__device__"})) source.Replace(i, i, "");
    if (source.Is(i, "__global__")) RewriteKernel(source, i);
    if (source.Is(i, "__shared__")) RewriteShared(source, outline, i, declared);
    if (source.Is(i, "__launch_bounds__")) RewriteLaunchBounds(source, i);
    if (StartsLaunch(source, i)) RewriteLaunch(source, i);
    if (source.IsAny(i, {"cudaLaunchKernel", "cudaLaunchCooperativeKernel"}) &&
        outline.FunctionAt(i) != nullptr)
      DropCastToVoid(source, i + 2);
  }
}

void TakeHostFunctions(Source& device, const Outline& device_outline, const Source& host,
                       const Outline& host_outline) {
  const auto for_host = ByPlace(host, host_outline);
  for (const auto& [key, function] : ByPlace(device, device_outline)) {
    const auto other = for_host.find(key);
    if (function->for_device || other == for_host.end()) continue;
    device.Transplant(function->body.first, function->body.last,
                      host.Text(other->second->body.first, other->second->body.last));
  }
}

}  // namespace assay::sim
