// Suite files: a user's own cases, with inputs captured from production if they like.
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

// Checks all that needs no op. `text` is decoded. Throws InputError.
std::vector<SuiteCase> ParseSuite(const std::string& text, const std::filesystem::path& file);

// Reads the headers of its files. Throws InputError.
UserCase ToUserCase(const SuiteCase& item);

// Throws InputError when the input's file cannot be what its operand was given.
void CheckCapture(const proto::Op& op, const proto::Tensor& input);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_SUITE_H_
