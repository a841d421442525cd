// Reads and writes suite files, which list a user's own cases. A case gives an op with a shape, or
// with .npy files of inputs that were captured from a real model.
#ifndef ASSAY_RUNNER_PLAN_SUITE_H_
#define ASSAY_RUNNER_PLAN_SUITE_H_

#include <filesystem>
#include <string>
#include <vector>

#include "runner/base/files/text_proto.h"
#include "runner/plan/options.h"
#include "runner/proto/project.pb.h"

namespace assay {

struct SuiteCase {
  proto::SuiteCase fields;
  std::filesystem::path file;
  Place place;
};

// Parses UTF-8 text, and checks all that can be checked without knowing the ops. Throws InputError.
std::vector<SuiteCase> ParseSuite(const std::string& text, const std::filesystem::path& file);

// The first line of a suite file.
std::string SuiteHeader();
// A case as one line of a suite file, without the line's end.
std::string CaseText(const proto::SuiteCase& fields);

// Puts a case into the form that --shape gives. It reads the headers of the case's .npy files for
// their shapes. Throws InputError.
UserCase ToUserCase(const SuiteCase& item);

// Throws InputError if a captured file holds 16-bit integers where the op expects floats. That is
// what saving the bits of a bf16 tensor gives.
void CheckCapture(const proto::Op& op, const proto::Tensor& input);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_SUITE_H_
