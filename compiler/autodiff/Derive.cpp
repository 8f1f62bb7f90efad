#include "compiler/autodiff/Derive.h"

#include "compiler/autodiff/Batch.h"
#include "compiler/autodiff/Checkpoints.h"
#include "compiler/autodiff/Cleanup.h"
#include "compiler/autodiff/Forward.h"
#include "compiler/autodiff/Normalize.h"
#include "compiler/autodiff/Overlap.h"
#include "compiler/autodiff/Owners.h"
#include "compiler/autodiff/Partials.h"
#include "compiler/autodiff/Results.h"
#include "compiler/autodiff/Reverse.h"
#include "compiler/autodiff/Serialize.h"
#include "compiler/autodiff/Shadows.h"
#include "compiler/autodiff/Shifts.h"
#include "dialects/tile/UserError.h"
#include "runtime/kernel/Extents.h"

using namespace mlir;

namespace tilec::autodiff {

using Kind = Parameter::Kind;

namespace {

/// Trades the kernel's arguments for those of the one that is derived.
class Deriver {
public:
  Deriver(func::FuncOp kernel, const Signature &original,
          const Signature &derived, Derivation derivation,
          const Specialization &variant);

  void batch();
  LogicalResult differentiate(bool isLast);

private:
  /// Appends an argument for `parameter`, if it needs one.
  void addArgument(const Parameter &parameter, Type like);
  Value buildExtent(const ExtentExpr &extent);
  FailureOr<SmallVector<TensorPair>> pairTensors(bool isLast);
  void dropOldArguments();

  func::FuncOp kernel;
  const Signature &original, &derived;
  Derivation derivation;
  const Specialization &variant;
  llvm::StringMap<Value> oldArguments, arguments;
  unsigned oldCount = kernel.getNumArguments();
  Builder b;
};

} // namespace

Deriver::Deriver(func::FuncOp kernel, const Signature &original,
                 const Signature &derived, Derivation derivation,
                 const Specialization &variant)
    : kernel(kernel), original(original), derived(derived),
      derivation(derivation), variant(variant), b(&kernel.front().front()) {
  b.setLoc(kernel.getLoc());
  // It keeps the builder's place, whatever becomes of the other ops.
  b.setInsertionPoint(b.i64(0).getDefiningOp());
  for (Value argument : kernel.getArguments())
    oldArguments[tile::getArgumentName(argument)] = argument;
  std::string prefix = findPrefix(original);
  for (const Parameter &parameter : derived.parameters) {
    Value old = oldArguments.lookup(parameter.name);
    StringRef stem = StringRef(parameter.name).substr(prefix.size());
    if (!old && parameter.isTensor() &&
        (oldArguments.contains(stem) || stem.consume_back(kBefore)))
      old = oldArguments.lookup(stem);
    if (parameter.isTensor() ? old && variant.tensors.contains(parameter.name)
                             : old || parameter.kind == Kind::Extent)
      addArgument(parameter, old ? old.getType() : b.getI64Type());
  }
  for (const auto &[name, old] : oldArguments)
    if (!isa<tile::MemoryType>(old.getType()))
      Value(old).replaceAllUsesWith(arguments.lookup(
          arguments.contains(name) ? name.str()
                                   : findUnusedName(original, "leading")));
  kernel.setName(derived.name);
  if (variant.mayOverlap)
    kernel->setAttr(tile::kMayOverlapAttr, b.getUnitAttr());
}

void Deriver::addArgument(const Parameter &parameter, Type like) {
  if (auto memory = dyn_cast<tile::MemoryType>(like)) {
    auto [unitDim, alignment, wholeRows, mappable] =
        variant.tensors.at(parameter.name);
    like = b.getType<tile::MemoryType>(parameter.shape.size(),
                                       memory.getElementType(), unitDim,
                                       alignment, wholeRows, mappable);
  }
  NamedAttrList attrs;
  attrs.set(tile::kNameAttr, b.getStringAttr(parameter.name));
  if (parameter.kind == Kind::Out && !parameter.optional)
    attrs.set(tile::kOutAttr, b.getUnitAttr());
  (void)kernel.insertArgument(kernel.getNumArguments(), like,
                              attrs.getDictionary(b.getContext()), b.getLoc());
  arguments[parameter.name] = kernel.getArguments().back();
}

void Deriver::dropOldArguments() {
  BitVector isOld(kernel.getNumArguments());
  isOld.set(0, oldCount);
  (void)kernel.eraseArguments(isOld);
}

void Deriver::batch() {
  Value size = arguments.lookup(findUnusedName(original, "batch"));
  SmallVector<BatchedTensor> tensors;
  for (const Parameter &parameter : derived.parameters) {
    Value memory = arguments.lookup(parameter.name);
    if (!parameter.isTensor() || !memory)
      continue;
    oldArguments.lookup(parameter.name).replaceAllUsesWith(memory);
    Value extent = arguments.lookup(parameter.shape.front().name);
    tensors.push_back({memory, extent});
    tile::AssertOp::create(b, b.bitOr(b.eq(extent, size), b.eq(extent, 1)),
                           "the first extent of '" + parameter.name +
                               "' must be the batch's or 1",
                           /*blames_arguments=*/true);
  }
  dropOldArguments();
  addBatchAxis(kernel, size, tensors);
}

Value Deriver::buildExtent(const ExtentExpr &extent) {
  using enum ExtentExpr::Kind;
  if (extent.kind == Literal)
    return b.i64(extent.literal);
  if (extent.kind == Name) {
    Value given = arguments.lookup(extent.name);
    if (!given)
      return b.i64(std::get<int64_t>(variant.constants.at(extent.name)));
    const Parameter &named = derived.parameters[derived.find(extent.name)];
    const auto *type = std::get_if<ElementType>(&named.elementType);
    return given.getType().isInteger(64) ||
                   (type && getInfo(*type).kind == ElementKind::Unsigned)
               ? b.resize(given, 64)
               : arith::ExtSIOp::create(b, b.getI64Type(), given);
  }
  Value lhs = buildExtent(extent.operands.front()),
        rhs = buildExtent(extent.operands.back());
  auto divide = [&]<typename Op>() {
    Value isZero = b.eq(rhs, 0);
    return b.select(isZero, b.i64(0),
                    b.apply<Op>(lhs, b.select(isZero, b.i64(1), rhs)));
  };
  switch (extent.kind) {
  case Add:
    return b.add(lhs, rhs);
  case Subtract:
    return b.sub(lhs, rhs);
  case Multiply:
    return b.mul(lhs, rhs);
  case FloorDiv:
    return divide.operator()<arith::FloorDivSIOp>();
  case CeilDiv:
    return divide.operator()<arith::CeilDivSIOp>();
  case Mod:
    return b.select(
        b.eq(rhs, 0), rhs,
        b.sub(lhs, b.mul(divide.operator()<arith::FloorDivSIOp>(), rhs)));
  case Minimum:
    return b.smin(lhs, rhs);
  default:
    return b.smax(lhs, rhs);
  }
}

FailureOr<SmallVector<TensorPair>> Deriver::pairTensors(bool isLast) {
  SmallVector<TensorPair> pairs;
  std::string prefix = findPrefix(original);
  for (const Parameter &parameter : original.parameters) {
    Value old = oldArguments.lookup(parameter.name);
    if (!parameter.isTensor() || !old)
      continue;
    Value own = arguments.lookup(parameter.name);
    Value derivative = arguments.lookup(prefix + parameter.name);
    TensorPair &pair = pairs.emplace_back(
        Tensor{old, llvm::map_to_vector(parameter.shape,
                                        [&](const ExtentExpr &extent) {
                                          return buildExtent(extent);
                                        })},
        parameter.kind == Kind::Out ? nullptr : derivative,
        parameter.isWritable() ? derivative : nullptr);
    bool isReverse = derivation == Derivation::Vjp;
    if (isReverse && parameter.kind == Kind::InOut)
      pair.before =
          arguments.lookup(prefix + parameter.name + std::string(kBefore));
    if ((pair.before || pair.after) && !pair.primal.getElement().isFloat())
      return tile::emitUserError(kernel.getLoc(),
                                 "'" + parameter.name +
                                     "' holds no floats, so it has no '" +
                                     prefix + parameter.name + "'");
    // A later differentiation must follow the results back to the inputs.
    if (own && isReverse && parameter.kind == Kind::Out) {
      if (isLast)
        readResultsBack(old, own);
      own = nullptr;
    }
    if (!own || (isReverse && parameter.isWritable())) {
      Tensor standIn =
          Twin(b, pair.primal, pair.primal.getElement(), /*isZeroed=*/!own)
              .getTensor();
      if (own)
        copy(b, own, standIn);
      own = standIn.memory;
    }
    old.replaceAllUsesWith(own);
    pair.primal.memory = own;
  }
  dropOldArguments();
  return pairs;
}

/// The reverse of such a grid would need its items' order too.
static LogicalResult refuseSignals(func::FuncOp kernel) {
  for (Operation *op : collect<tile::AccessOpInterface>(kernel)) {
    auto atomic = dyn_cast<tile::AtomicOp>(op);
    if (isa<tile::WaitOp>(op) ||
        (atomic && (atomic.getOrder() == tile::MemoryOrder::Acquire ||
                    atomic.getOrder() == tile::MemoryOrder::AcquireRelease))) {
      emitRefusal(op->getLoc(), "here a work item waits for another's results; "
                                "give the two a grid each");
      return failure();
    }
  }
  return success();
}

LogicalResult Deriver::differentiate(bool isLast) {
  bool isReverse = derivation == Derivation::Vjp;
  FailureOr<SmallVector<TensorPair>> pairs = pairTensors(isLast);
  if (failed(pairs))
    return failure();
  if (!isReverse)
    addTangents(b, *pairs);
  else if (failed(refuseSignals(kernel)) || failed(appendReverse(b, *pairs)))
    return failure();
  retireDeclarations(kernel, isLast);
  simplify(kernel);
  if (failed(refuseMissing(kernel)))
    return failure();
  if (!isReverse)
    return success();

  auto wish = variant.constants.find(std::string(kDeterministic));
  bool isDeterministic =
      wish != variant.constants.end() && wish->second == Constant(true);
  giveOwnGrids(kernel, /*takesAll=*/isDeterministic);
  shortenDeliveries(kernel);
  if (isDeterministic)
    serializeAdds(kernel);
  simplify(kernel);
  llvm::for_each(collect<tile::LoadOp>(kernel), sinkIntoBranch);
  return success();
}

LogicalResult derive(func::FuncOp kernel, const Signature &original,
                     const Signature &derived, Derivation derivation,
                     const Specialization &variant, bool isLast) {
  kernel.getContext()->loadDialect<diff::DiffDialect>();
  if (derivation == Derivation::InPlace) {
    for (unsigned index : llvm::seq(kernel.getNumArguments()))
      kernel.removeArgAttr(
          index, StringAttr::get(kernel.getContext(), tile::kOutAttr));
    return success();
  }
  if (derivation == Derivation::Vmap) {
    Deriver(kernel, original, derived, derivation, variant).batch();
    return success();
  }
  normalize(kernel);
  holdCancellingShifts(kernel);
  if (derivation == Derivation::Vjp)
    normalizeForReverse(kernel);
  if (failed(Deriver(kernel, original, derived, derivation, variant)
                 .differentiate(isLast)))
    return failure();
  if (isLast) {
    reportCheckpoints(kernel);
    kernel.walk([](tile::AtomicOp op) { op->removeAttr(kTakeAttr); });
  }
  return success();
}

} // namespace tilec::autodiff
