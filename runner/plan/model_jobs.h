// Adds a job to a plan for each case of a model, with a test for each backend that is asked for.
#ifndef ASSAY_RUNNER_PLAN_MODEL_JOBS_H_
#define ASSAY_RUNNER_PLAN_MODEL_JOBS_H_

#include <deque>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runner/plan/model_case.h"
#include "runner/plan/plan.h"
#include "runner/plan/selection.h"

namespace assay {

class ModelJobs {
 public:
  // Borrows all. Checks --backend and --use, and throws NothingSelected.
  ModelJobs(const Options& options, Selection& selection, Plan& plan);

  // The optional fusions that --use asks for, which each load of a model must make.
  std::set<std::string> FusionsOfUses() const;
  // `model` needs its file, loads, words and the name of its instance, and `graph` is its
  // first load. Without a graph, as for a file that is not supported, every backend gets a test.
  void Add(const std::string& name, const OnnxModel& file, const ModelCase& model,
           std::optional<Graph> graph);
  // Throws NothingSelected for a --use or a --backend that no model could give a node.
  void CheckAllBound() const;

 private:
  // A case with one choice of optional fusions. The tests that share a graph make one job.
  struct Form {
    const ModelCase* model;
    std::optional<Graph> graph;
    Job job;
  };

  Form MakeForm(const std::string& name, ModelCase model, std::optional<Graph> graph);
  Form& FormFor(const Binding& binding, const OnnxModel& file, ModelCase model,
                std::deque<Form>& forms);
  std::vector<std::string> Backends(const std::string& device) const;
  bool TakesNode(const ModelCase& model, const Graph& graph, const Binding& binding) const;
  void AddTest(Job& job, const std::string& dtype, Binding binding, bool idle);

  const Options& options_;
  Selection& selection_;
  Plan& plan_;
  std::set<std::string> devices_;
  std::set<std::string> ops_;    // Of all models.
  std::set<std::string> bound_;  // The ops of --use and the backends that have a test.
};

}  // namespace assay

#endif  // ASSAY_RUNNER_PLAN_MODEL_JOBS_H_
