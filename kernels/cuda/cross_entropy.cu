// The cross-entropy loss and its gradient. Sums over all rows are small, and one block takes them.
#include "kernels/cuda/rows.cuh"

namespace assay::cuda_backend {
namespace {

constexpr int kSumThreads = 256;

// The op and the inputs that both passes have, but for the logits.
struct Loss {
  __device__ bool Counts(int64_t row) const { return targets[row] != ignore_index; }
  __device__ float Weight(int64_t column) const { return weights == nullptr ? 1 : weights[column]; }
  // What smoothing adds to a class, for each unit of its weight.
  __device__ float Spread() const { return smoothing / static_cast<float>(classes); }

  const int64_t* targets;
  const float* weights;
  int64_t rows;
  int64_t classes;
  int64_t ignore_index;
  float smoothing;
  float z_loss;
  float softcap;
  bool reduces;
  bool mean;
};

Loss LossOf(const CrossEntropy& op, In<int64_t> targets, const std::optional<In<float>>& weights,
            int64_t classes) {
  return {targets.data(),         DataOrNull(weights),   targets.size(), classes,
          op.ignore_index,        op.label_smoothing,    op.z_loss,      op.softcap,
          op.reduction != "none", op.reduction == "mean"};
}

// The sum of term(i) up to `count`. The whole block must call it.
template <class Term>
__device__ float BlockSum(int64_t count, const Term& term) {
  float sum = 0;
  for (int64_t i = threadIdx.x; i < count; i += kSumThreads) sum += term(i);
  return ReduceThreads<Sum>(sum, kSumThreads);
}

// What the sum of the rows' losses is divided by. The whole block must call it.
__device__ float Divisor(const Loss& op) {
  if (!op.mean) return 1;
  return BlockSum(op.rows,
                  [&](int64_t row) { return op.Counts(row) ? op.Weight(op.targets[row]) : 0; });
}

template <class T>
__global__ void __launch_bounds__(kMaxRowThreads, 2)
    RowLossKernel(Rows rows, Loss op, const T* logits, float* losses, float* lse) {
  const StreamedRow<T> row(rows);
  const T* x = logits + row.index * row.width;
  float top = MaxNumber::kStart;
  row.ForEachElement(x, [&](float logit, int /*column*/) { top = fmaxf(top, logit); });
  top = SoftCap(ReduceThreads<MaxNumber>(top, row.threads), op.softcap);

  // Each logit is measured from the top, so that large ones do not cancel.
  float sum = 0;
  float weights = 0;
  float gaps = 0;
  row.ForEachElement(x, [&](float logit, int column) {
    const float gap = SoftCap(logit, op.softcap) - top;
    sum += ExpOfGap(gap);
    if (op.smoothing == 0) return;
    weights += op.Weight(column);
    gaps += op.Weight(column) * gap;
  });
  const float log_sum = logf(ReduceThreads<Sum>(sum, row.threads));
  const float smoothed =
      op.smoothing == 0 ? 0 : ReduceThreads<Sum>(weights * log_sum - gaps, row.threads);
  if (!row.Leads()) return;

  const float whole = top + log_sum;
  if (lse != nullptr) lse[row.index] = whole;
  float loss = 0;
  if (op.Counts(row.index)) {
    const int64_t target = op.targets[row.index];
    const float gap = SoftCap(AsFloat(x[target]), op.softcap) - top;
    loss = (1 - op.smoothing) * op.Weight(target) * (log_sum - gap) + op.Spread() * smoothed +
           op.z_loss * whole * whole;
  }
  losses[row.index] = loss;
}

// The mean of no rows is NaN, as in PyTorch.
__global__ void TotalLossKernel(Loss op, const float* losses, float* loss) {
  const float sum = BlockSum(op.rows, [&](int64_t row) { return losses[row]; });
  const float divisor = Divisor(op);
  if (threadIdx.x == 0) *loss = sum / divisor;
}

template <class T>
class Forward {
 public:
  Status Prepare(Planner& planner, Cuda& /*cuda*/, const CrossEntropy& op, In<T> logits,
                 In<int64_t> /*targets*/, std::optional<In<float>> /*class_weights*/,
                 Out<float> /*loss*/, std::optional<Out<float>> /*lse*/) {
    if (op.reduction != "none") losses_ = planner.Scratch<float>(logits.rows());
    return Ok();
  }

  Status Run(Cuda& cuda, const CrossEntropy& attributes, In<T> logits, In<int64_t> targets,
             std::optional<In<float>> class_weights, Out<float> loss,
             std::optional<Out<float>> lse) {
    const Loss op = LossOf(attributes, targets, class_weights, logits.dim(1));
    const Status status =
        LaunchRows<T>(RowLossKernel<T>, cuda, op.rows, op.classes, op, logits.data(),
                      op.reduces ? losses_ : loss.data(), DataOrNull(lse));
    if (!status.ok() || !op.reduces) return status;
    return LaunchBlocks(TotalLossKernel, cuda, 1, kSumThreads, 0, op, losses_, loss.data());
  }

 private:
  float* losses_ = nullptr;
};

// The sums that every element of the gradient depends on.
struct Totals {
  float divisor;
  float spread;  // What smoothing adds to all classes together.
};

__global__ void TotalsKernel(Loss op, Totals* totals) {
  const float divisor = Divisor(op);
  float spread = op.smoothing;
  if (op.smoothing != 0 && op.weights != nullptr) {
    spread = op.Spread() * BlockSum(op.classes, [&](int64_t i) { return op.weights[i]; });
  }
  if (threadIdx.x == 0) *totals = {divisor, spread};
}

// A thread takes one pack of one row.
template <class T>
__global__ void GradientKernel(Loss op, const Totals* totals, const T* logits, const float* lse,
                               const float* dloss, T* dlogits) {
  int64_t row = ThreadId();
  const int64_t column = Peel(row, CeilDiv(op.classes, kPack<T>)) * kPack<T>;
  if (row >= op.rows) return;
  const int64_t at = row * op.classes + column;
  const int64_t count = op.classes - column;
  if (!op.Counts(row)) {
    Store(dlogits + at, count, [](int /*i*/) { return 0.0F; });
    return;
  }
  const Floats<T> pack = Load(logits + at, count);
  const int64_t target = op.targets[row];
  const float whole = lse[row];
  const float on_target = (1 - op.smoothing) * op.Weight(target);
  const float slope = on_target + totals->spread + 2 * op.z_loss * whole;
  const float spread = op.Spread();
  const float factor = dloss[op.reduces ? 0 : row] / totals->divisor;
  Store(dlogits + at, count, [&](int i) {
    const float logit = SoftCap(pack[i], op.softcap);
    float gradient = slope * ExpOfGap(logit - whole) - (column + i == target ? on_target : 0);
    if (spread != 0 && i < count) gradient -= spread * op.Weight(column + i);
    if (op.softcap != 0) gradient *= 1 - (logit / op.softcap) * (logit / op.softcap);
    return gradient * factor;
  });
}

template <class T>
class Backward {
 public:
  Status Prepare(Planner& planner, Cuda& /*cuda*/, const CrossEntropyBackward& /*op*/,
                 In<T> /*logits*/, In<int64_t> /*targets*/, In<float> /*lse*/, In<float> /*dloss*/,
                 std::optional<In<float>> /*class_weights*/, Out<T> /*dlogits*/) {
    totals_ = planner.Scratch<Totals>(1);
    return Ok();
  }

  Status Run(Cuda& cuda, const CrossEntropyBackward& attributes, In<T> logits, In<int64_t> targets,
             In<float> lse, In<float> dloss, std::optional<In<float>> class_weights,
             Out<T> dlogits) {
    const Loss op = LossOf(attributes, targets, class_weights, logits.dim(1));
    const Status status = LaunchBlocks(TotalsKernel, cuda, 1, kSumThreads, 0, op, totals_);
    if (!status.ok()) return status;
    return LaunchThreads(GradientKernel<T>, cuda, op.rows * CeilDiv(op.classes, kPack<T>), op,
                         totals_, logits.data(), lse.data(), dloss.data(), dlogits.data());
  }

 private:
  Totals* totals_ = nullptr;
};

}  // namespace

void AddCrossEntropy(Registry& registry) {
  AddForEachType<Forward>(registry);
  AddForEachType<Backward>(registry);
}

}  // namespace assay::cuda_backend
