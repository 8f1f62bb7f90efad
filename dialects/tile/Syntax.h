#ifndef TILEC_DIALECTS_TILE_SYNTAX_H
#define TILEC_DIALECTS_TILE_SYNTAX_H

#include "mlir/IR/OpImplementation.h"

/// The custom directives of the ops' assembly formats.
namespace tilec::tile {

using UnresolvedOperands =
    llvm::SmallVectorImpl<mlir::OpAsmParser::UnresolvedOperand>;

/// `[%r in %R, %c along 0 step 2 in %C, %i : tensor<8xi64> in %N]`
mlir::ParseResult parseIndices(mlir::OpAsmParser &parser,
                               UnresolvedOperands &offsets,
                               llvm::SmallVectorImpl<mlir::Type> &types,
                               UnresolvedOperands &extents,
                               mlir::DenseI64ArrayAttr &axes,
                               mlir::DenseI64ArrayAttr &steps);
void printIndices(mlir::OpAsmPrinter &printer, mlir::Operation *op,
                  mlir::ValueRange offsets, mlir::TypeRange types,
                  mlir::ValueRange extents, llvm::ArrayRef<int64_t> axes,
                  llvm::ArrayRef<int64_t> steps);

/// `lengths [0: %a, 2: %b]`, or nothing.
mlir::ParseResult parseLengths(mlir::OpAsmParser &parser,
                               UnresolvedOperands &lengths,
                               mlir::DenseI64ArrayAttr &axes);
void printLengths(mlir::OpAsmPrinter &printer, mlir::Operation *op,
                  mlir::ValueRange lengths, llvm::ArrayRef<int64_t> axes);

/// Checks that `axes` are distinct axes of a tile of rank `rank`, and that
/// each has a length.
mlir::LogicalResult verifyLengths(mlir::Operation *op, mlir::ValueRange lengths,
                                  llvm::ArrayRef<int64_t> axes, size_t rank);

} // namespace tilec::tile

#endif // TILEC_DIALECTS_TILE_SYNTAX_H
