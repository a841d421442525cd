// Lets a file build although it uses parts of the CUDA toolkit that the simulator lacks.
//
// The compiler's errors say which names those are. A library's types and constants are then
// declared, and its calls and all else are replaced by code that ends the test with a message. So a
// gap costs only the tests that reach it. Any other error is the user's, and fails the build.
#ifndef ASSAY_SIM_COMPILER_GAPS_H_
#define ASSAY_SIM_COMPILER_GAPS_H_

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "sim/compiler/outline.h"
#include "sim/compiler/source.h"

namespace assay::sim {

class Gaps {
 public:
  // Takes a compiler's errors about `source`, in English. Returns whether they showed a new gap.
  bool Learn(std::string_view errors, const Source& source, const Outline& outline);

  // Replaces inline PTX and the gaps that are known.
  void Fill(Source& source, const Outline& outline);
  // What must come before the user's code.
  std::string Declarations() const;

  // What Fill has replaced that would end a test, each with its first place.
  const std::map<std::string, std::string>& filled() const { return filled_; }
  bool empty() const { return filled_.empty() && names_.empty(); }

 private:
  using Line = std::pair<std::string, int>;

  void FillCall(Source& source, size_t name);
  void FillStatements(Source& source, const Function& function, size_t index,
                      const std::string& what);
  void Note(const std::string& what, const Token& token);

  std::set<std::string, std::less<>> names_;  // Of libraries' functions, types and constants.
  std::map<Line, std::string> lines_;         // That cannot be compiled, with the name to blame.
  std::map<std::string, std::string> filled_;
};

}  // namespace assay::sim

#endif  // ASSAY_SIM_COMPILER_GAPS_H_
