// The runner's folders depend on each other in the one order that docs/architecture.md gives.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>

#include "runner/base/text.h"
#include "tests/support/paths.h"

namespace assay::test {
namespace {

std::vector<std::string> DocumentedOrder() {
  const std::string page = Contents(SourceFolder() / "docs/architecture.md");
  const size_t start = page.find("| In `runner/`");
  const std::vector<std::string> rows =
      Split(page.substr(start, page.find("\n\n", start) - start), '\n');
  std::vector<std::string> folders;
  for (size_t row = 2; row < rows.size(); ++row) {
    for (const std::string& word : Split(Split(rows[row], '|').at(1), '`')) {
      if (word.ends_with('/')) folders.push_back(word.substr(0, word.size() - 1));
    }
  }
  return folders;
}

TEST(Layers, EachFolderIncludesOnlyThoseBeforeIt) {
  constexpr std::string_view kInclude = "#include \"runner/";
  const std::vector<std::string> order = DocumentedOrder();
  for (const auto& folder : std::filesystem::directory_iterator(SourceFolder() / "runner")) {
    if (!folder.is_directory()) continue;
    const auto place = std::ranges::find(order, folder.path().filename().string());
    ASSERT_NE(place, order.end()) << folder.path();
    for (const auto& file : std::filesystem::directory_iterator(folder)) {
      if (file.is_directory()) continue;
      for (const std::string& line : Split(Contents(file), '\n')) {
        if (!line.starts_with(kInclude)) continue;
        EXPECT_LE(std::ranges::find(order, Split(line.substr(kInclude.size()), '/')[0]), place)
            << file.path() << ": " << line;
      }
    }
  }
}

}  // namespace

}  // namespace assay::test
