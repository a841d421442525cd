// The structure of runner/ that docs/architecture.md describes.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <functional>

#include "runner/base/text.h"
#include "tests/support/paths.h"

namespace assay::test {
namespace {

constexpr std::string_view kInclude = "#include \"runner/";

// Calls `check` with each line of C++ in runner/, and its file's path from there.
void ForEachLine(const std::function<void(const std::string&, const std::string&)>& check) {
  const std::filesystem::path root = SourceFolder() / "runner";
  for (const auto& file : std::filesystem::recursive_directory_iterator(root)) {
    if (file.path().extension() != ".cc" && file.path().extension() != ".h") continue;
    const std::string path = file.path().lexically_relative(root);
    for (const std::string& line : Split(Contents(file), '\n')) check(path, line);
  }
}

std::vector<std::string> DocumentedOrder() {
  const std::string page = Contents(SourceFolder() / "docs/architecture.md");
  const size_t start = page.find("| In `runner/`");
  const std::vector<std::string> rows =
      Split(Trim(page.substr(start, page.find("\n\n", start) - start)), '\n');
  std::vector<std::string> folders;
  for (size_t row = 2; row < rows.size(); ++row) {
    for (const std::string& word : Split(Split(rows[row], '|').at(1), '`')) {
      if (word.ends_with('/')) folders.push_back(word.substr(0, word.size() - 1));
    }
  }
  return folders;
}

TEST(Layers, EachFolderIncludesOnlyThoseBeforeIt) {
  const std::vector<std::string> order = DocumentedOrder();
  const auto place = [&](const std::string& path) {
    return std::ranges::find(order, Split(path, '/')[0]);
  };
  ForEachLine([&](const std::string& path, const std::string& line) {
    if (!line.starts_with(kInclude)) return;
    ASSERT_NE(place(path), order.end()) << path;
    EXPECT_LE(place(line.substr(kInclude.size())), place(path)) << path << ": " << line;
  });
}

TEST(Layers, OneFileSetsVerdicts) {
  ForEachLine([](const std::string& path, const std::string& line) {
    if (path == "verdict/findings.cc" || line.find("finding.set_") != line.npos) return;
    if (path == "verdict/account.cc" && line.find("gap.set_") != line.npos) return;
    EXPECT_EQ(line.find("set_verdict("), line.npos) << path << ": " << line;
    EXPECT_EQ(line.find("set_fails_run("), line.npos) << path << ": " << line;
  });
}

TEST(Layers, MeasuringKnowsNoVerdict) {
  ForEachLine([](const std::string& path, const std::string& line) {
    if (!path.starts_with("measure/") && !path.starts_with("worker/")) return;
    EXPECT_EQ(line.find("verdict("), line.npos) << path << ": " << line;
  });
}

}  // namespace
}  // namespace assay::test
