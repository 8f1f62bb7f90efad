// Reductions and scans.

#include "compiler/triton/Converter.h"
#include "compiler/triton/Values.h"

using namespace mlir;

namespace tilec::triton {

/// Starts the block of a reduction or scan, which `b` then adds to.
static ValueRange enterCombiner(TileBuilder &b, Operation *op) {
  SmallVector<Type> types;
  for (int side = 0; side < 2; ++side)
    for (Type type : op->getResultTypes())
      types.push_back(getElementTypeOrSelf(type));
  SmallVector<Location> places(types.size(), b.getLoc());
  return b.createBlock(&op->getRegion(0), {}, types, places)->getArguments();
}

/// Triton asks that every combining function commutes.
static tile::ReduceOp createReduce(TileBuilder &b, ValueRange sources,
                                   ValueRange identities, int64_t axis) {
  SmallVector<int64_t> shape(tile::getShape(sources.front()));
  shape.erase(shape.begin() + axis);
  auto types = llvm::map_to_vector(identities, [&](Value identity) {
    return tile::getTileType(shape, identity.getType());
  });
  return tile::ReduceOp::create(b, types, sources, identities, axis,
                                /*commutative=*/true);
}

static Value reduceBy(TileBuilder &b, arith::AtomicRMWKind kind, Value source,
                      int64_t axis) {
  Type element = getElementTypeOrSelf(source);
  Value identity = arith::getIdentityValue(kind, element, b, b.getLoc());
  auto reduce = createReduce(b, source, identity, axis);
  OpBuilder::InsertionGuard guard(b);
  ValueRange sides = enterCombiner(b, reduce);
  tile::YieldOp::create(
      b, arith::getReductionOp(kind, b, b.getLoc(), sides[0], sides[1]));
  return reduce.getResult(0);
}

Value holdsEverywhere(TileBuilder &b, Value predicate) {
  while (!tile::getShape(predicate).empty())
    predicate = reduceBy(b, arith::AtomicRMWKind::andi, predicate,
                         std::ssize(tile::getShape(predicate)) - 1);
  return predicate;
}

Value convertHistogram(TileBuilder &b, const Computation &c) {
  Value values = c.operands.front();
  std::array shape{tile::getShape(c.type).front(),
                   tile::getShape(values).front()};
  values = b.resize(values, 64);
  Value hits = b.eq(broadcast(b, values, shape, {1}),
                    b.coordinates(shape, 0, b.getI64Type()));
  if (c.operands.size() > 1)
    hits = b.bitAnd(hits, broadcast(b, c.operands[1], shape, {1}));
  return reduceBy(b, arith::AtomicRMWKind::addi, b.resize(hits, 32), 1);
}

/// Whether `value` is `a != a` or else `a` compared with `b` by `order`.
static bool isBeyondOrNan(Value value, arith::CmpFPredicate order, Value a,
                          Value b) {
  auto isComparison = [](Value test, arith::CmpFPredicate predicate, Value left,
                         Value right) {
    auto compare = test.getDefiningOp<arith::CmpFOp>();
    return compare && compare.getPredicate() == predicate &&
           compare.getLhs() == left && compare.getRhs() == right;
  };
  auto either = value.getDefiningOp<arith::OrIOp>();
  return either && isComparison(either.getLhs(), order, a, b) &&
         isComparison(either.getRhs(), arith::CmpFPredicate::UNE, a, a);
}

/// What a combiner does, if that is one of the usual things.
static std::optional<arith::AtomicRMWKind> findKind(Block &combiner) {
  using enum arith::AtomicRMWKind;
  using Found = std::optional<arith::AtomicRMWKind>;
  if (combiner.getNumArguments() != 2)
    return std::nullopt;
  Value a = combiner.getArgument(0), b = combiner.getArgument(1);
  Operation *op = combiner.back().getOperand(0).getDefiningOp();
  if (!op || op->getNumOperands() < 2 ||
      !std::ranges::is_permutation(
          llvm::to_vector(op->getOperands().take_back(2)), std::array{a, b}))
    return std::nullopt;
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    for (auto [order, kind] : {std::pair(arith::CmpFPredicate::OGT, maximumf),
                               std::pair(arith::CmpFPredicate::OLT, minimumf)})
      if (isBeyondOrNan(select.getCondition(), order, select.getTrueValue(),
                        select.getFalseValue()))
        return kind;
    return std::nullopt;
  }
  return StringSwitch<Found>(op->getName().getStringRef())
      .Case("arith.addf", addf)
      .Case("arith.addi", addi)
      .Case("arith.mulf", mulf)
      .Case("arith.muli", muli)
      .Case("arith.andi", andi)
      .Case("arith.ori", ori)
      .Case("arith.xori", xori)
      .Case("arith.maximumf", maximumf)
      .Case("arith.minimumf", minimumf)
      .Case("arith.maxnumf", maxnumf)
      .Case("arith.minnumf", minnumf)
      .Case("arith.maxsi", maxs)
      .Case("arith.minsi", mins)
      .Case("arith.maxui", maxu)
      .Case("arith.minui", minu)
      .Default(std::nullopt);
}

Converter::Converted Converter::convertCombiner(Operation *op,
                                                ValueRange arguments) {
  Block &combiner = op->getRegion(0).front();
  WalkResult walked = combiner.walk([](Operation *inner) {
    return WalkResult(
        success(llvm::none_of(inner->getOperands(), triton::isPointer)));
  });
  if (walked.wasInterrupted())
    return refuse(op->getLoc(), "a combining function that uses pointers");
  return convertBlock(combiner, arguments);
}

Converter::Converted Converter::convertReduce(Operation *op) {
  Values sources = getOperands(op);
  int64_t axis = getInteger(op, "axis");
  if (std::optional<arith::AtomicRMWKind> kind =
          findKind(op->getRegion(0).front()))
    return Values{reduceBy(b, *kind, sources.front(), axis)};

  // Triton asks for no identity. So each element gets a flag that says it is
  // real, and one without serves as the identity.
  size_t count = sources.size();
  sources.push_back(b.splat(b.boolean(true), tile::getShape(sources.front())));
  auto identities = llvm::map_to_vector(sources, [&](Value source) {
    return b.zero(getElementTypeOrSelf(source));
  });
  auto reduce = createReduce(b, sources, identities, axis);
  OpBuilder::InsertionGuard guard(b);
  ValueRange sides = enterCombiner(b, reduce);
  ValueRange earlier = sides.take_front(count),
             later = sides.slice(count + 1, count);
  Value hasEarlier = sides[count], hasLater = sides.back();
  Converted combined =
      convertCombiner(op, llvm::to_vector(llvm::concat<Value>(earlier, later)));
  if (failed(combined))
    return failure();
  for (auto [both, first, second] : llvm::zip_equal(*combined, earlier, later))
    both = b.select(hasLater, b.select(hasEarlier, both, second), first);
  combined->push_back(b.bitOr(hasEarlier, hasLater));
  tile::YieldOp::create(b, *combined);
  return Values(reduce.getResults().drop_back());
}

Converter::Converted Converter::convertScan(Operation *op) {
  Values sources = getOperands(op);
  auto scan = tile::ScanOp::create(b, ValueRange(sources).getTypes(), sources,
                                   nullptr, getInteger(op, "axis"),
                                   getInteger(op, "reverse") != 0);
  OpBuilder::InsertionGuard guard(b);
  Converted combined = convertCombiner(op, enterCombiner(b, scan));
  if (failed(combined))
    return failure();
  tile::YieldOp::create(b, *combined);
  return Values(scan.getResults());
}

} // namespace tilec::triton
