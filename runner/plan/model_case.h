// What a plan keeps of a model test. A ModelCase is the job's content, and a ModelBackend is what
// the test is about: the kernels that the model's nodes are offered to.
#ifndef ASSAY_RUNNER_PLAN_MODEL_CASE_H_
#define ASSAY_RUNNER_PLAN_MODEL_CASE_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "runner/onnx/onnx_model.h"
#include "runner/plan/catalogue.h"

namespace assay {

// A model at one shape and dtype.
struct ModelCase {
  std::string file;
  std::vector<LoadOptions> loads;  // One, unless it has several data sets, which must all pass.
  std::string words;               // The flags that name it.
  std::string unsupported;         // If not empty, why its tests are skipped.
  bool built_in = false;
  proto::Case instance;
  std::map<std::string, int> ops;  // How many nodes each has.
  double bytes = 0;                // Roughly what its workers need together.
  double weight_bytes = 0;
};

// Which kernels a model's nodes are offered to. The device's plain kernel comes last.
struct Binding {
  // "fused+onednn+rms_norm=acme.fast"
  std::string Name() const;
  // "fused+onednn"
  std::string BackendName() const;
  // Whether `backends` names this kernel or its backend.
  bool InBackends(const std::string& kernel) const;

  std::string device;
  std::vector<std::string> backends;
  std::map<std::string, std::string> uses;
};

struct ModelBackend : Implementation {
  const Catalogue* catalogue;  // In which the binding's names are looked up.
  Binding binding;
  bool idle = false;  // It has a kernel for no node, so its test is skipped.
};

// `acme` for both `acme` and `acme.fast`.
std::string BackendOf(const std::string& kernel);

struct Offer {
  const KernelEntry* kernel;
  bool fallback;
};
// The kernels for a model's ops, in the order in which they are offered nodes.
std::vector<Offer> OffersFor(const Catalogue& catalogue, const ModelCase& model,
                             const Binding& binding);

// The optional fusions that a binding's backends ask for. A backend asks for one if it has a kernel
// for the op in `dtype`, unless the fusion could take nodes from a backend or from a --use.
std::set<std::string> FusionsOfBackends(const Catalogue& catalogue, const Binding& binding,
                                        const std::string& dtype);

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_MODEL_CASE_H_
