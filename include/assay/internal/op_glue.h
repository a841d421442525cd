// Presents an op's definition as an AssayOp. See Registry::AddOp for the members that it reads.
#ifndef ASSAY_INTERNAL_OP_GLUE_H_
#define ASSAY_INTERNAL_OP_GLUE_H_

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>
#include <vector>

#include "assay/fault_cases.h"
#include "assay/folding.h"
#include "assay/internal/attributes.h"
#include "assay/internal/boundary.h"
#include "assay/internal/signature.h"
#include "assay/reference.h"
#include "assay/space.h"

namespace assay::internal {

template <template <class> class Member, class Op, class = void>
inline constexpr bool kHas = false;
template <template <class> class Member, class Op>
inline constexpr bool kHas<Member, Op, std::void_t<Member<Op>>> = true;

// clang-format off
template <class Op> using VersionMember = decltype(Op::kVersion);
template <class Op> using ShapeMember = decltype(Op::kShape);
template <class Op> using RowRangesMember = decltype(Op::kRowRanges);
template <class Op> using CasesMember = decltype(&Op::Cases);
template <class Op> using InputShapesMember = decltype(&Op::InputShapes);
template <class Op> using OutputShapesMember = decltype(&Op::OutputShapes);
template <class Op> using FlopsMember = decltype(&Op::Flops);
template <class Op> using MakeInputsMember = decltype(&Op::MakeInputs);
template <class Op> using FoldMember = decltype(&Op::Fold);
template <class Op> using ValidateMember = decltype(&Op::Validate);
template <class Op> using CaseSpaceMember = decltype(Op::CaseSpace(std::declval<Space&>()));
template <class Op> using OutputAxesMember = decltype(std::string(std::declval<const Op&>().OutputAxes()));
// clang-format on

struct ReferenceCaller {
  template <class Op, class... Operands>
  auto operator()(const Op& op, Operands... operands) -> decltype(op.Reference(operands...));
};

template <class Op>
class OpGlue {
 public:
  static void Add(const AssayRegistry& registry) {
    constexpr Declared<Op> kDeclared;
    const AttributeList defaults = ListAttributes(Op());
    const std::vector<AssayAttribute> attributes = defaults.ToAbi();
    AssayOp op = {};
    op.struct_size = sizeof op;
    op.id = Op::kId;
    op.version = 1;
    if constexpr (kHas<VersionMember, Op>) op.version = Op::kVersion;
    if constexpr (kHas<RowRangesMember, Op>) op.row_ranges = Op::kRowRanges;
    if constexpr (kIsExtended<Op>) op.extension = Op::kExtension;
    op.shape_format = ShapeFormat();
    op.operands = kDeclared.operands;
    op.operand_count = kCount;
    op.defaults = {attributes.data(), attributes.size()};
    op.cases = &Enter<&Cases>;
    op.input_shapes = &Enter<&InputShapes>;
    op.output_shapes = &Enter<&OutputShapes>;
    if constexpr (kHas<MakeInputsMember, Op>) op.make_inputs = &Enter<&MakeInputs>;
    op.reference = &Enter<&Reference>;
    if constexpr (kHas<FoldMember, Op>) op.fold = &Enter<&Fold>;
    // An op that marks no output may have a member of this name for its own use.
    if constexpr (kHas<ValidateMember, Op> && MarksValidated()) op.validate = &Validate;
    if constexpr (kHas<CaseSpaceMember, Op>) op.case_space = &Enter<&CaseSpace>;
    if constexpr (kHas<OutputAxesMember, Op>) op.output_axes = &Enter<&OutputAxes>;
    registry.add_op(registry.host, &op);
  }

 private:
  static constexpr size_t kCount = Declared<Op>::kCount;
  static constexpr size_t kInputs = CountOperands<Op>(0, false);

  static constexpr bool MarksValidated() {
    uint32_t flags = 0;
    for (size_t i = 0; i < kCount; ++i) flags |= Op::kOperands[i].abi.flags;
    return (flags & kAssayValidated) != 0;
  }

  static const char* ShapeFormat() {
    const char* format = "ROWSxWIDTH";
    if constexpr (kHas<ShapeMember, Op>) format = Op::kShape;
    return format;
  }

  template <void (*kFunction)(const Op&, const AssayOpCall&)>
  static int32_t Enter(void* /*self*/, const AssayOpCall* call) {
    return Guarded(call->message, [&] {
      Op op;
      Status status = ReadAttributes(call->attributes, op);
      if (status.ok()) kFunction(op, *call);
      return status;
    });
  }

  static void Cases([[maybe_unused]] const Op& op, const AssayOpCall& call) {
    CaseList cases;
    if constexpr (kHas<CasesMember, Op>) {
      Op::Cases(cases);
    } else {
      const char* format = ShapeFormat();
      const auto separators = std::count(format, format + std::strlen(format), 'x');
      AddDefaultCases(cases, op, static_cast<int>(separators) + 1);
    }
    for (const Case& item : cases.cases()) item.Send(call);
  }

  static void CaseSpace(const Op& /*op*/, const AssayOpCall& call) {
    Space space;
    Op::CaseSpace(space);
    space.Send(call);
  }

  static void OutputAxes(const Op& op, const AssayOpCall& call) {
    call.message.set(call.message.host, std::string(op.OutputAxes()).c_str());
  }

  static void Send(const Shapes& shapes, size_t first, size_t count, const AssayOpCall& call) {
    Require(shapes.size() == count, "the op gave " + std::to_string(shapes.size()) +
                                        " shapes for " + std::to_string(count) + " operands");
    for (size_t i = 0; i < count; ++i) {
      call.shape_sink.set(call.shape_sink.host, first + i,
                          {shapes[i].data(), static_cast<int32_t>(shapes[i].size())});
    }
  }

  static void InputShapes([[maybe_unused]] const Op& op, const AssayOpCall& call) {
    const Shape dims(call.dims.dims, call.dims.dims + call.dims.rank);
    if constexpr (kHas<InputShapesMember, Op>) {
      Send(op.InputShapes(dims), 0, kInputs, call);
    } else {
      Send(Shapes(kInputs, dims), 0, kInputs, call);
    }
  }

  static void OutputShapes([[maybe_unused]] const Op& op, const AssayOpCall& call) {
    Shapes inputs;
    for (size_t i = 0; i < kInputs; ++i) {
      const AssayShape shape = call.shapes[i];
      inputs.emplace_back(shape.dims, shape.dims + std::max(shape.rank, 0));
    }
    if constexpr (kHas<OutputShapesMember, Op>) {
      Send(op.OutputShapes(inputs), kInputs, kCount - kInputs, call);
    } else {
      Send(Shapes(kCount - kInputs, inputs.at(0)), kInputs, kCount - kInputs, call);
    }
    if constexpr (kHas<FlopsMember, Op>) *call.flops = op.Flops(inputs);
  }

  static void MakeInputs(const Op& op, const AssayOpCall& call) {
    InputMaker maker(call);
    op.MakeInputs(maker);
  }

  template <size_t kIndex>
  using Argument = std::conditional_t<(kIndex < kInputs), RefIn, RefOut>;

  template <size_t... kIndex>
  static void CallReference(const Op& op, const AssayOpCall& call, std::index_sequence<kIndex...>) {
    constexpr bool kValid = std::is_invocable_v<ReferenceCaller, const Op&, Argument<kIndex>...>;
    static_assert(kValid,
                  "assay: expected the op to have void Reference(assay::RefIn..., "
                  "assay::RefOut...) const, with one parameter for each operand");
    if constexpr (kValid) op.Reference(Argument<kIndex>(*call.operands[kIndex])...);
  }

  static void Reference(const Op& op, const AssayOpCall& call) {
    CallReference(op, call, std::make_index_sequence<kCount>());
  }

  template <size_t... kIndex>
  static void CallFold(const Op& op, const AssayOpCall& call, std::index_sequence<kIndex...>) {
    op.Fold(Folding(*call.folding), Argument<kIndex>(*call.operands[kIndex])...);
  }

  static void Fold(const Op& op, const AssayOpCall& call) {
    CallFold(op, call, std::make_index_sequence<kCount>());
  }

  template <size_t... kIndex>
  static Status CallValidate(const Op& op, const AssayOpCall& call,
                             std::index_sequence<kIndex...>) {
    return op.Validate(RefIn(*call.operands[kIndex])...);
  }

  static int32_t Validate(void* /*self*/, const AssayOpCall* call) {
    return Guarded(call->message, [&] {
      Op op;
      const Status status = ReadAttributes(call->attributes, op);
      return status.ok() ? CallValidate(op, *call, std::make_index_sequence<kCount>()) : status;
    });
  }
};

}  // namespace assay::internal

#endif  // ASSAY_INTERNAL_OP_GLUE_H_
