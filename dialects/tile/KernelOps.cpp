#include "dialects/tile/TileOps.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilec::tile {

void GridOp::build(OpBuilder &builder, OperationState &state,
                   ValueRange counts) {
  state.addOperands(counts);
  Block &body = state.addRegion()->emplaceBlock();
  for (Value count : counts)
    body.addArgument(count.getType(), state.location);
}

ParseResult GridOp::parse(OpAsmParser &parser, OperationState &state) {
  Type i64 = parser.getBuilder().getI64Type();
  SmallVector<OpAsmParser::Argument> indices;
  auto parseAxis = [&]() -> ParseResult {
    OpAsmParser::Argument &index = indices.emplace_back();
    index.type = i64;
    OpAsmParser::UnresolvedOperand count;
    return failure(parser.parseArgument(index) || parser.parseKeyword("in") ||
                   parser.parseOperand(count) ||
                   parser.resolveOperand(count, i64, state.operands));
  };
  return failure(
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, parseAxis) ||
      parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
      parser.parseRegion(*state.addRegion(), indices));
}

void GridOp::print(OpAsmPrinter &printer) {
  printer << " (";
  llvm::interleaveComma(
      getBody()->getArguments(), printer, [&](BlockArgument index) {
        printer << index << " in " << getCounts()[index.getArgNumber()];
      });
  printer << ')';
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs());
  printer << ' ';
  printer.printRegion(getRegion(), /*printEntryBlockArgs=*/false);
}

GridOp GridOp::getInnerGrid() {
  return getBody()->empty() ? nullptr : dyn_cast<GridOp>(getBody()->back());
}

LogicalResult GridOp::verify() {
  if (getCounts().empty() ||
      getBody()->getArgumentTypes() != getCounts().getTypes())
    return emitOpError("needs at least one count, and an i64 index for each");
  auto outer = (*this)->getParentOfType<GridOp>();
  if (outer && outer.getInnerGrid() != *this)
    return emitOpError("must be the last op of the grid around it");
  return success();
}

OpFoldResult LengthOp::fold(FoldAdaptor adaptor) {
  APInt start, stop;
  if (!matchPattern(getStart(), m_ConstantInt(&start)) ||
      !matchPattern(getStop(), m_ConstantInt(&stop)))
    return {};
  int64_t distance = stop.ssub_sat(start).getSExtValue();
  return IntegerAttr::get(
      getType(), std::clamp<int64_t>(distance, 0, getCapacityAttr().getInt()));
}

LogicalResult PrintOp::verify() {
  size_t count = getValues().size();
  if (getText().size() != count + 1 || getIsUnsigned().size() != count)
    return emitOpError(
        "needs text around each value, and a signedness for each");
  return success();
}

} // namespace tilec::tile
