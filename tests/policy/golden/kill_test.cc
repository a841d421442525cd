#include <fcntl.h>
#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/wait.h>

#include <chrono>
#include <csignal>
#include <random>
#include <thread>

#include "runner/results/result_file.h"
#include "tests/support/facts.h"
#include "tests/support/paths.h"

namespace assay {
namespace {

namespace fs = std::filesystem;
using Duration = std::chrono::duration<double>;
using Files = std::map<std::string, std::string>;

// Many small files, so that an update spends most of its time on writing them.
std::string ResultsWith(const std::string& bits) {
  proto::Results results;
  results.set_schema_version(1);
  *results.add_environments() = test::H100();
  for (int op = 0; op < 40; ++op) {
    proto::Result& result = *results.add_results() =
        test::Measured("op" + std::to_string(op) + "/acme/f32/8");
    result.mutable_accuracy()->set_output_hash(bits);
    result.mutable_accuracy()->mutable_reference()->set_input_hash(bits);
  }
  return ResultsJson(results);
}

// Returns whether it ran to its end.
bool Update(std::string goldens, std::string results, std::optional<Duration> kill_after = {}) {
  std::string program = test::BuildFolder() / "bin" / "assay";
  std::string update = "--update-goldens";
  goldens = "--goldens=" + goldens;
  const std::array<char*, 5> words = {program.data(), goldens.data(), update.data(),
                                      results.data()};
  posix_spawn_file_actions_t quiet;
  posix_spawn_file_actions_init(&quiet);
  posix_spawn_file_actions_addopen(&quiet, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int error = posix_spawn(&child, program.c_str(), &quiet, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&quiet);
  if (error != 0) throw std::runtime_error("cannot start " + program);
  if (kill_after) {
    std::this_thread::sleep_for(*kill_after);
    kill(child, SIGKILL);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return status == 0;
}

Files Read(const fs::path& folder) {
  Files files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files[entry.path()] = test::Contents(entry.path());
  }
  return files;
}

// ASSAY_KILLS sets how many.
TEST(KilledUpdate, LeavesEveryFileOldOrNewAndTheNextOneFinishes) {
  const char* wanted = std::getenv("ASSAY_KILLS");
  const int kills = wanted == nullptr ? 15 : std::stoi(wanted);
  const test::TempFolder folder;
  const std::string goldens = folder / "goldens";
  const std::array results = {folder.Write("a", ResultsWith("a")),
                              folder.Write("b", ResultsWith("b"))};
  std::array<Files, 2> whole;
  Duration taken = {};
  const auto finish = [&](int side) {
    const auto start = std::chrono::steady_clock::now();
    EXPECT_TRUE(Update(goldens, results[side]));
    return std::chrono::steady_clock::now() - start;
  };
  for (const int side : {0, 1}) {
    taken = finish(side);
    whole[side] = Read(goldens);
  }
  ASSERT_EQ(whole[0].size(), 80);

  std::mt19937 random(1);
  int while_writing = 0;
  for (int killed = 0, side = 0; killed < kills; side = 1 - side) {
    if (Update(goldens, results[side], taken * (random() % 1000) / 1000)) {
      taken *= 0.9;
      continue;
    }
    ++killed;
    Files now = Read(goldens);
    if (now != whole[0] && now != whole[1]) ++while_writing;
    for (const auto& [file, contents] : whole[0]) {
      ASSERT_TRUE(now[file] == contents || now[file] == whole[1][file]) << file << "\n"
                                                                        << now[file];
    }
    finish(side);
    ASSERT_EQ(Read(goldens), whole[side]);
  }
  std::cout << while_writing << " of " << kills << " kills came in the middle of an update.\n";
}

}  // namespace
}  // namespace assay
