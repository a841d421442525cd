#include "runner/cli/model_flags.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "runner/base/error.h"
#include "runner/base/text.h"

namespace assay {
namespace {

void AddUse(const std::string& text, ModelOptions& models) {
  const std::vector<std::string> parts = Split(text, '=');
  if (parts.size() != 2 || Trim(parts[0]).empty() || Trim(parts[1]).empty()) {
    throw InputError(fmt::format(
        "--use: expected OP=KERNEL, such as rms_norm=acme.fast, found `{}`", Printable(text)));
  }
  const std::string kernel(Trim(parts[1]));
  const auto [use, added] = models.uses.try_emplace(Lower(Trim(parts[0])), kernel);
  if (!added && use->second != kernel) {
    throw InputError(
        Printable(fmt::format("--use: {} is given to both {} and {}; try one in each run",
                              use->first, use->second, kernel)));
  }
}

}  // namespace

void ModelFlags::Declare(FlagSet set, Options& options) {
  set.Group("Whole models");
  set.Option("--model", &options.models.names, "NAME",
             "An ONNX file, t5_small, bert_base, resnet50, mobilenet_v3_large or all. It takes "
             "--shape BATCHxSEQUENCE or --suite full");
  set.Option("--use", &uses, "OP=KERNEL",
             "Give this op's nodes to that kernel, and time the model against itself without it");
  set.Option("--backend", &options.models.backends, "NAME",
             "Run the nodes on this backend, or on the first of several: fused+onednn");
  set.Option("--onnx-tests", &options.models.onnx_tests, "DIR",
             "Run ONNX's standard test folders in DIR against their stored outputs");
}

void ModelFlags::Apply(std::vector<std::string>& shapes, std::vector<std::string>& suites,
                       Options& options) const {
  ModelOptions& models = options.models;
  if (!models.any()) {
    if (!uses.empty() || !models.backends.empty()) {
      throw InputError(fmt::format(
          "{} chooses a model's kernels; add --model, or select a kernel's own tests with -k",
          uses.empty() ? "--backend" : "--use"));
    }
    if (std::ranges::count(suites, "full") > 0 && !std::filesystem::exists("full"))
      throw InputError("--suite full sweeps a model's shapes; add --model");
    return;
  }
  if (models.names.empty() && !(shapes.empty() && suites.empty())) {
    throw InputError(
        "--onnx-tests takes its shapes from the data sets; leave --shape and --suite out, or add "
        "--model");
  }
  for (const std::string& text : uses) AddUse(text, models);
  std::vector<std::string> backends;
  for (const std::string& stack : models.backends) {
    if (stack.empty())
      throw InputError("--backend: expected a name, such as onednn, found nothing");
    if (std::ranges::count(backends, stack) == 0) backends.push_back(stack);
  }
  models.backends = std::move(backends);
  models.shapes = std::exchange(shapes, {});
  for (const std::string& suite : std::exchange(suites, {})) {
    if (suite != "full") {
      throw InputError(
          fmt::format("--suite {}: a suite file holds the cases of kernels; a model takes --suite "
                      "full, or --shape",
                      Printable(suite)));
    }
    models.full_suite = true;
  }
}

}  // namespace assay
