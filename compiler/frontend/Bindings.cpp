#include "compiler/frontend/Bindings.h"

#include "compiler/frontend/Arithmetic.h"
#include "runtime/kernel/Extents.h"

using namespace mlir;

namespace tilec::frontend {

SourceRange Bindings::getPlace(const Parameter &parameter) const {
  size_t position = &parameter - kernel.signature->parameters.data();
  const syntax::Function &definition = *kernel.definition;
  return position < definition.parameters.size()
             ? definition.parameters[position].name
             : definition.name;
}

void Bindings::setAbsent(const Parameter &parameter, SourceRange caller) {
  auto report = std::make_shared<Report>(Report::error(
      caller, "no tensor that is passed gives '{0}' a value; pass '{0}=...'",
      parameter.name));
  set(parameter, Unreadable{Unreadable::Why::Reported, {}, report});
}

void Bindings::setPerMember(const Parameter &extent) {
  const Parameter &list =
      *llvm::find_if(kernel.signature->parameters, [&](const Parameter &user) {
        return llvm::any_of(user.shape, [&](const ExtentExpr &each) {
          return mentions(each, extent.name);
        });
      });
  auto report = std::make_shared<Report>(
      Report::error(getPlace(list),
                    "each member of '{}' has its own '{}'; take it from the "
                    "member's '.shape'",
                    list.name, extent.name));
  set(extent, Unreadable{Unreadable::Why::Reported, {}, report});
}

void Bindings::setList(const Parameter &parameter, View members) {
  set(parameter, List{Tuple({std::move(members)}),
                      get(kLength).as<Tile>()->value, &*kernel.signature});
}

FailureOr<ElementType>
Bindings::getElementType(const Parameter &parameter) const {
  if (const auto *type = std::get_if<ElementType>(&parameter.elementType))
    return *type;
  Operand named = get(std::get<std::string>(parameter.elementType));
  if (const auto *absent = named.as<Unreadable>())
    return e.report(*absent->report);
  return expectType(e, named);
}

Operand Bindings::evaluate(const ExtentExpr &extent) const {
  using enum ExtentExpr::Kind;
  if (extent.kind == Literal)
    return {makeInteger(extent.literal), e.site};
  if (extent.kind == Name) {
    Operand value = get(extent.name);
    if (const auto *absent = value.as<Unreadable>())
      return {e.report(*absent->report), e.site};
    FailureOr<Value> index = expectIndex(e, value, "an extent");
    if (failed(index))
      return {Object(), e.site};
    return value.is<Integer>()
               ? value
               : Operand(Tile{*index, ElementType::I64}, value.range);
  }
  Operand a = evaluate(extent.operands.front()),
          b = evaluate(extent.operands.back());
  if (extent.kind == CeilDiv)
    return {divideCeil(e, a, b), e.site};
  if (extent.kind == Minimum || extent.kind == Maximum)
    return {takeExtreme(e, extent.kind == Maximum, a, b), e.site};
  static const std::map<ExtentExpr::Kind, Operator> kOperators{
      {Add, Operator::Add},
      {Subtract, Operator::Subtract},
      {Multiply, Operator::Multiply},
      {FloorDiv, Operator::FloorDivide},
      {Mod, Operator::Modulo}};
  return {applyBinary(e, kOperators.at(extent.kind), a, b), e.site};
}

FailureOr<View::Dim> Bindings::getDim(const ExtentExpr &extent) const {
  Operand value = evaluate(extent);
  FailureOr<Value> index = expectIndex(e, value, "an extent");
  if (failed(index))
    return failure();
  return View::Dim{*index, value.is<Integer>()};
}

FailureOr<std::vector<View::Dim>>
Bindings::getDims(const Parameter &tensor) const {
  std::vector<View::Dim> dims;
  const Signature &signature = *kernel.signature;
  for (const ExtentExpr &extent : tensor.shape) {
    if (tensor.isList &&
        llvm::any_of(signature.parameters, [&](const Parameter &named) {
          return mentions(extent, named.name) && isPerMember(signature, named);
        })) {
      dims.push_back({nullptr, false, nullptr, &extent});
      continue;
    }
    FailureOr<View::Dim> dim = getDim(extent);
    if (failed(dim))
      return failure();
    dims.push_back(*dim);
  }
  return dims;
}

} // namespace tilec::frontend
