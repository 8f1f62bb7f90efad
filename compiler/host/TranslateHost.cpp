#include "compiler/host/TranslateHost.h"

#include "compiler/host/PlanBuilder.h"
#include "dialects/tile/UserError.h"
#include "dialects/tilegpu/TileGPUOps.h"
#include "runtime/kernel/TensorView.h"

#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;

namespace tilec::host {
namespace {

using enum ElementType;

TensorMap::Kind getMapKind(Type element) {
  if (element.isBF16())
    return TensorMap::Kind::BFloat;
  return isa<FloatType>(element) && !element.isFloat(8)
             ? TensorMap::Kind::Float
             : TensorMap::Kind::Unsigned;
}

class HostTranslator {
public:
  explicit HostTranslator(RenderError renderError) : renderError(renderError) {}

  FailureOr<plan::LaunchPlan> translate(func::FuncOp kernel,
                                        const Signature &signature) {
    for (BlockArgument argument : kernel.getArguments()) {
      int parameter = signature.find(tile::getArgumentName(argument));
      if (parameter < 0)
        return kernel.emitOpError("has an argument that its signature lacks");
      parameters[argument] = parameter;
      if (!argument.use_empty() && !signature.parameters[parameter].isList)
        builder.addInput(parameter, argument);
    }
    if (failed(translate(kernel.front())))
      return failure();
    return builder.take();
  }

private:
  LogicalResult translate(Block &block) {
    for (Operation &op : block.without_terminator()) {
      if (isOpTriviallyDead(&op))
        continue;
      if (!llvm::all_of(op.getResultTypes(), PlanBuilder::getSize))
        return op.emitOpError("gives a value that host code cannot hold");
      LogicalResult result =
          TypeSwitch<Operation *, LogicalResult>(&op)
              .Case<scf::IfOp, scf::ForOp, scf::WhileOp, tile::ScratchOp>(
                  [&](auto known) { return translate(known); })
              .Case<ub::PoisonOp, tile::LengthOp, tile::ProcessorsOp,
                    tile::AddressOp, tile::AssertOp, tile::PrintOp,
                    tile::MemberOp, tile::ViewOp, tile::ZeroOp,
                    tilegpu::TensorMapOp, tilegpu::LaunchOp>([&](auto known) {
                translate(known);
                return success();
              })
              .Default([&](Operation *other) -> LogicalResult {
                if (translateScalarOp(builder, other))
                  return success();
                return other->emitOpError("cannot run in host code");
              });
      if (failed(result))
        return failure();
    }
    return success();
  }

  /// Translates `block`, and copies what it yields to `targets`.
  LogicalResult translateYielding(Block &block, ValueRange targets) {
    if (failed(translate(block)))
      return failure();
    builder.assign(targets, block.getTerminator()->getOperands());
    return success();
  }

  void define(ValueRange values) {
    for (Value value : values)
      builder.define(value);
  }

  void alias(ValueRange values, ValueRange holders) {
    for (auto [value, holder] : llvm::zip_equal(values, holders))
      builder.bind(value, builder.get(holder));
  }

  std::vector<Register> get(ValueRange values) const {
    std::vector<Register> places;
    for (Value value : values)
      places.push_back(builder.get(value));
    return places;
  }

  LogicalResult translate(scf::IfOp op) {
    define(op.getResults());
    uint32_t skip = builder.jumpUnless(builder.get(op.getCondition()));
    if (failed(translateYielding(*op.thenBlock(), op.getResults())))
      return failure();
    if (op.elseBlock()) {
      builder.land(
          std::exchange(skip, builder.jumpUnless(builder.getConstant(0))));
      if (failed(translateYielding(*op.elseBlock(), op.getResults())))
        return failure();
    }
    builder.land(skip);
    return success();
  }

  LogicalResult translate(scf::ForOp op) {
    Value counter = op.getInductionVar();
    ElementType type =
        getElementType(counter.getType(), !op.getUnsignedCmp()).value_or(I64);
    ElementType distanceType = getElementType(counter.getType()).value_or(U64);
    Register stop = builder.get(op.getUpperBound()),
             step = builder.get(op.getStep());
    define(op.getBody()->getArguments());
    builder.assign(counter, op.getLowerBound());
    builder.assign(op.getRegionIterArgs(), op.getInitArgs());
    alias(op.getResults(), op.getRegionIterArgs());

    Register at = builder.get(counter);
    uint32_t skip = builder.jumpUnless(builder.compare(kLess, type, at, stop));
    uint32_t body = builder.getPosition();
    if (failed(translateYielding(*op.getBody(), op.getRegionIterArgs())))
      return failure();
    // The counter may wrap as it passes the end, but the distance cannot.
    Register distance = builder.compute(Opcode::Subtract, type, stop, at);
    Register isLast =
        builder.compare(kLess | kEqual, distanceType, distance, step);
    builder.append(plan::Compute{Opcode::Add, type, at, {at, step}});
    builder.append(plan::JumpUnless{isLast, body});
    builder.land(skip);
    return success();
  }

  LogicalResult translate(scf::WhileOp op) {
    define(op.getBeforeArguments());
    define(op.getAfterArguments());
    alias(op.getResults(), op.getAfterArguments());
    builder.assign(op.getBeforeArguments(), op.getInits());
    uint32_t test = builder.getPosition();
    if (failed(translate(*op.getBeforeBody())))
      return failure();
    scf::ConditionOp condition = op.getConditionOp();
    builder.assign(op.getAfterArguments(), condition.getArgs());
    uint32_t leave = builder.jumpUnless(builder.get(condition.getCondition()));
    if (failed(translateYielding(*op.getAfterBody(), op.getBeforeArguments())))
      return failure();
    builder.jumpBack(test);
    builder.land(leave);
    return success();
  }

  void translate(ub::PoisonOp op) { builder.define(op); }

  void translate(tile::LengthOp op) {
    Register start = builder.get(op.getStart());
    Register stop =
        builder.compute(Opcode::Maximum, I64, start, builder.get(op.getStop()));
    Register distance = builder.compute(Opcode::Subtract, U64, stop, start);
    builder.bind(op, builder.compute(Opcode::Minimum, U64, distance,
                                     builder.getConstant(op.getCapacity())));
  }

  void translate(tile::ProcessorsOp op) {
    builder.append(plan::GetProcessors{builder.define(op)});
  }

  void translate(tile::AssertOp op) {
    builder.append(plan::Assert{builder.get(op.getCondition()),
                                renderError(op.getLoc(), op.getMessage()),
                                op.getBlamesArguments()});
  }

  void translate(tile::AddressOp op) {
    for (OpResult result : op->getResults())
      builder.bind(result,
                   builder.get(op.getMemory()) + result.getResultNumber());
  }

  void translate(tile::MemberOp op) {
    uint32_t rank = op.getExtents().size();
    Register first = builder.allocate(1 + (2 * rank));
    builder.append(plan::GetMember{first, parameters.at(op.getList()),
                                   builder.get(op.getIndex())});
    builder.bind(op.getMemory(), first);
    for (auto [dim, extent] : llvm::enumerate(op.getExtents()))
      builder.bind(extent, first + 1 + rank + dim);
  }

  void translate(tile::ViewOp op) {
    Register bytes =
        builder.compute(Opcode::Multiply, I64, builder.get(op.getOffset()),
                        builder.getConstant(tile::getElementBytes(
                            op.getType().getElementType())));
    // Lifetimes.cpp knows a view of a scratch by this step.
    Register view = builder.define(op);
    builder.append(plan::Compute{
        Opcode::Add, U64, view, {builder.get(op.getSource()), bytes}});
    for (Register stride : get(op.getStrides()))
      builder.append(plan::Copy{++view, stride, 1});
  }

  /// Dimensions that were merged may be longer than a tensor map allows.
  void checkMappable(tile::ViewOp view) {
    constexpr int64_t kMappableExtent = int64_t{1} << 30;
    for (Register extent : get(view.getExtents()))
      builder.append(plan::Assert{
          builder.compare(kLess, I64, extent,
                          builder.getConstant(kMappableExtent)),
          renderError(view.getLoc(), "this view is too large; keep each "
                                     "extent below 2^30"),
          /*blamesArguments=*/true});
  }

  void translate(tile::ZeroOp op) {
    if (auto found = parameters.find(op.getMemory()); found != parameters.end())
      return builder.append(plan::ZeroOutput{found->second});
    // The first dimension steps over all the rest, unless one is empty.
    Register address = builder.get(op.getMemory());
    Register bytes = builder.getConstant(
        tile::getElementBytes(op.getMemory().getType().getElementType()));
    for (auto [dim, extent] : llvm::enumerate(get(op.getExtents())))
      bytes = builder.compute(
          Opcode::Multiply, I64, bytes,
          dim == 0 ? builder.compute(Opcode::Multiply, I64, extent, address + 1)
                   : builder.compute(Opcode::Minimum, I64, extent,
                                     builder.getConstant(1)));
    builder.append(plan::ZeroScratch{address, bytes});
  }

  void translate(tile::PrintOp op) {
    plan::Print print;
    for (StringRef piece : op.getText().getAsValueRange<StringAttr>())
      print.text.push_back(piece.str());
    for (auto [value, isUnsigned] :
         llvm::zip_equal(op.getValues(), op.getIsUnsigned()))
      print.values.emplace_back(
          builder.get(value),
          getElementType(value.getType(), !isUnsigned).value_or(U64));
    builder.append(std::move(print));
  }

  LogicalResult translate(tile::ScratchOp op) {
    tile::MemoryType memory = op.getType();
    if (memory.getRank() > TensorView::kMaxRank)
      return tile::emitUserError(op.getLoc())
             << "a scratch tensor has rank " << memory.getRank()
             << ", and the limit is " << TensorView::kMaxRank;
    constexpr StringLiteral kReason = "<reason>";
    std::string error = renderError(op.getLoc(), kReason);
    auto [prefix, suffix] = StringRef(error).split(kReason);
    builder.append(plan::Scratch{
        .result = builder.define(op),
        .type = getElementType(memory.getElementType(), true).value_or(U64),
        .extents = get(op.getExtents()),
        .alignment = static_cast<uint32_t>(memory.getAlignment()),
        .zeroed = op.getZeroed(),
        .mappable = memory.getMappable(),
        .errorPrefix = prefix.str(),
        .errorSuffix = suffix.str()});
    return success();
  }

  void translate(tilegpu::TensorMapOp op) {
    if (auto view = op.getMemory().getDefiningOp<tile::ViewOp>())
      checkMappable(view);
    tile::MemoryType memory = op.getMemory().getType();
    Register address = builder.get(op.getMemory());
    TensorMap map{.elementBytes =
                      tile::getElementBytes(memory.getElementType()),
                  .kind = getMapKind(memory.getElementType()),
                  .rank = memory.getRank(),
                  .swizzleBytes = static_cast<uint32_t>(op.getSwizzleBytes())};
    llvm::copy(op.getBox(), map.box.begin());
    std::vector<Register> strides;
    for (int64_t dim : op.getOrder())
      strides.push_back(address + 1 + dim);
    builder.append(plan::MakeTensorMap{builder.define(op), map, address,
                                       get(op.getExtents()), strides});
  }

  void translate(tilegpu::LaunchOp op) {
    std::vector<Register> parameters;
    for (Value argument : op.getArguments()) {
      Register first = builder.get(argument);
      parameters.push_back(first);
      if (auto memory = dyn_cast<tile::MemoryType>(argument.getType()))
        for (int dim = 0; std::cmp_less(dim, memory.getRank()); ++dim)
          if (dim != memory.getUnitDim())
            parameters.push_back(first + 1 + dim);
    }
    LaunchShape shape{.threads = static_cast<uint32_t>(op.getThreads()),
                      .clusterSize = static_cast<uint32_t>(op.getClusterSize()),
                      .sharedBytes = static_cast<uint32_t>(op.getSharedBytes()),
                      .overlapsPrevious = op.getOverlapsPrevious(),
                      .isCooperative = op.getCooperative()};
    builder.append(plan::Launch{
        op.getFunction().str(), shape, op.getPersistent(),
        builder.get(op.getClusters()), parameters, op.getStealing()});
  }

  RenderError renderError;
  PlanBuilder builder;
  /// Each argument's index in the signature.
  DenseMap<Value, int> parameters;
};

} // namespace

FailureOr<plan::LaunchPlan> translateHost(func::FuncOp kernel,
                                          const Signature &signature,
                                          RenderError renderError) {
  return HostTranslator(renderError).translate(kernel, signature);
}

} // namespace tilec::host
