#include "compiler/targets/nvidia/Lowering.h"

#include "compiler/analysis/ItemOrder.h"
#include "compiler/targets/nvidia/Stretches.h"

#include "mlir/Dialect/UB/IR/UBOps.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::nvidia {

static int64_t countElements(Type type) {
  return getLayout(type).count(Unit::Register);
}

/// How many of a tile's elements share a word to cross a loop's edge or a
/// branch. Apart, each would take a register.
static int64_t countPerWord(Type type) {
  int64_t bits = getRegisterType(type).getIntOrFloatBitWidth();
  return (bits == 8 || bits == 16) && countElements(type) * bits % 32 == 0
             ? 32 / bits
             : 1;
}

static SmallVector<Type> getRegisterTypes(TypeRange types) {
  SmallVector<Type> registers;
  for (Type type : types)
    registers.append(countElements(type) / countPerWord(type),
                     countPerWord(type) > 1
                         ? IntegerType::get(type.getContext(), 32)
                         : getRegisterType(type));
  return registers;
}

static LLVM::GlobalOp getSharedMemory(ModuleOp device) {
  constexpr StringLiteral name = "shared_memory";
  if (auto global = device.lookupSymbol<LLVM::GlobalOp>(name))
    return global;
  auto b = OpBuilder::atBlockBegin(device.getBody());
  return LLVM::GlobalOp::create(
      b, b.getUnknownLoc(), LLVM::LLVMArrayType::get(b.getI8Type(), 0),
      /*isConstant=*/false, LLVM::Linkage::External, name, Attribute(),
      /*alignment=*/1024, /*addrSpace=*/3);
}

/// Works out who this thread is, and where its memory is.
void Lowering::enter() {
  Value thread = NVVM::ThreadIdXOp::create(*this, getI32Type());
  Value cta = NVVM::BlockIdXOp::create(*this, getI32Type());
  Value launched = NVVM::GridDimXOp::create(*this, getI32Type());
  ctas = schedule.getItemCtas();
  warps = schedule.getWarps();
  lane = urem(thread, kWarpLanes);
  warp = udiv(thread, kWarpLanes);
  // The shuffle tells ptxas that a warp's lanes all take the same role.
  if (schedule.getProducerWarps() > 0)
    warp = shuffle(warp, NVVM::ShflKind::idx, i32(0));
  // From here on, the CTAs that share a work item count as one large CTA.
  warp = add(warp, mul(urem(cta, ctas), warps / ctas));
  cta = udiv(cta, ctas);
  rank = urem(cta, schedule.getCluster());
  set(program.getClusterIndex(),
      {resize(udiv(cta, schedule.getCluster()), 64)});
  set(program.getClusterCount(),
      {resize(udiv(launched, ctas * schedule.getCluster()), 64)});
  set(program.getRank(), {resize(rank, 64)});

  auto device = getInsertionBlock()->getParentOp()->getParentOfType<ModuleOp>();
  sharedBase = LLVM::PtrToIntOp::create(
      *this, getI32Type(),
      LLVM::AddressOfOp::create(*this, getSharedMemory(device)));
  if (program.getSpill()) {
    Fragment spill = get(program.getSpill());
    spillBase = add(spill[0], mul(resize(cta, 64), spill[1]));
  }
}

LogicalResult Lowering::lowerProgram() {
  enter();
  if (schedule.getHeadStart())
    prefetchFirstTiles();
  initializeRings();
  initializeMailboxes();
  if (target.getLimits().overlapsLaunches)
    awaitPreviousLaunch();
  for (Operation &op : *program.getBody())
    lowerOp(op);
  setLoc(program.getLoc());
  if (hasBulkStores)
    ptx("cp.async.bulk.wait_group.read 0;");
  // A CTA must outlive its peers' arrivals on its barriers, and their writes.
  if (schedule.getCluster() > 1 ||
      (ctas > 1 && anyWithin(program, llvm::IsaPred<WriteOp>))) {
    ptx("barrier.cluster.arrive;");
    ptx("barrier.cluster.wait;");
  }
  LLVM::ReturnOp::create(*this, ValueRange());
  return failure(hasFailed);
}

void Lowering::lower(RolesOp op) {
  RolesAttr roles = schedule.getRoles();
  auto lowerRole = [&](Region &role) {
    for (Operation &inner : role.front())
      lowerOp(inner);
  };
  auto consume = [&] {
    if (roles.getGained() > 0)
      NVVM::SetMaxRegisterOp::create(*this, roles.getConsumerRegisters(),
                                     NVVM::SetMaxRegisterAction::increase);
    withTurns([&] { lowerRole(op.getConsumer()); });
    return Fragment();
  };
  auto produce = [&] {
    if (roles.getGivenUp() > 0)
      NVVM::SetMaxRegisterOp::create(*this, roles.getProducerRegisters(),
                                     NVVM::SetMaxRegisterAction::decrease);
    warp = sub(warp, warps);
    warps = schedule.getProducerWarps();
    if (roles.getOnlyBulk()) {
      isLeader = boolean(true);
      // A whole warp runs it, so that its scalars can be in uniform registers.
      ifThen(eq(warp, 0), [&] { lowerRole(op.getProducer()); });
    } else {
      isLeader = eq(warp, 0);
      lowerRole(op.getProducer());
      ptx("cp.async.wait_all;");
    }
    return Fragment();
  };
  ifThenElse(slt(warp, warps), consume, produce);
}

void Lowering::lowerOp(Operation &op) {
  setLoc(op.getLoc());
  auto access = dyn_cast<tile::AccessOpInterface>(op);
  if (access && access.getAliasedBefore())
    ptx("fence.proxy.alias;");
  TypeSwitch<Operation *>(&op)
      .Case<arith::ConstantOp, scf::ForOp, scf::IfOp, scf::WhileOp,
            tile::AssertOp, tile::AtomicOp, tile::BroadcastOp, tile::ConcatOp,
            tile::ConvertOp, tile::IotaOp, tile::LoadOp, tile::MaskOp,
            tile::PermuteOp, tile::PrintOp, tile::ReduceOp, tile::ReshapeOp,
            tile::ScanOp, tile::SliceOp, tile::StoreOp, tile::WaitOp, AcquireOp,
            AllocOp, AwaitOp, BulkLoadOp, BulkStoreOp, CopyOp, MmaAsyncOp,
            MmaOp, MmaStartOp, MmaWaitOp, PassTurnOp, PickOp, PublishOp, ReadOp,
            ReleaseOp, RolesOp, TakeTurnOp, WriteOp>(
          [&](auto known) { lower(known); })
      .Case([&](BarrierOp) { syncRole(); })
      .Case([&](ProxyFenceOp) { fenceAsyncProxy(); })
      .Case([](RingOp) {})
      .Case([&](ub::PoisonOp poison) {
        Type type = poison.getType();
        set(poison,
            Fragment(countElements(type),
                     LLVM::PoisonOp::create(*this, getRegisterType(type))));
      })
      .Default([&](Operation *) { lowerElementwise(op); });
  if (access && access.getAliasedAfter())
    ptx("fence.proxy.alias;");
}

Fragment Lowering::getAll(ValueRange values) {
  Fragment all;
  for (Value value : values)
    all.append(countPerWord(value.getType()) > 1 ? pack(get(value))
                                                 : get(value));
  return all;
}

void Lowering::setAll(ValueRange values, ValueRange registers) {
  for (Value value : values) {
    Type type = value.getType();
    int64_t count = countElements(type), words = count / countPerWord(type);
    Fragment own = registers.take_front(words);
    set(value, words < count ? unpack(own, getRegisterType(type), count) : own);
    registers = registers.drop_front(words);
  }
}

Fragment Lowering::lowerBlock(Block &block, ValueRange arguments) {
  Location outer = getLoc();
  setAll(block.getArguments(), arguments);
  // LLVM would move every address out of the loop, whatever the registers that
  // accumulators leave. ptxas does so only where there is room.
  llvm::SaveAndRestore outerLane(lane);
  if (isa<scf::ForOp>(block.getParentOp()) &&
      anyWithin(block.getParentOp(), llvm::IsaPred<MmaAsyncOp>))
    lane = updatePtx("", lane).front();
  lowerInStretches(*this, block);
  setLoc(outer);
  return getAll(block.getTerminator()->getOperands());
}

void Lowering::lower(scf::ForOp op) {
  auto loop = scf::ForOp::create(
      *this, getScalar(op.getLowerBound()), getScalar(op.getUpperBound()),
      getScalar(op.getStep()), getAll(op.getInitArgs()),
      [](OpBuilder &, Location, Value, ValueRange) {});
  setInsertionPointToStart(loop.getBody());
  scf::YieldOp::create(
      *this, lowerBlock(*op.getBody(), loop.getBody()->getArguments()));
  setInsertionPointAfter(loop);
  setAll(op.getResults(), loop.getResults());
}

void Lowering::lower(scf::IfOp op) {
  auto lowerSide = [&](Block *side) {
    return side ? lowerBlock(*side, {}) : Fragment();
  };
  setAll(op.getResults(), ifThenElse(
                              getScalar(op.getCondition()),
                              [&] { return lowerSide(op.thenBlock()); },
                              [&] { return lowerSide(op.elseBlock()); }));
}

void Lowering::lower(scf::WhileOp op) {
  auto loop = scf::WhileOp::create(*this, getRegisterTypes(op.getResultTypes()),
                                   getAll(op.getInits()), nullptr, nullptr);
  setInsertionPointToStart(loop.getBeforeBody());
  Fragment passed = lowerBlock(*op.getBeforeBody(), loop.getBeforeArguments());
  scf::ConditionOp::create(*this, passed.front(),
                           ArrayRef(passed).drop_front());
  setInsertionPointToStart(loop.getAfterBody());
  scf::YieldOp::create(
      *this, lowerBlock(*op.getAfterBody(), loop.getAfterArguments()));
  setInsertionPointAfter(loop);
  setAll(op.getResults(), loop.getResults());
}

Value Lowering::getOwnedAddress(Operation *op) {
  PlaceAttr place = getPlace(op);
  return add(place.getSpilled() ? spillBase : sharedBase, place.getOffset());
}

SharedTile Lowering::getBuffer(Value buffer) const {
  return {cast<BufferType>(buffer.getType()), getScalar(buffer)};
}

void Lowering::lower(AllocOp op) { set(op, {getOwnedAddress(op)}); }

void Lowering::lower(ReadOp op) {
  set(op, getBuffer(op.getBuffer())
              .read(*this, getLayout(op.getType()), op.getOrigin()));
}

void Lowering::lower(WriteOp op) {
  Value tile = op.getTile();
  getBuffer(op.getBuffer())
      .write(*this, get(tile), getLayout(tile), tile::getShape(tile),
             op.getOrigin());
}

void Lowering::lower(PickOp op) {
  SharedTile buffer = getBuffer(op.getBuffer());
  auto indices = llvm::map_to_vector(op.getIndices(),
                                     [&](Value index) { return get(index); });
  Fragment picked;
  for (int64_t i : llvm::seq(countElements(op.getType()))) {
    Fragment coordinates;
    Value inside = boolean(true);
    for (auto [index, size] :
         llvm::zip_equal(indices, buffer.type.getShape())) {
      coordinates.push_back(index[i]);
      inside = bitAnd(inside, ult(index[i], size));
    }
    Address address = SharedCursor(*this, buffer, coordinates)
                          .getAddress(Position(indices.size(), 0));
    picked.append(load(address, getRegisterType(buffer.type), 1, inside));
  }
  set(op, picked);
}

} // namespace tilec::nvidia
