#include "runner/plan/model_plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "runner/base/files/text_file.h"
#include "runner/base/install.h"
#include "runner/base/problem.h"
#include "runner/base/text.h"
#include "runner/onnx/test_folders.h"
#include "runner/plan/model_jobs.h"

namespace assay {
namespace {

namespace fs = std::filesystem;
using Shape = std::vector<int64_t>;

struct NamedModel {
  std::string name;
  std::string word;  // As --model takes it.
  fs::path file;
  bool built_in;
};

NamedModel FindModel(const std::string& word, const Catalogue& catalogue) {
  const std::vector<std::string> built_in = BuiltInModels();
  if (std::ranges::count(built_in, Lower(word)) > 0)
    return {Lower(word), Lower(word), DataFolder() / "models" / (Lower(word) + ".onnx"), true};
  std::error_code error;
  if (!fs::is_regular_file(word, error)) {
    throw InputError(fmt::format(
        "--model: expected an ONNX file, `all` or one of {}, and `{}` is none of them{}",
        fmt::join(built_in, ", "), Printable(word), DidYouMean(word, built_in)));
  }
  return {ModelName(word, catalogue), word, fs::absolute(word).lexically_normal(), false};
}

std::vector<NamedModel> FindModels(const Options& options, const Catalogue& catalogue) {
  std::vector<NamedModel> models;
  for (const std::string& given : options.models.names) {
    for (const std::string& word :
         Lower(given) == "all" ? BuiltInModels(options.case_set) : std::vector{given}) {
      NamedModel model = FindModel(word, catalogue);
      const auto same = std::ranges::find(models, model.name, &NamedModel::name);
      if (same == models.end()) {
        models.push_back(std::move(model));
      } else if (same->file != model.file) {
        throw InputError(Printable(fmt::format(
            "--model: {} and {} would both be `{}` in ids; rename one, or run them apart",
            same->word, word, model.name)));
      }
    }
  }
  return models;
}

std::vector<Shape> FullSuite(const NamedModel& named, const OnnxModel& model) {
  const std::vector<std::string>& dims = model.dynamic_dims();
  if (dims.empty()) return {{}};
  if (dims.size() == 1) return {{1}, {2}, {4}, {8}, {16}};
  if (dims.size() > 2) {
    throw InputError(
        Printable(fmt::format("--suite full sweeps a batch and a sequence, and {} has the dynamic "
                              "dimensions {}; give each case with --shape",
                              named.word, fmt::join(dims, ", "))));
  }
  std::vector<Shape> shapes;
  for (const int64_t batch : {1, 2, 4, 8, 16, 32}) {
    for (const int64_t sequence : {16, 33, 128, 256, 384, 512}) shapes.push_back({batch, sequence});
  }
  return shapes;
}

void AddTestFolder(const std::string& name, const TestFolder& test, ModelJobs& jobs) {
  ModelCase made;
  made.file = fs::absolute(test.model);
  made.words = " --onnx-tests " + ShellQuote(test.folder.string());
  made.instance.set_name("stored");
  made.instance.set_from_user(true);
  const OnnxModel model(test.model);
  std::optional<Graph> first;
  try {
    for (const fs::path& data_set : test.data_sets) {
      LoadOptions& load = made.loads.emplace_back();
      load.data_set = fs::absolute(data_set);
      load.fusions = jobs.FusionsOfUses();
      Graph graph = model.Load(load);
      if (!first) first = std::move(graph);
    }
    if (!first) made.unsupported = "the folder has no test_data_set_0";
  } catch (const UnsupportedModel& lack) {
    made.unsupported = "unsupported: " + lack.items();
    first.reset();
  }
  jobs.Add(name, model, made, std::move(first));
}

// Adds a job for each folder of --onnx-tests, with all of its data sets.
void AddStandardTests(const Options& options, const Catalogue& catalogue, ModelJobs& jobs) {
  std::map<std::string, fs::path> named;
  for (const std::string& root : options.models.onnx_tests) {
    for (const TestFolder& test : FindTestFolders(root)) {
      // This drops a last `/` or `.`, and keeps the name under which a link was found.
      const fs::path folder = (fs::absolute(test.folder) / "").lexically_normal().parent_path();
      const std::string name = ModelName(folder.string() + ".onnx", catalogue);
      const auto [earlier, added] = named.emplace(name, folder);
      if (added) {
        AddTestFolder(name, test, jobs);
      } else if (!fs::equivalent(earlier->second, folder)) {
        throw InputError(fmt::format(
            "--onnx-tests: {} and {} would both be `{}` in ids; rename one, or run them apart",
            Shown(earlier->second), Shown(folder), name));
      }
    }
  }
}

class Planner {
 public:
  Planner(const Options& options, Selection& selection, Plan& plan)
      : options_(options), selection_(selection), plan_(plan), jobs_(options, selection, plan) {}

  void Run() {
    const std::vector<NamedModel> models = FindModels(options_, plan_.catalogue);
    for (const NamedModel& named : models) AddModel(named);
    for (const auto& [text, misfits] : misfits_) {
      if (misfits.names.size() == models.size()) throw InputError(misfits.first_error);
      plan_.notes.push_back(fmt::format("--shape {} does not fit {}", Printable(text),
                                        fmt::join(misfits.names, ", ")));
    }
    AddStandardTests(options_, plan_.catalogue, jobs_);
    jobs_.CheckAllBound();
  }

 private:
  struct Misfits {
    std::set<std::string> names;
    std::string first_error;
  };

  void AddModel(const NamedModel& named) {
    const OnnxModel model(named.file);
    std::vector<Shape> shapes;
    if (options_.models.full_suite) {
      shapes = FullSuite(named, model);
    } else if (options_.models.shapes.empty()) {
      shapes = {model.DefaultShape()};
    }
    for (const std::string& text : options_.models.shapes) {
      try {
        Shape shape = model.ParseShape(text);
        if (std::ranges::count(shapes, shape) == 0) shapes.push_back(std::move(shape));
      } catch (const InputError& error) {
        Misfits& misfits = misfits_[text];
        if (misfits.names.empty()) misfits.first_error = error.what();
        misfits.names.insert(named.name);
      }
    }
    for (const Shape& shape : shapes) {
      for (const char* dtype : {"f32", "f16", "bf16"}) {
        if (selection_.TakesKind(options_.device, dtype))
          AddCase(named, model, shape, GetDType(dtype));
      }
    }
  }

  void AddCase(const NamedModel& named, const OnnxModel& model, const Shape& shape,
               const DType& dtype) {
    ModelCase made;
    LoadOptions& load = made.loads.emplace_back();
    load.shape = shape;
    load.dtype = &dtype;
    load.seed = options_.seed;
    load.fusions = jobs_.FusionsOfUses();
    Graph graph = model.Load(load);
    // A graph of integers is the same in every dtype.
    if (graph.dtype != &dtype && dtype.abi.bits != 32) return;
    made.file = named.file;
    made.built_in = named.built_in;
    made.words = " --model " + ShellQuote(named.word);
    if (!shape.empty()) made.words += " --shape " + DimsText(shape);
    made.instance.set_name(DimsText(
        shape.empty() && !graph.inputs.empty() ? graph.values[graph.inputs[0]].dims : shape));
    made.instance.set_from_user(!named.built_in);
    jobs_.Add(named.name, model, made, std::move(graph));
  }

  const Options& options_;
  Selection& selection_;
  Plan& plan_;
  ModelJobs jobs_;
  std::map<std::string, Misfits> misfits_;
};

}  // namespace

std::vector<std::string> BuiltInModels(int case_set) {
  constexpr std::pair<const char*, int> kSince[] = {
      {"bert_base", 1}, {"llama_tiny", 2}, {"mobilenet_v3_large", 1},
      {"resnet50", 1},  {"t5_small", 1},
  };
  std::vector<std::string> names;
  for (const auto& [name, since] : kSince) {
    if (since <= case_set) names.emplace_back(name);
  }
  return names;
}

// It goes into ids, globs and file names, and must not be taken for an op.
std::string ModelName(const fs::path& file, const Catalogue& catalogue) {
  std::string name = file.stem();
  const auto odd = [](unsigned char c) {
    return c > 127 || (std::isalnum(c) == 0 && c != '.' && c != '-');
  };
  std::ranges::replace_if(name, odd, '_');
  return catalogue.ops().contains(name) ? name + ".onnx" : name;
}

void PlanModels(const Options& options, Selection& selection, Plan& plan) {
  Planner(options, selection, plan).Run();
}

}  // namespace assay
