#include "runner/plan/shard_choice.h"

#include <fmt/format.h>

#include <charconv>
#include <optional>
#include <string_view>
#include <vector>

#include "runner/base/error.h"
#include "runner/base/text.h"

namespace assay {
namespace {

constexpr uint32_t kMostShards = 1000000;

std::optional<uint32_t> Number(std::string_view text) {
  text = Trim(text);
  uint32_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

// Launchers nest, as with several tasks in each job of an array. Each splits the share of the one
// around it.
class Launchers {
 public:
  explicit Launchers(const Variables& variables) : variables_(variables) { shard_.count = 1; }

  void ReadGoogleTest() {
    if (Has("GTEST_TOTAL_SHARDS") || Has("GTEST_SHARD_INDEX"))
      Split("GTEST_SHARD_INDEX", Get("GTEST_SHARD_INDEX"), Get("GTEST_TOTAL_SHARDS"));
  }

  void ReadArray() {
    if (!Has("SLURM_ARRAY_TASK_ID")) return;
    const uint32_t id = Get("SLURM_ARRAY_TASK_ID");
    const uint32_t count = Get("SLURM_ARRAY_TASK_COUNT");
    const uint32_t first = Get("SLURM_ARRAY_TASK_MIN", 0);
    const uint32_t step = Get("SLURM_ARRAY_TASK_STEP", 1);
    const uint64_t last = first + (uint64_t{count} - 1) * step;
    if (step == 0 || id < first || (id - first) % step != 0 ||
        Get("SLURM_ARRAY_TASK_MAX", static_cast<uint32_t>(last)) != last) {
      throw InputError(
          "--shard auto: expected an evenly spaced job array, such as --array=0-7, found one with "
          "gaps; use --shard $SLURM_ARRAY_TASK_ID/N");
    }
    Split("SLURM_ARRAY_TASK_ID", (id - first) / step, count);
  }

  // Under mpirun, Slurm's variables describe Open MPI's daemons. In a batch script itself,
  // SLURM_PROCID and SLURM_NTASKS are set although only one process runs, but no step's are.
  void ReadRanks() {
    if (Has("OMPI_COMM_WORLD_SIZE") || Has("OMPI_COMM_WORLD_RANK")) {
      SplitRanks("OMPI_COMM_WORLD_RANK", Get("OMPI_COMM_WORLD_SIZE"));
      if (Has("OMPI_COMM_WORLD_LOCAL_RANK") && Get("OMPI_COMM_WORLD_LOCAL_SIZE", 2) > 1)
        shard_.local_rank = Get("OMPI_COMM_WORLD_LOCAL_RANK");
    } else if (Has("PMI_RANK") && !PmiIsSlurms()) {
      SplitRanks("PMI_RANK", Get("PMI_SIZE"));
      if (Has("MPI_LOCALRANKID") && Get("MPI_LOCALNRANKS", 2) > 1)
        shard_.local_rank = Get("MPI_LOCALRANKID");
    } else if (Has("SLURM_STEP_NUM_TASKS")) {
      SplitTasks(Get("SLURM_STEP_NUM_TASKS"));
    } else if (Has("SLURM_PROCID") && Has("SLURM_NTASKS") && !InScript()) {
      SplitTasks(Get("SLURM_NTASKS"));
    }
  }

  const ShardChoice& shard() const { return shard_; }

 private:
  bool Has(const char* name) const { return variables_(name) != nullptr && *variables_(name) != 0; }

  uint32_t Get(const char* name, std::optional<uint32_t> otherwise = std::nullopt) const {
    if (const auto value = Has(name) ? Number(variables_(name)) : otherwise) return *value;
    throw InputError(fmt::format("--shard auto: expected a number in {}, found {}; use --shard I/N",
                                 name,
                                 Has(name) ? "`" + Printable(variables_(name)) + "`" : "nothing"));
  }

  // srun may set PMI's variables too, and its own say more.
  bool PmiIsSlurms() const {
    if (!Has("SLURM_STEP_NUM_TASKS") || Has("MPI_LOCALRANKID")) return false;
    return !Has("PMI_SIZE") || Get("PMI_SIZE") == Get("SLURM_STEP_NUM_TASKS");
  }

  // Whether this is the script of a batch job or the shell of salloc, which have nodes but no step.
  bool InScript() const { return Has("SLURM_JOB_NODELIST"); }

  void SplitTasks(uint32_t tasks) {
    SplitRanks("SLURM_PROCID", tasks);
    if (Has("SLURM_LOCALID") && tasks > Get("SLURM_STEP_NUM_NODES", 1))
      shard_.local_rank = Get("SLURM_LOCALID");
  }

  void SplitRanks(const char* name, uint32_t count) {
    Split(name, Get(name), count);
    shard_.ranks = count > 1;
  }

  void Split(const char* name, uint32_t index, uint32_t count) {
    if (index >= count || count > kMostShards / shard_.count) {
      throw InputError(fmt::format(
          "--shard auto: expected a part below the number of parts, which is at most {}, found "
          "{}={} of {}",
          kMostShards, name, Printable(variables_(name)), count));
    }
    shard_.index = shard_.index * count + index;
    shard_.count *= count;
    shard_.origin += (shard_.origin.empty() ? "" : " and ") + std::string(name);
  }

  const Variables& variables_;
  ShardChoice shard_;
};

bool HasNumber(const std::string& text, uint32_t number) {
  constexpr const char* kDigits = "0123456789";
  for (size_t end = 0, start = 0;
       (start = text.find_first_of(kDigits, end)) != std::string::npos;) {
    end = text.find_first_not_of(kDigits, start);
    if (Number(text.substr(start, end - start)) == number) return true;
  }
  return false;
}

}  // namespace

ShardChoice ChooseShard(const std::string& text, const Variables& variables) {
  if (Lower(text) == "auto") {
    Launchers launchers(variables);
    launchers.ReadGoogleTest();
    launchers.ReadArray();
    launchers.ReadRanks();
    return launchers.shard();
  }
  const std::vector<std::string> parts = Split(text, '/');
  const auto index = parts.size() == 2 ? Number(parts[0]) : std::nullopt;
  const auto count = parts.size() == 2 ? Number(parts[1]) : std::nullopt;
  if (!index || !count || *count == 0 || *count > kMostShards) {
    throw InputError(fmt::format("--shard: expected auto, or I/N with N from 1 to {}, found `{}`",
                                 kMostShards, Printable(text)));
  }
  if (*index >= *count) {
    throw InputError(
        fmt::format("--shard: shards count from 0, so expected 0/{0} to {1}/{0}, found {2}/{0}",
                    *count, *count - 1, *index));
  }
  ShardChoice shard;
  shard.index = *index;
  shard.count = *count;
  return shard;
}

void NameForShard(const ShardChoice& shard, const std::string& flag, std::string& file) {
  constexpr std::string_view kMark = "{shard}";
  const std::string given = file;
  for (size_t at = 0; (at = file.find(kMark, at)) != std::string::npos;)
    file.replace(at, kMark.size(), std::to_string(shard.index));
  // A shell may have put the rank in already. If it has not, some rank misses its number.
  const bool stream = file == "-" || file == "/dev/null" || file == "/dev/stdout";
  if (!shard.ranks || file.empty() || stream || file != given || HasNumber(file, shard.index))
    return;
  throw InputError(fmt::format(
      "{} {}: expected a file for each of the {} shards, found one name for all; put {} "
      "in it, and join the results with `assay merge`",
      flag, ShellQuote(Printable(file)), shard.count, kMark));
}

}  // namespace assay
