#include "sim/compiler/outline.h"

#include <algorithm>

namespace assay::sim {
namespace {

// What the start of a declaration has shown, up to a brace.
struct Head {
  size_t first;
  bool is_namespace = false;
  bool is_class = false;
  bool has_parameters = false;
  bool for_device = false;
};

// Returns the `>` that closes the `<` at `index`.
size_t SkipAngles(const Source& source, size_t index) {
  for (int depth = 0; index < source.size(); index = source.Partner(index) + 1) {
    depth += source.Is(index, "<") ? 1 : source.Is(index, ">") ? -1 : 0;
    if (depth == 0 || source.Is(index, ";") || source.Closes(index)) break;
  }
  return index;
}

void Scan(const Source& source, size_t first, size_t end, const std::string& path,
          Outline& outline) {
  Head head = {first};
  for (size_t i = first; i < end; i = std::max(i, source.Partner(i)) + 1) {
    if (source.Is(i, "template") && source.Is(i + 1, "<")) i = SkipAngles(source, i + 1);
    if (source.Is(i, ";")) head = {i + 1};
    head.is_namespace |=
        source.Is(i, "namespace") || (source.Is(i, "extern") && source.Is(i + 2, "{"));
    head.is_class |= source.IsAny(i, {"struct", "class", "union"});
    head.for_device |= source.IsAny(i, {"__device__", "__global__", "constexpr"});
    head.has_parameters |=
        source.Is(i, "(") && !source.IsAny(i - 1, {"__attribute__", "alignas", "decltype"});
    if (!source.Is(i, "{")) continue;

    const Range body = {i, source.Partner(i)};
    if (head.is_namespace) {
      const bool linkage = source.Is(i - 2, "extern");
      const std::string inner = linkage ? path : path + source.Join(head.first, i);
      outline.namespaces.emplace_back(body, inner);
      Scan(source, i + 1, body.last, inner, outline);
    } else if (head.is_class && !source.IsAny(i - 1, {")", "const", "noexcept"})) {
      Scan(source, i + 1, body.last, path, outline);
    } else if (source.IsAny(body.last + 1, {",", "{"})) {
      continue;  // It initialises a member.
    } else if (head.has_parameters) {
      for (size_t inner = i; inner < body.last; ++inner)
        head.for_device |= source.Is(inner, "__device__");
      outline.functions.push_back({body, head.for_device});
    }
    head = {body.last + 1};
  }
}

// Returns the first token after the labels at `index`.
size_t SkipLabels(const Source& source, size_t index) {
  while (source.Is(index, "case") || (source[index].IsWord() && source.Is(index + 1, ":"))) {
    while (index < source.size() && !source.Is(index, ":")) index = source.Partner(index) + 1;
    ++index;
  }
  return index;
}

// Returns the last token of the statement that starts at `index`, and adds the first token of each
// statement that it governs to `parts`.
size_t EndOfStatement(const Source& source, size_t index, std::vector<size_t>* parts = nullptr) {
  const auto part = [&](size_t first) {
    if (parts != nullptr) parts->push_back(first);
    return EndOfStatement(source, first);
  };
  index = SkipLabels(source, index);
  if (source.Is(index, "{")) return source.Partner(index);
  if (source.IsAny(index, {"if", "for", "while", "switch"})) {
    const size_t end =
        part(source.Partner(index + (source.Is(index + 1, "constexpr") ? 2 : 1)) + 1);
    return source.Is(index, "if") && source.Is(end + 1, "else") ? part(end + 2) : end;
  }
  if (source.Is(index, "try")) {
    size_t end = part(index + 1);
    while (source.Is(end + 1, "catch")) end = part(source.Partner(end + 2) + 1);
    return end;
  }
  if (source.Is(index, "do")) index = part(index + 1) + 1;
  while (index < source.size() && !source.Is(index, ";") && !source.Closes(index))
    index = source.Partner(index) + 1;
  return source.Is(index, ";") ? index : index - 1;
}

// `statement` starts one that holds `index`. A `run` is the rest of its block, up to a label.
Range Narrow(const Source& source, size_t statement, size_t index, bool run) {
  statement = SkipLabels(source, statement);
  std::vector<size_t> parts;
  size_t last = EndOfStatement(source, statement, &parts);
  const bool is_block = source.Is(statement, "{");
  for (size_t i = statement + 1; is_block && i < last;
       i = std::max(EndOfStatement(source, i), i) + 1)
    parts.push_back(i);
  for (const size_t part : parts) {
    if (index >= SkipLabels(source, part) && index <= EndOfStatement(source, part))
      return Narrow(source, part, index, is_block);
  }
  // What it declares may be used in those.
  while (run && last + 1 < source.size() && !source.Closes(last + 1) &&
         SkipLabels(source, last + 1) == last + 1)
    last = EndOfStatement(source, last + 1);
  return {statement, last};
}

}  // namespace

Outline::Outline(const Source& source) { Scan(source, 0, source.size(), "", *this); }

const Function* Outline::FunctionAt(size_t index) const {
  const auto found = std::ranges::lower_bound(
      functions, index, {}, [](const Function& function) { return function.body.last; });
  return found != functions.end() && found->body.Holds(index) ? &*found : nullptr;
}

std::string Outline::ScopeAt(const Source& source, size_t index) const {
  if (FunctionAt(index) != nullptr) {
    while (!source.Is(index, "{")) index = std::min(index, source.Partner(index)) - 1;
    return std::to_string(index);
  }
  std::string innermost;
  for (const auto& [range, path] : namespaces) {
    if (range.Holds(index)) innermost = path;
  }
  return innermost;
}

Range StatementsFrom(const Source& source, const Function& function, size_t index) {
  return Narrow(source, function.body.first, index, false);
}

}  // namespace assay::sim
