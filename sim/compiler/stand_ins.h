// Keeps a CUDA toolkit's headers out of the simulator's build, whether or not one is installed.
// Each header of the toolkit that the simulator lacks gets a small stand-in, in a folder that comes
// first on the include path.
#ifndef ASSAY_SIM_COMPILER_STAND_INS_H_
#define ASSAY_SIM_COMPILER_STAND_INS_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace assay::sim {

class StandIns {
 public:
  // `own` holds the simulator's headers.
  StandIns(const std::filesystem::path& folder, std::filesystem::path own);

  std::vector<std::string> IncludeFlags() const;

  // Takes the files that the preprocessor has read, and its errors. Returns whether it must run
  // again, because there is a new stand-in.
  bool Add(const std::vector<std::string_view>& files, const std::string& errors) const;

 private:
  bool Add(const std::string& path) const;

  std::filesystem::path folder_;
  std::filesystem::path own_;
};

}  // namespace assay::sim

#endif  // ASSAY_SIM_COMPILER_STAND_INS_H_
