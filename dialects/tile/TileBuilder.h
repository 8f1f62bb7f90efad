#ifndef TILEC_DIALECTS_TILE_TILEBUILDER_H
#define TILEC_DIALECTS_TILE_TILEBUILDER_H

#include "dialects/tile/TileOps.h"

namespace tilec {

/// Builds integer arithmetic on scalars and tiles, folding as it goes.
class TileBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  /// Inserts before `op`, with its location.
  explicit TileBuilder(mlir::Operation *op)
      : ImplicitLocOpBuilder(op->getLoc(), op) {}

  /// An operand that may be a constant, of the other operand's type.
  struct Operand {
    Operand(mlir::Value value) : value(value) {}
    Operand(int64_t constant) : constant(constant) {}
    mlir::Value value;
    int64_t constant = 0;
  };

  mlir::Value constant(mlir::Type type, int64_t value) {
    mlir::Type element = mlir::getElementTypeOrSelf(type);
    mlir::TypedAttr attr = getIntegerAttr(
        element, llvm::APInt(64, value).trunc(element.getIntOrFloatBitWidth()));
    if (auto tile = mlir::dyn_cast<mlir::ShapedType>(type))
      attr = mlir::DenseElementsAttr::get(tile, attr);
    return mlir::arith::ConstantOp::create(*this, attr);
  }
  mlir::Value i32(int64_t value) { return constant(getI32Type(), value); }
  mlir::Value i64(int64_t value) { return constant(getI64Type(), value); }
  mlir::Value boolean(bool value) { return constant(getI1Type(), value); }
  mlir::Value zero(mlir::Type type) {
    return mlir::arith::ConstantOp::create(*this, getZeroAttr(type));
  }

  template <typename Op>
  mlir::Value apply(mlir::Value lhs, Operand rhs) {
    return createOrFold<Op>(lhs, resolve(rhs, lhs.getType()));
  }
  mlir::Value add(mlir::Value a, Operand b) {
    return apply<mlir::arith::AddIOp>(a, b);
  }
  mlir::Value sub(mlir::Value a, Operand b) {
    return apply<mlir::arith::SubIOp>(a, b);
  }
  mlir::Value mul(mlir::Value a, Operand b) {
    return apply<mlir::arith::MulIOp>(a, b);
  }
  mlir::Value udiv(mlir::Value a, Operand b) {
    return apply<mlir::arith::DivUIOp>(a, b);
  }
  mlir::Value urem(mlir::Value a, Operand b) {
    return apply<mlir::arith::RemUIOp>(a, b);
  }
  mlir::Value smin(mlir::Value a, Operand b) {
    return apply<mlir::arith::MinSIOp>(a, b);
  }
  mlir::Value smax(mlir::Value a, Operand b) {
    return apply<mlir::arith::MaxSIOp>(a, b);
  }
  mlir::Value shl(mlir::Value a, Operand b) {
    return apply<mlir::arith::ShLIOp>(a, b);
  }
  mlir::Value shr(mlir::Value a, Operand b) {
    return apply<mlir::arith::ShRUIOp>(a, b);
  }
  mlir::Value bitAnd(mlir::Value a, Operand b) {
    return apply<mlir::arith::AndIOp>(a, b);
  }
  mlir::Value bitOr(mlir::Value a, Operand b) {
    return apply<mlir::arith::OrIOp>(a, b);
  }
  mlir::Value bitXor(mlir::Value a, Operand b) {
    return apply<mlir::arith::XOrIOp>(a, b);
  }
  mlir::Value clamp(mlir::Value a, Operand low, Operand high) {
    return smin(smax(a, low), high);
  }

  mlir::Value compare(mlir::arith::CmpIPredicate predicate, mlir::Value a,
                      Operand b) {
    return createOrFold<mlir::arith::CmpIOp>(predicate, a,
                                             resolve(b, a.getType()));
  }
  mlir::Value eq(mlir::Value a, Operand b) {
    return compare(mlir::arith::CmpIPredicate::eq, a, b);
  }
  mlir::Value ne(mlir::Value a, Operand b) {
    return compare(mlir::arith::CmpIPredicate::ne, a, b);
  }
  mlir::Value slt(mlir::Value a, Operand b) {
    return compare(mlir::arith::CmpIPredicate::slt, a, b);
  }
  mlir::Value sgt(mlir::Value a, Operand b) {
    return compare(mlir::arith::CmpIPredicate::sgt, a, b);
  }
  mlir::Value ult(mlir::Value a, Operand b) {
    return compare(mlir::arith::CmpIPredicate::ult, a, b);
  }
  mlir::Value select(mlir::Value condition, mlir::Value a, Operand b) {
    return createOrFold<mlir::arith::SelectOp>(condition, a,
                                               resolve(b, a.getType()));
  }

  /// Truncates or zero-extends an integer scalar or tile to `bits`.
  mlir::Value resize(mlir::Value value, unsigned bits) {
    unsigned from = mlir::getElementTypeOrSelf(value).getIntOrFloatBitWidth();
    mlir::Type type =
        tile::getTileType(tile::getShape(value), getIntegerType(bits));
    if (from == bits)
      return value;
    return from > bits ? createOrFold<mlir::arith::TruncIOp>(type, value)
                       : createOrFold<mlir::arith::ExtUIOp>(type, value);
  }

  mlir::Value splat(mlir::Value scalar, llvm::ArrayRef<int64_t> shape) {
    return createOrFold<tile::BroadcastOp>(
        tile::getTileType(shape, scalar.getType()), scalar,
        llvm::ArrayRef<int64_t>());
  }
  /// The tile of `shape` that holds each position's coordinate along `axis`.
  mlir::Value coordinates(llvm::ArrayRef<int64_t> shape, int64_t axis,
                          mlir::Type element) {
    mlir::Value iota =
        tile::IotaOp::create(*this, tile::getTileType(shape[axis], element));
    return createOrFold<tile::BroadcastOp>(tile::getTileType(shape, element),
                                           iota, llvm::ArrayRef(axis));
  }

private:
  mlir::Value resolve(Operand operand, mlir::Type type) {
    return operand.value ? operand.value : constant(type, operand.constant);
  }
};

} // namespace tilec

#endif // TILEC_DIALECTS_TILE_TILEBUILDER_H
