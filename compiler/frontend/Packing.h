#ifndef TILEC_COMPILER_FRONTEND_PACKING_H
#define TILEC_COMPILER_FRONTEND_PACKING_H

#include "compiler/frontend/Tiles.h"

/// Bit casts, and the types that exist only between a bit cast and a
/// conversion.
namespace tilec::frontend {

inline constexpr std::array kPackedTypes{
    PackedType::I4, PackedType::U4, PackedType::F4E2M1, PackedType::F8E8M0};

llvm::StringRef getName(PackedType type);

/// `operand.bitcast(type)`.
Object bitcast(Emitter &e, const Operand &operand, const Operand &type);

/// `operand` as a tile of an ordinary type, which holds each of its values
/// exactly.
mlir::FailureOr<Tile> expectWidened(Emitter &e, const Operand &operand);

/// The same, for a caller that will convert it to `wanted`.
mlir::FailureOr<Tile> expectWidened(Emitter &e, const Operand &operand,
                                    ElementType wanted);

/// The bytes that hold a tile of 4-bit numbers, of which a row has an even
/// count.
mlir::Value getBytes(Emitter &e, const Tile &tile);

/// `operand.to(type)`.
Object narrow(Emitter &e, const Operand &operand, PackedType type);

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_PACKING_H
