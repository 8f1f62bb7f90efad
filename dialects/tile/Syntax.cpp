#include "dialects/tile/Syntax.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/SmallSet.h"

using namespace mlir;

namespace tilec::tile {

ParseResult parseIndices(OpAsmParser &parser, UnresolvedOperands &offsets,
                         SmallVectorImpl<Type> &types,
                         UnresolvedOperands &extents, DenseI64ArrayAttr &axes,
                         DenseI64ArrayAttr &steps) {
  Builder &builder = parser.getBuilder();
  SmallVector<int64_t> axisList, stepList;
  auto parseIndex = [&]() -> ParseResult {
    Type &type = types.emplace_back(builder.getI64Type());
    int64_t &axis = axisList.emplace_back(-1), &step = stepList.emplace_back(1);
    return failure(
        parser.parseOperand(offsets.emplace_back()) ||
        (succeeded(parser.parseOptionalColon()) && parser.parseType(type)) ||
        (succeeded(parser.parseOptionalKeyword("along")) &&
         parser.parseInteger(axis)) ||
        (succeeded(parser.parseOptionalKeyword("step")) &&
         parser.parseInteger(step)) ||
        parser.parseKeyword("in") ||
        parser.parseOperand(extents.emplace_back()));
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseIndex))
    return failure();
  axes = builder.getDenseI64ArrayAttr(axisList);
  steps = builder.getDenseI64ArrayAttr(stepList);
  return success();
}

void printIndices(OpAsmPrinter &printer, Operation *op, ValueRange offsets,
                  TypeRange types, ValueRange extents, ArrayRef<int64_t> axes,
                  ArrayRef<int64_t> steps) {
  printer << '[';
  llvm::interleaveComma(llvm::seq(offsets.size()), printer, [&](size_t dim) {
    printer << offsets[dim];
    if (isa<RankedTensorType>(types[dim]))
      printer << " : " << types[dim];
    if (axes[dim] >= 0)
      printer << " along " << axes[dim];
    if (steps[dim] != 1)
      printer << " step " << steps[dim];
    printer << " in " << extents[dim];
  });
  printer << ']';
}

ParseResult parseLengths(OpAsmParser &parser, UnresolvedOperands &lengths,
                         DenseI64ArrayAttr &axes) {
  SmallVector<int64_t> axisList;
  auto parseLength = [&]() -> ParseResult {
    return failure(parser.parseInteger(axisList.emplace_back()) ||
                   parser.parseColon() ||
                   parser.parseOperand(lengths.emplace_back()));
  };
  if (succeeded(parser.parseOptionalKeyword("lengths")) &&
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseLength))
    return failure();
  axes = parser.getBuilder().getDenseI64ArrayAttr(axisList);
  return success();
}

void printLengths(OpAsmPrinter &printer, Operation *op, ValueRange lengths,
                  ArrayRef<int64_t> axes) {
  if (lengths.empty())
    return;
  printer << " lengths [";
  llvm::interleaveComma(llvm::seq(lengths.size()), printer, [&](size_t i) {
    printer << axes[i] << ": " << lengths[i];
  });
  printer << ']';
}

LogicalResult verifyLengths(Operation *op, ValueRange lengths,
                            ArrayRef<int64_t> axes, size_t rank) {
  llvm::SmallSet<int64_t, 4> seen;
  bool distinct = llvm::all_of(axes, [&](int64_t axis) {
    return static_cast<size_t>(axis) < rank && seen.insert(axis).second;
  });
  if (!distinct || lengths.size() != axes.size())
    return op->emitOpError("needs a distinct axis of the tile for each length");
  return success();
}

} // namespace tilec::tile
