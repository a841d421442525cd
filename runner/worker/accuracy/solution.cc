#include "runner/worker/accuracy/solution.h"

#include <algorithm>
#include <cmath>
#include <ctime>

#include "runner/base/fault.h"
#include "runner/base/files/npy.h"
#include "runner/base/hash.h"
#include "runner/base/machine.h"
#include "runner/worker/accuracy/perturb/estimate.h"
#include "runner/worker/accuracy/recipes.h"
#include "runner/worker/accuracy/sampling.h"
#include "runner/worker/cases/op_cases.h"
#include "runner/worker/kernel/plugin.h"

namespace assay {
namespace {

// Each use of random numbers has its own stream of the case's generator. The stream of an input is
// the hash of its name.
enum Stream : uint64_t { kMakerStream, kRowStream, kEstimateStream, kFoldStream };

constexpr int kMostThreads = 8;
constexpr double kThreadedFlops = 2e8;
constexpr size_t kThreadedInputBytes = size_t{64} << 20U;

// Only large cases get threads. Small ones are many, and other workers keep the cores busy with
// them.
int ThreadsFor(const proto::Problem& problem, const Packing& packing) {
  const bool large =
      problem.instance().flops() > kThreadedFlops || packing.input_bytes() > kThreadedInputBytes;
  return large ? std::min(UsableCores(), kMostThreads) : 1;
}

AssayValues ValuesOf(const Packing::Operand& operand, double* values) {
  AssayValues abi = {};
  abi.struct_size = sizeof abi;
  abi.shape = ToAbi(*operand.tensor);
  abi.dtype = operand.dtype->abi;
  abi.values = values;
  return abi;
}

int64_t RowCount(const proto::Tensor& tensor) {
  int64_t rows = tensor.present() ? 1 : 0;
  for (int i = 0; i + 1 < tensor.dims_size(); ++i) rows *= tensor.dims(i);
  return rows;
}

// Describes an output to the reference. It asks for all rows, but an op that reads assay::Wanted
// computes only `elements`.
AssayValues ValuesOf(Answer& answer, std::span<const AssayRange> elements, int threads) {
  AssayValues abi = ValuesOf(answer.operand, answer.values.data());
  abi.magnitude = answer.magnitude.data();
  abi.sensitivity = answer.sensitivity.data();
  abi.staged = answer.staged.data();
  abi.terms = -1;
  abi.row_end = RowCount(*answer.operand.tensor);
  abi.ranges = elements.data();
  abi.range_count = elements.size();
  abi.threads = threads;
  abi.host = &answer;
  abi.also_accept = [](void* host, int64_t index, double value) {
    static_cast<Answer*>(host)->alternatives.emplace(index, value);
  };
  abi.ignore = [](void* host, int64_t index) { static_cast<Answer*>(host)->ignored.insert(index); };
  abi.typical_staged = [](void* host) {
    Answer& own = *static_cast<Answer*>(host);
    if (own.typical_staged.data() == nullptr)
      own.typical_staged = Doubles(own.operand.elements, true);
    return own.typical_staged.data();
  };
  return abi;
}

// Where a sample's rows lie close together, whole huge pages of them cost less than small ones.
void PreferHugePagesIfDense(const Answer& answer) {
  int64_t rows = 0;
  for (const RowRange range : answer.rows) rows += range.end - range.begin;
  const int64_t first = answer.rows.front().begin;
  const int64_t spanned = answer.rows.back().end - first;
  if (2 * rows < spanned) return;
  for (const Doubles* array : answer.arrays())
    PreferHugePages(std::as_writable_bytes(
        array->span().subspan(first * answer.width, spanned * answer.width)));
}

int RecipeTarget(const proto::Problem& problem, const Packing& packing) {
  const std::string& named = problem.instance().recipe_operand();
  if (!named.empty()) return IndexOf(problem.op().operands(), named);
  const auto found = std::ranges::find_if(packing.operands(), [](const Packing::Operand& operand) {
    return operand.dtype->floating() && operand.declared->fill() == kAssayFillSigned;
  });
  return static_cast<int>(found - packing.operands().begin());
}

void RequireOk(int32_t status, const std::string& message) {
  if (status == kAssayError) throw Fault(proto::REFERENCE_ERROR, "is unusable: " + message);
  if (status == kAssayUnsupported) throw Fault(proto::REFERENCE_ERROR, "declines it: " + message);
  if (status != kAssayOk) throw Fault(proto::REFERENCE_ERROR, "threw: " + message);
}

AssayTraits ArithmeticOf(const proto::Traits& traits) {
  AssayTraits abi = {};
  abi.struct_size = sizeof abi;
  abi.accumulator_bits = traits.accumulator_bits();
  abi.accumulator_terms = traits.accumulator_terms();
  abi.input_bits = traits.input_bits();
  abi.rounded_intermediates = traits.rounded_intermediates() ? 1 : 0;
  abi.approximate_math = traits.approximate_math() ? 1 : 0;
  abi.transform = traits.transform() ? 1 : 0;
  abi.truncated_sums = traits.truncated_sums() ? 1 : 0;
  return abi;
}

}  // namespace

Solution::Solution(const Plugin::Op& op, proto::Problem problem, uint32_t seed)
    : op_(op),
      problem_(std::move(problem)),
      packing_(problem_),
      seed_(seed),
      random_(Hash(problem_.op().id() + "/" + problem_.instance().name(), seed)),
      threads_(ThreadsFor(problem_, packing_)) {}

bool Solution::benign() const {
  const auto& operands = problem_.instance().operands();
  const std::string& recipe = problem_.instance().recipe();
  // A traced op has examples for its plain case, and this name for random values.
  const bool random = recipe == "signs" && std::ranges::any_of(answers_, &Answer::traced);
  return !given_inputs_ && (IsBenign(recipe) || random) &&
         problem_.instance().repeated_operand().empty() &&
         std::all_of(operands.begin(), operands.end(),
                     [](const auto& tensor) { return tensor.file().empty(); });
}

void Solution::Solve(std::span<std::byte> packed, bool check_all) {
  SolveSample(MakeInputs(packed), check_all);
}

void Solution::SolveFor(const std::vector<Doubles>& inputs, bool check_all) {
  given_inputs_ = true;
  SolveSample(inputs, check_all);
}

void Solution::SolveSample(const std::vector<Doubles>& inputs, bool check_all) {
  rows_ = check_all ? Sample() : SampleRows(problem_, random_.Fork(kRowStream));
  answers_ = SolveRows(inputs, rows_);
  memo_ = {};
  checksums_ = nullptr;
  const int64_t width = FoldedWidth(problem_);
  if (answers_.front().rows.size() < 2 || width == 0) return;
  const auto fold = [&](const AssayFolding& folding, Answer& answer) {
    const AssayRange all = {0, answer.operand.elements};
    AssayValues abi = ValuesOf(answer, {&all, 1}, threads_);
    Call(op_.abi.fold, inputs, {&abi, 1}, &folding);
    answer.terms = abi.terms;
    answer.flags = abi.flags;
  };
  checksums_ = std::make_unique<RowChecksums>(answers_.front().operand, width,
                                              random_.Fork(kFoldStream), fold);
}

Answer Solution::SolvePart(const std::vector<Doubles>& inputs, const Answer& answer,
                           std::vector<RowRange> rows) const {
  const auto index = &answer - answers_.data();
  // The reference gets a row of every output, as it does for the sample.
  Sample sample;
  for (const Answer& other : answers_) sample.push_back({{0, other.operand.elements > 0 ? 1 : 0}});
  sample[index] = std::move(rows);
  std::vector<Answer> answers = Evaluate(inputs, sample);
  if (HasSubnormalInputs()) AcceptFlushedInputs(inputs, sample, answers);
  if (answers[index].terms < 0) answers[index].terms = answer.terms;
  return std::move(answers[index]);
}

std::unique_ptr<Solution> Solution::Widened(std::span<const std::byte> packed, Sample more) const {
  for (size_t i = 0; i < answers_.size(); ++i) {
    more[i].insert(more[i].end(), answers_[i].rows.begin(), answers_[i].rows.end());
    Join(more[i]);
  }
  std::unique_ptr<Solution> wider = Unsolved(nullptr);
  wider->answers_ = wider->SolveRows(Unpack(packed), more);
  wider->rows_ = std::move(more);
  return wider;
}

std::unique_ptr<Solution> Solution::Unsolved(const proto::Attribute* changed) const {
  proto::Problem problem = problem_;
  if (changed != nullptr) {
    auto& attributes = *problem.mutable_instance()->mutable_attributes();
    attributes[IndexOf(attributes, changed->name())] = *changed;
    if (!HasRightShapes(op_, problem.instance())) return nullptr;
  }
  auto other = std::make_unique<Solution>(op_, std::move(problem), seed_);
  other->given_inputs_ = given_inputs_;
  other->rows_ = rows_;
  return other;
}

std::unique_ptr<Solution> Solution::Varied(const std::vector<Doubles>& inputs,
                                           const proto::Attribute* changed) const {
  std::unique_ptr<Solution> varied = Unsolved(changed);
  if (varied == nullptr) return nullptr;
  try {
    varied->answers_ = varied->SolveRows(inputs, rows_);
  } catch (const Fault&) {
    return nullptr;
  }
  return varied;
}

std::unique_ptr<Solution> Solution::Following(std::span<const std::byte> packed,
                                              std::string record) const {
  std::unique_ptr<Solution> following = Unsolved(nullptr);
  following->record_ = std::move(record);
  following->answers_ = following->SolveRows(Unpack(packed), rows_);
  return following;
}

InputPerturber Solution::Perturber(const std::vector<Doubles>& inputs,
                                   std::string_view purpose) const {
  return {packing_, inputs, random_.Fork(kEstimateStream).Fork(Hash(purpose)),
          [this](const std::vector<Doubles>& moved) { return Evaluate(moved, rows_); }};
}

std::optional<std::string> Solution::Validate(const std::vector<Doubles>& inputs,
                                              const std::vector<Doubles>& outputs,
                                              double looseness) const {
  std::vector<AssayValues> values(outputs.size());
  for (size_t k = 0; k < outputs.size(); ++k) {
    values[k] = ValuesOf(answers_[k].operand, outputs[k].data());
    values[k].looseness = looseness;
  }
  std::string message;
  const int32_t status = TryCall(op_.abi.validate, inputs, values, {}, message);
  if (status == kAssayOk) return std::nullopt;
  return status == kAssayException ? "it threw " + message : message;
}

std::vector<TracedLimits> Solution::Trace(const std::vector<Doubles>& inputs,
                                          const proto::Traits& traits, bool closer) const {
  if (op_.abi.trace == nullptr) return {};
  std::vector<TracedLimits> limits;
  std::vector<AssayAllowance> allowances;
  std::vector<AssayValues> outputs;
  for (const Answer& answer : answers_) {
    const int64_t count = answer.operand.elements;
    limits.push_back({Doubles(count), Doubles(count), Doubles(count)});
    const TracedLimits& own = limits.back();
    allowances.push_back({own.limit.data(), own.deviation.data(), own.bias.data()});
    outputs.push_back(ValuesOf(answer.operand, answer.values.data()));
  }
  const AssayTraits arithmetic = ArithmeticOf(traits);
  const AssayTrace trace = {sizeof trace, &arithmetic, closer ? 1 : 0, allowances.data()};
  AssayOpCall call = {};
  call.trace = &trace;
  std::string message;
  const int32_t status = TryCall(op_.abi.trace, inputs, outputs, call, message);
  if (status == kAssayUnsupported) return {};
  RequireOk(status, message);
  return limits;
}

std::vector<Doubles> Solution::Unpack(std::span<const std::byte> packed) const {
  std::vector<Doubles> inputs;
  for (const Packing::Operand& operand : packing_.operands()) {
    if (operand.declared->output()) break;
    Decode(*operand.dtype, packed.data() + operand.offset, 0,
           inputs.emplace_back(Doubles::Unset(operand.elements)).span());
  }
  return inputs;
}

std::vector<Answer> Solution::SolveRows(const std::vector<Doubles>& inputs,
                                        const Sample& rows) const {
  std::vector<Answer> answers = Evaluate(inputs, rows);
  EstimateErrorTerms({packing_, inputs, random_.Fork(kEstimateStream),
                      [&](const std::vector<Doubles>& moved) { return Evaluate(moved, rows); }},
                     answers);
  if (HasSubnormalInputs()) AcceptFlushedInputs(inputs, rows, answers);
  return answers;
}

// A kernel may read subnormal inputs as zeros.
void Solution::AcceptFlushedInputs(const std::vector<Doubles>& inputs, const Sample& rows,
                                   std::vector<Answer>& answers) const {
  std::vector<Doubles> zeroed;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Packing::Operand& operand = packing_.operands()[i];
    const double least = std::ldexp(1, operand.dtype->min_exponent);
    std::ranges::transform(inputs[i].span(), zeroed.emplace_back(operand.elements).data(),
                           [&](double value) { return std::abs(value) < least ? 0 : value; });
  }
  const std::vector<Answer> flushed = Evaluate(zeroed, rows);
  for (size_t k = 0; k < answers.size(); ++k) {
    answers[k].ForEachElement([&](int64_t i) {
      if (flushed[k].values[i] != answers[k].values[i])
        answers[k].alternatives.emplace(i, flushed[k].values[i]);
    });
  }
}

std::vector<Doubles> Solution::MakeInputs(std::span<std::byte> packed) const {
  const proto::Case& instance = problem_.instance();
  const int target = RecipeTarget(problem_, packing_);
  std::vector<Doubles> inputs;
  // The reference must see exactly what the kernel sees.
  const auto settle = [&](size_t index) {
    const Packing::Operand& operand = packing_.operands()[index];
    const std::span<double> values = inputs[index].span();
    if (!operand.tensor->file().empty()) ReadNpy(operand.tensor->file(), values);
    if (operand.declared->name() == instance.repeated_operand()) {
      const size_t slice = values.size() / operand.tensor->dims(0);
      for (size_t i = slice; i < values.size(); ++i) values[i] = values[i - slice];
    }
    RoundInput(*operand.dtype, values, packed.data() + operand.offset, threads_);
  };
  for (const Packing::Operand& operand : packing_.operands()) {
    if (operand.declared->output()) break;
    const InputFill how = {instance.recipe(), static_cast<int>(inputs.size()) == target,
                           operand.declared->fill(), operand.dtype, RowWidth(*operand.tensor)};
    MakeInput(how, random_.Fork(Hash(operand.declared->name())),
              inputs.emplace_back(Doubles::Unset(operand.elements)).span(),
              packed.data() + operand.offset, threads_);
    if (!operand.tensor->file().empty() || operand.declared->name() == instance.repeated_operand())
      settle(inputs.size() - 1);
  }
  if (op_.abi.make_inputs != nullptr) {
    Call(op_.abi.make_inputs, inputs, {});
    for (size_t i = 0; i < inputs.size(); ++i) settle(i);
  }
  return inputs;
}

std::vector<Answer> Solution::Evaluate(const std::vector<Doubles>& inputs,
                                       const Sample& rows) const {
  std::vector<Answer> answers;
  std::vector<std::vector<AssayRange>> elements;
  for (const Packing::Operand& operand : packing_.operands()) {
    if (!operand.declared->output()) continue;
    Answer& answer = answers.emplace_back(operand, !rows.empty());
    answer.rows = {{0, RowCount(*operand.tensor)}};
    if (!rows.empty()) {
      answer.rows = rows[answers.size() - 1];
      answer.width = SampledWidth(problem_, *operand.tensor);
    }
    elements.emplace_back();
    for (const RowRange range : answer.rows)
      elements.back().push_back({range.begin * answer.width, range.end * answer.width});
    if (!rows.empty()) PreferHugePagesIfDense(answer);
  }
  // An op that does not read assay::Wanted is called once for each range of rows. If it has several
  // outputs, their rows need not correspond, so it computes all rows in one call.
  const auto present = [](const Answer& answer) { return answer.operand.tensor->present(); };
  const auto first = std::ranges::find_if(answers, present);
  const bool alone = std::ranges::count_if(answers, present) == 1;
  for (size_t call = 0; call < (alone ? first->rows.size() : 1); ++call) {
    std::vector<AssayValues> outputs;
    for (size_t i = 0; i < answers.size(); ++i) {
      AssayValues& abi = outputs.emplace_back(ValuesOf(answers[i], elements[i], threads_));
      if (!alone || !present(answers[i])) continue;
      abi.row_begin = first->rows[call].begin;
      abi.row_end = first->rows[call].end;
    }
    Call(op_.abi.reference, inputs, outputs);
    bool all_ranges = false;
    for (size_t i = 0; i < answers.size(); ++i) {
      // The output counts as sums of integers only if every range does.
      const uint32_t lost = call > 0 ? (answers[i].flags ^ outputs[i].flags) & kAssayIntegerSum : 0;
      answers[i].flags = (answers[i].flags | outputs[i].flags) & ~lost;
      answers[i].terms = std::max(answers[i].terms, outputs[i].terms);
      all_ranges = all_ranges || (answers[i].flags & kAssayAllRanges) != 0;
    }
    if (all_ranges) return answers;
  }
  for (Answer& answer : answers) {
    if (alone) break;
    answer.rows = {{0, RowCount(*answer.operand.tensor)}};
    answer.width = RowWidth(*answer.operand.tensor);
  }
  return answers;
}

int32_t Solution::TryCall(AssayOpFunction function, const std::vector<Doubles>& inputs,
                          std::span<AssayValues> outputs, AssayOpCall call,
                          std::string& message) const {
  std::vector<AssayValues> values(inputs.size());
  std::vector<AssayValues*> operands;
  for (size_t i = 0; i < inputs.size(); ++i) {
    values[i] = ValuesOf(packing_.operands()[i], inputs[i].data());
    operands.push_back(&values[i]);
  }
  for (AssayValues& output : outputs) operands.push_back(&output);

  const std::vector<AssayAttribute> attributes = ToAbi(problem_.instance().attributes());
  Random random = random_.Fork(kMakerStream);
  call.struct_size = sizeof call;
  call.attributes = {attributes.data(), attributes.size()};
  call.message = TextInto(message);
  call.operands = operands.data();
  call.recipe = problem_.instance().recipe().c_str();
  call.recipe_operand = problem_.instance().recipe_operand().c_str();
  call.record = record_.c_str();
  call.host = &random;
  call.random = [](void* host, uint64_t counter) {
    return static_cast<Random*>(host)->Bits(counter);
  };
  const int32_t status = function(op_.abi.self, &call);
  if (status == kAssayOutOfMemory) throw std::bad_alloc();
  return status;
}

void Solution::Call(AssayOpFunction function, const std::vector<Doubles>& inputs,
                    std::span<AssayValues> outputs, const AssayFolding* folding) const {
  std::string message;
  AssayOpCall call = {};
  call.folding = folding;
  RequireOk(TryCall(function, inputs, outputs, call, message), message);
}

void Rehearse(const Plugin::Op& op, const proto::Problem& problem) {
  // Time on the CPU, so that a busy machine skips no more than an idle one.
  constexpr std::clock_t kSlowest = CLOCKS_PER_SEC / 4;
  for (const proto::Case& rehearsal : problem.instance().rehearsals()) {
    proto::Problem smaller = problem;
    *smaller.mutable_instance() = rehearsal;
    Solution solution(op, std::move(smaller), 0);
    std::vector<std::byte> packed(solution.packing().input_bytes());
    const std::clock_t start = std::clock();
    solution.Solve(packed, /*check_all=*/false);
    if (std::clock() - start > kSlowest)
      throw Fault(proto::TOO_LARGE, "is too slow for so long a size");
  }
}

}  // namespace assay
