#include "runner/base/batch.h"

#include <algorithm>
#include <cstring>

namespace assay {

int64_t BatchLength(const proto::Case& instance, const proto::BatchCut& cut) {
  const auto axis = std::ranges::find_if(cut.axes(), [](int each) { return each >= 0; });
  return instance.operands(static_cast<int>(axis - cut.axes().begin())).dims(*axis);
}

proto::Problem CutProblem(proto::Problem whole, const proto::BatchCut& cut, BatchPart part) {
  const int64_t after = BatchLength(whole.instance(), cut) - part.first - part.count;
  for (int i = 0; i < cut.axes_size(); ++i) {
    auto& dims = *whole.mutable_instance()->mutable_operands(i)->mutable_dims();
    if (cut.axes(i) >= 0) dims[cut.axes(i)] = part.count;
    if (i < cut.prefix_axes_size() && cut.prefix_axes(i) >= 0) dims[cut.prefix_axes(i)] -= after;
  }
  return whole;
}

void CutTensor(const proto::Tensor& whole, const proto::Tensor& part, int axis, int64_t first,
               int bits, const std::byte* from, std::byte* to) {
  if (Elements(part) == 0) return;
  // The axes from `inner` on are copied in one piece.
  int inner = whole.dims_size();
  while (inner > axis + 1 && whole.dims(inner - 1) == part.dims(inner - 1)) --inner;
  const int64_t bytes = (Product(DimsOf(whole).subspan(inner)) * bits + 7) / 8;
  const int64_t pieces = Product(DimsOf(part).first(inner));
  for (int64_t piece = 0; piece < pieces; ++piece) {
    int64_t source = 0;
    int64_t stride = 1;
    int64_t rest = piece;
    for (int i = inner; i-- > 0; rest /= part.dims(i), stride *= whole.dims(i))
      source += (rest % part.dims(i) + (i == axis ? first : 0)) % whole.dims(i) * stride;
    std::memcpy(to + piece * bytes, from + source * bytes, bytes);
  }
}

std::vector<std::byte> CutInputs(const Packing& whole, const Packing& part,
                                 const proto::BatchCut& cut, int64_t first, const std::byte* from) {
  std::vector<std::byte> packed(part.input_bytes());
  for (int i = 0; i < cut.axes_size(); ++i) {
    const Packing::Operand& all = whole.operands()[i];
    const Packing::Operand& some = part.operands()[i];
    if (all.declared->output()) break;
    CutTensor(*all.tensor, *some.tensor, cut.axes(i), first, all.dtype->abi.bits, from + all.offset,
              packed.data() + some.offset);
  }
  return packed;
}

}  // namespace assay
