// Two private checkouts of the user's git repository, in which its revisions are built. They lie in
// its .git folder and are kept, so that later builds are incremental. The user's own files, index,
// branches and any bisection of their own are never touched.
#ifndef ASSAY_RUNNER_CLI_BISECT_CHECKOUTS_H_
#define ASSAY_RUNNER_CLI_BISECT_CHECKOUTS_H_

#include <atomic>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runner/base/files/atomic_file.h"
#include "runner/measure/shell_run.h"

namespace assay {

// Every function may throw InputError and Interrupted.
class Checkouts {
 public:
  using Words = std::vector<std::string>;

  // For the repository of the working folder. An empty `build_command` is chosen by what a checkout
  // holds. Waits while another process has the checkouts.
  Checkouts(std::string build_command, const std::atomic<bool>* stop);

  const std::filesystem::path& top() const { return top_; }  // Of the user's working tree.
  std::filesystem::path store() const { return store_; }
  std::filesystem::path old_folder() const { return store_ / "old"; }
  std::filesystem::path new_folder() const { return store_ / "new"; }

  bool stopped() const { return stop_ != nullptr && *stop_; }

  // The hash of the commit that `revision` names.
  std::string Resolve(const std::string& revision) const;
  // Its short hash and its subject.
  std::string Describe(const std::string& commit) const;

  // `folder` is one of the two checkouts.
  void CheckOut(const std::filesystem::path& folder, const std::string& commit) const;
  // Returns how the build failed, or nothing. `folder` may also be the user's tree.
  std::string Build(const std::filesystem::path& folder) const;

  // The command that holds the tests of one built folder against those of another. It is to be run
  // in `now`.
  static Words GateCommand(const std::filesystem::path& old, const std::filesystem::path& now);

  ShellRun RunIn(const std::filesystem::path& folder, const Words& words) const;
  // Returns what it printed. It must succeed.
  std::string Git(const std::filesystem::path& folder, Words words) const;

 private:
  std::string build_command_;
  const std::atomic<bool>* stop_;
  std::filesystem::path top_;
  std::filesystem::path store_;
  std::optional<FolderLock> lock_;
};

// The last lines of what a command printed, to follow a message.
std::string EndOfOutput(const ShellRun& run);

}  // namespace assay

#endif  // ASSAY_RUNNER_CLI_BISECT_CHECKOUTS_H_
