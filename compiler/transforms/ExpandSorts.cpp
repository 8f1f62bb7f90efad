#include "compiler/transforms/Passes.h"
#include "dialects/tile/TileBuilder.h"

using namespace mlir;

namespace tilec {
#define GEN_PASS_DEF_EXPANDSORTS
#include "compiler/transforms/Passes.h.inc"

/// Integers whose unsigned order is the order that `sort` wants.
static Value getOrderedBits(TileBuilder &b, tile::SortOp sort) {
  Value key = sort.getSources().front();
  ArrayRef<int64_t> shape = tile::getShape(key);
  Type element = getElementTypeOrSelf(key);
  unsigned bits = element.getIntOrFloatBitWidth();
  if (element.isFloat()) {
    if (bits < 32)
      key = tile::ConvertOp::create(b, tile::getTileType(shape, b.getF32Type()),
                                    key);
    bits = std::max(bits, 32U);
    Value isNan = arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, key, key);
    // Adding +0 turns -0 into +0.
    key = arith::AddFOp::create(b, key, b.zero(key.getType()));
    key = arith::BitcastOp::create(
        b, tile::getTileType(shape, b.getIntegerType(bits)), key);
    Value ones = b.constant(key.getType(), -1);
    key = b.bitXor(key, b.select(b.slt(key, 0), ones, llvm::minIntN(bits)));
    key = b.select(isNan, ones, key);
  } else if (!sort.getIsUnsigned() && bits > 1) {
    key = b.bitXor(key, llvm::minIntN(bits));
  }
  return sort.getDescending() ? b.bitXor(key, -1) : key;
}

/// Sorts (key, first position) pairs, which makes the sort stable, and then
/// gathers the sources. Every comparison moves the lesser pair down, so that
/// positions past the length can simply sit out.
static void expandSort(tile::SortOp sort) {
  TileBuilder b(sort);
  ArrayRef<int64_t> shape = tile::getShape(sort.getSources().front());
  int64_t axis = sort.getAxisAttr().getInt();
  auto gather = [&](Value source, Value index) -> Value {
    return tile::GatherOp::create(b, source.getType(), source,
                                  b.resize(index, 64), axis);
  };
  auto spread = [&](Value scalar) {
    return b.splat(b.resize(scalar, 32), shape);
  };
  Value position = b.coordinates(shape, axis, b.getI32Type());
  Value length =
      spread(sort.getLength() ? sort.getLength() : b.i64(shape[axis]));
  Value zero = b.i64(0), one = b.i64(1);

  auto merges =
      scf::ForOp::create(b, zero, b.i64(llvm::Log2_64_Ceil(shape[axis])), one,
                         ValueRange{getOrderedBits(b, sort), position});
  b.setInsertionPointToStart(merges.getBody());
  Value merge = merges.getInductionVar();
  auto steps = scf::ForOp::create(b, zero, b.add(merge, 1), one,
                                  merges.getRegionIterArgs());
  scf::YieldOp::create(b, steps.getResults());

  b.setInsertionPointToStart(steps.getBody());
  Value step = steps.getInductionVar();
  Value key = steps.getRegionIterArg(0), origin = steps.getRegionIterArg(1);
  // A merge's first step pairs mirror images, and the others halve the gap.
  Value gap = b.shl(one, b.sub(merge, step));
  Value flips = b.select(b.eq(step, 0), b.sub(b.add(gap, gap), 1), gap);
  Value partner = b.bitXor(position, spread(flips));
  Value otherKey = gather(key, partner), otherOrigin = gather(origin, partner);
  Value otherIsLess = b.select(b.eq(otherKey, key), b.slt(otherOrigin, origin),
                               b.ult(otherKey, key));
  Value swaps = b.bitAnd(b.slt(b.smax(position, partner), length),
                         b.eq(b.slt(position, partner), otherIsLess));
  scf::YieldOp::create(b, ValueRange{b.select(swaps, otherKey, key),
                                     b.select(swaps, otherOrigin, origin)});

  b.setInsertionPoint(sort);
  for (auto [source, result] :
       llvm::zip_equal(sort.getSources(), sort.getResults()))
    result.replaceAllUsesWith(gather(source, merges.getResult(1)));
  sort.erase();
}

namespace {
struct ExpandSorts : impl::ExpandSortsBase<ExpandSorts> {
  void runOnOperation() override { getOperation()->walk(expandSort); }
};
} // namespace
} // namespace tilec
