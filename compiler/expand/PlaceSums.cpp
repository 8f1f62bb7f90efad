// A sum whose operands all come from the producer needs nothing of the warps
// that compute until it is read. It takes a stage of a ring, so that the issuer
// can run ahead: to the next item's product, or the next iteration's scores.
// Other sums, and left operands, share the columns that are left.
//
// A tile that stays in columns leaves a flag in its place, which says whether
// anything has been written there. If not, it is zero.

#include "compiler/analysis/Accesses.h"
#include "compiler/expand/Arena.h"
#include "compiler/expand/KeptSums.h"
#include "compiler/expand/Passes.h"
#include "dialects/tile/TileBuilder.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

#define GEN_PASS_DEF_PLACESUMS
#include "compiler/expand/Passes.h.inc"

/// More would not find room for their barriers.
constexpr size_t kMostRings = 3;

namespace {

/// What may be given up for lack of columns, in the order in which it is.
enum class Luxury : uint8_t { RunningAhead, LateReads, Staying, None };

/// A sum, with the times and places that follow from it.
struct Tenant {
  Sum sum;
  ColumnsType type;
  /// The ops of one block between which it is written.
  Operation *first = nullptr, *last = nullptr;
  /// The tiles that other ops use, and the op before which each is read.
  SmallVector<std::pair<Value, Operation *>> reads;
  Lease lease{};
  int64_t column = 0;
  std::optional<size_t> ring;
  /// As those who write it name them.
  Value columns{};
};

struct SumRing {
  int64_t width, lastTime, column = 0, stages = 1;
  Value queue{};
};

class Placer {
public:
  Placer(RolesOp roles, MmaKind kind);
  void run();

private:
  Tenant describe(Sum sum, bool readsLate) const;
  void joinRing(Tenant &tenant);
  LogicalResult allocate(Luxury most);
  bool canShareIssuer() const;
  Value nameColumns(TileBuilder &b, ColumnsType type, int64_t column,
                    Value stage = {}) const;
  void emitReads(const Tenant &tenant) const;
  void emitSteps(const Tenant &tenant) const;

  RolesOp roles;
  ProgramOp program = cast<ProgramOp>(roles->getParentOp());
  int64_t capacity, groups;
  DenseMap<Operation *, int64_t> startTimes, endTimes;
  SmallVector<Tenant, 0> tenants;
  SmallVector<SumRing> rings;
  /// For the left operands and the scales that MMAs take from registers.
  llvm::MapVector<OpOperand *, int64_t> operandColumns;
};

} // namespace

static bool isScaled(const Sum &sum) {
  return llvm::any_of(sum.steps, [](OpOperand *step) {
    return isa<arith::MulFOp>(step->getOwner());
  });
}

/// Whether `entry` must really be written. A zero that is scaled may become
/// NaN.
static bool isWritten(const Sum &sum, OpOperand *entry) {
  return !isZero(entry->get()) ||
         (!isa<MmaOp>(entry->getOwner()) && isScaled(sum));
}

static bool canRunAhead(const Tenant &tenant) {
  const Sum &sum = tenant.sum;
  return tenant.reads.size() == 1 &&
         tenant.reads.front().first.getDefiningOp() == tenant.last &&
         !isScaled(sum) && llvm::all_of(sum.steps, [&](OpOperand *step) {
           auto mma = dyn_cast<MmaOp>(step->getOwner());
           return !(sum.isEntry(step) && isWritten(sum, step)) &&
                  (!mma ||
                   (isDelivered(mma.getA()) && isDelivered(mma.getB()) &&
                    mma.getScales().empty()));
         });
}

static ColumnsType getColumnsType(Value tile) {
  return ColumnsType::get(tile.getContext(),
                          cast<RankedTensorType>(tile.getType()));
}

Placer::Placer(RolesOp roles, MmaKind kind)
    : roles(roles), capacity(kind.getColumns()),
      groups(program.getPlan().getWarps() / kind.getIssuingWarps()) {
  roles.walk([&](MmaOp mma) {
    for (OpOperand &use : mma->getOpOperands())
      if (sumsInColumns(mma) && &use != &mma.getAccMutable() &&
          isa<RankedTensorType>(use.get().getType()))
        operandColumns[&use] = 0;
  });
  int64_t time = 0;
  roles->walk([&](Operation *op, const WalkStage &stage) {
    startTimes.try_emplace(op, ++time);
    endTimes[op] = time;
  });
}

Tenant Placer::describe(Sum sum, bool readsLate) const {
  Tenant tenant{.sum = {},
                .type = getColumnsType(sum.tiles.front()),
                .reads = {},
                .ring = {}};
  // The innermost block that has all of its tiles.
  Block *home = Value(sum.tiles.front()).getParentBlock();
  for (Value tile : sum.tiles)
    while (!home->getParent()->isAncestor(tile.getParentRegion()))
      home = home->getParentOp()->getBlock();
  for (Operation &op : *home)
    if (sum.ops.contains(&op)) {
      tenant.first = tenant.first ? tenant.first : &op;
      tenant.last = &op;
    }
  tenant.lease = {tenant.first,
                  {tenant.type.count(), kColumnAlignment},
                  startTimes.at(tenant.first),
                  endTimes.at(tenant.last)};

  for (Value tile : sum.tiles) {
    Block *block = tile.getParentBlock();
    SmallPtrSet<Operation *, 4> readers;
    for (OpOperand &use : tile.getUses())
      if (!sum.steps.contains(&use))
        readers.insert(block->findAncestorOpInBlock(*use.getOwner()));
    if (readers.empty())
      continue;
    Operation *place = tile.getDefiningOp()
                           ? tile.getDefiningOp()->getNextNode()
                           : &block->front();
    while (readsLate && !readers.contains(place) && !sum.ops.contains(place))
      place = place->getNextNode();
    tenant.reads.emplace_back(tile, place);
    tenant.lease.lastTime =
        std::max(tenant.lease.lastTime, startTimes.at(place) - 1);
  }
  tenant.sum = std::move(sum);
  return tenant;
}

/// Sums that share a ring are never alive together, so one stage would do.
void Placer::joinRing(Tenant &tenant) {
  auto *ring = llvm::find_if(rings, [&](const SumRing &ring) {
    return ring.width == tenant.type.count() &&
           ring.lastTime < tenant.lease.firstTime;
  });
  if (ring == rings.end() && rings.size() == kMostRings)
    return;
  if (ring == rings.end())
    ring = &rings.emplace_back(tenant.type.count(), 0);
  ring->lastTime = tenant.lease.lastTime;
  tenant.ring = ring - rings.begin();
}

LogicalResult Placer::allocate(Luxury most) {
  tenants.clear();
  rings.clear();
  for (Sum &sum : findSums(program, most <= Luxury::Staying))
    tenants.push_back(describe(std::move(sum), most <= Luxury::LateReads));
  llvm::sort(tenants, [](const Tenant &a, const Tenant &b) {
    return a.lease.firstTime < b.lease.firstTime;
  });

  SmallVector<std::pair<Lease, int64_t *>> wanted;
  for (Tenant &tenant : tenants) {
    if (most == Luxury::RunningAhead && canRunAhead(tenant))
      joinRing(tenant);
    if (!tenant.ring)
      wanted.emplace_back(tenant.lease, &tenant.column);
  }
  for (auto &[use, column] : operandColumns) {
    Operation *mma = use->getOwner();
    wanted.emplace_back(
        Lease{mma,
              {getColumnsType(use->get()).count(), kColumnAlignment},
              startTimes[mma],
              startTimes[mma]},
        &column);
  }

  Arena arena;
  for (auto [lease, column] : wanted) {
    std::optional<int64_t> found = arena.place(lease, capacity);
    if (!found)
      return failure();
    *column = *found;
  }
  int64_t end = llvm::alignTo(arena.getSize(), kColumnAlignment),
          spare = capacity - end;
  for (const SumRing &ring : rings)
    spare -= ring.width;
  for (SumRing &ring : rings) {
    if (ring.width <= spare) {
      ring.stages = 2;
      spare -= ring.width;
    }
    ring.column = std::exchange(end, end + (ring.stages * ring.width));
  }
  return success(spare >= 0);
}

/// Groups that only split a sum's columns need no more than one MMA for all,
/// which reads the left operand once.
bool Placer::canShareIssuer() const {
  ColumnsType type = tenants.front().type;
  Layout layout = getLayout(type);
  return operandColumns.empty() &&
         layout.count(layout.getRank() - 1, Unit::Warp) == groups &&
         layout.dropAxis(layout.getRank() - 1).count(Unit::Register) == 1 &&
         llvm::all_of(tenants, [&](const Tenant &tenant) {
           return tenant.type == type;
         });
}

Value Placer::nameColumns(TileBuilder &b, ColumnsType type, int64_t column,
                          Value stage) const {
  // The groups' columns are interleaved if one MMA writes them all.
  int64_t spread = groups / RolesOp(roles).getIssuersAttr().getInt();
  return ColumnsOp::create(b, type, column * spread,
                           spread > 1 ? type.count() : capacity, stage,
                           stage ? type.count() * spread : 0);
}

void Placer::emitReads(const Tenant &tenant) const {
  const Sum &sum = tenant.sum;
  bool mayBeUnwritten = llvm::any_of(sum.steps, [&](OpOperand *step) {
    return sum.isEntry(step) && !isa<MmaOp>(step->getOwner()) &&
           !isWritten(sum, step);
  });
  Type type = tenant.type.getTile();
  Value columns = tenant.columns;
  for (auto [tile, place] : tenant.reads) {
    auto uses = llvm::filter_to_vector(
        llvm::make_pointer_range(tile.getUses()),
        [&](OpOperand *use) { return !sum.steps.contains(use); });
    TileBuilder b(place);
    b.setLoc(tile.getLoc());
    Value queue = tenant.ring ? rings[*tenant.ring].queue : Value(), read;
    if (queue)
      columns = nameColumns(b, tenant.type, rings[*tenant.ring].column,
                            CollectOp::create(b, queue));
    if (mayBeUnwritten && !tile.getDefiningOp<MmaOp>()) {
      auto branch = scf::IfOp::create(b, type, tile, /*withElseRegion=*/true);
      b.setInsertionPointToStart(branch.thenBlock());
      scf::YieldOp::create(b, ValueRange(ReadColumnsOp::create(b, columns)));
      b.setInsertionPointToStart(branch.elseBlock());
      scf::YieldOp::create(b, b.zero(type));
      b.setInsertionPoint(place);
      read = branch.getResult(0);
    } else {
      read = ReadColumnsOp::create(b, columns);
    }
    if (queue)
      SubmitOp::create(b, queue, ValueRange());
    for (OpOperand *use : uses)
      use->set(read);
  }
}

void Placer::emitSteps(const Tenant &tenant) const {
  const Sum &sum = tenant.sum;
  Value columns = tenant.columns;
  for (OpOperand *step : sum.steps) {
    if (!sum.isEntry(step))
      continue;
    TileBuilder b(step->getOwner());
    bool writes = isWritten(sum, step);
    if (writes)
      WriteColumnsOp::create(b, columns, step->get());
    step->set(b.boolean(writes));
  }
  for (Value tile : sum.tiles)
    tile.setType(IntegerType::get(tile.getContext(), 1));
  for (OpOperand *step : sum.steps) {
    Operation *op = step->getOwner();
    TileBuilder b(op);
    if (auto mma = dyn_cast<MmaOp>(op)) {
      SmallVector<Value> operands(op->getOperands());
      for (auto [use, operand] : llvm::zip_equal(op->getOpOperands(), operands))
        if (const auto *found = operandColumns.find(&use);
            found != operandColumns.end()) {
          operand = nameColumns(b, getColumnsType(operand), found->second);
          WriteColumnsOp::create(b, operand, use.get());
        }
      IssueOp::create(b, operands.front(), mma.getB(), mma.getTransposeA(),
                      mma.getTransposeB(), mma.getFirst(), mma.getDepth(),
                      columns, step->get(), mma.getOriginA(), mma.getOriginB(),
                      ArrayRef(operands).take_back(mma.getScales().size()));
    } else if (isa<arith::MulFOp>(op)) {
      ScaleColumnsOp::create(b, columns,
                             op->getOperand(1 - step->getOperandNumber()));
    } else {
      continue;
    }
    op->getResult(0).replaceAllUsesWith(b.boolean(true));
  }
}

void Placer::run() {
  // The target offers no MMA that does not fit alone.
  if (llvm::none_of(std::array{Luxury::RunningAhead, Luxury::LateReads,
                               Luxury::Staying, Luxury::None},
                    [&](Luxury most) { return succeeded(allocate(most)); }))
    llvm::report_fatal_error("an MMA does not fit in its columns");
  roles.setIssuers(canShareIssuer() ? 1 : groups);
  TileBuilder b(roles);
  for (SumRing &ring : rings)
    ring.queue = QueueOp::create(b, ring.stages, /*ahead=*/true);

  for (Tenant &tenant : tenants)
    if (!tenant.ring) {
      b.setInsertionPoint(tenant.first);
      tenant.columns = nameColumns(b, tenant.type, tenant.column);
    }
  // One's tile may be another's entry or operand, and its stage the next one's.
  for (const Tenant &tenant : tenants)
    emitReads(tenant);
  for (Tenant &tenant : tenants) {
    if (!tenant.ring)
      continue;
    const SumRing &ring = rings[*tenant.ring];
    b.setInsertionPoint(tenant.first);
    b.setLoc(tenant.first->getLoc());
    tenant.columns = nameColumns(b, tenant.type, ring.column,
                                 AcceptOp::create(b, ring.queue));
    b.setInsertionPointAfter(tenant.last);
    CompleteOp::create(b, ring.queue);
  }
  for (const Tenant &tenant : tenants)
    emitSteps(tenant);
  for (const Tenant &tenant : tenants)
    for (Value tile : tenant.sum.tiles)
      if (isa_and_present<MmaOp, arith::MulFOp>(tile.getDefiningOp()))
        tile.getDefiningOp()->erase();
}

namespace {
struct PlaceSums : impl::PlaceSumsBase<PlaceSums> {
  void runOnOperation() override {
    llvm::MapVector<RolesOp, MmaKind> kinds;
    getOperation()->walk([&](MmaOp mma) {
      if (sumsInColumns(mma))
        kinds[mma->getParentOfType<RolesOp>()] = mma.getPlan().getBy();
    });
    for (auto [roles, kind] : kinds)
      Placer(roles, kind).run();
  }
};
} // namespace
} // namespace tilec
