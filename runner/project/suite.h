// Suite files: a user's own cases, with inputs captured from production if they like.
#ifndef ASSAY_RUNNER_PROJECT_SUITE_H_
#define ASSAY_RUNNER_PROJECT_SUITE_H_

#include <filesystem>
#include <string>
#include <vector>

#include "runner/files/text_proto.h"
#include "runner/proto/catalogue.pb.h"
#include "runner/proto/project.pb.h"

namespace assay {

struct SuiteCase {
  proto::SuiteCase fields;
  std::filesystem::path file;
  Place place;
};

// Checks all that needs no op. `text` is decoded. Throws InputError.
std::vector<SuiteCase> ParseSuite(const std::string& text, const std::filesystem::path& file);

}  // namespace assay

#endif  // ASSAY_RUNNER_PROJECT_SUITE_H_
