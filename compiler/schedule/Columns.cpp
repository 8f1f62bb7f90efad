#include "compiler/schedule/Columns.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/schedule/Arena.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

/// More would not find room for their barriers.
constexpr size_t kMostRings = 3;

static bool isScaled(const Sum &sum) {
  return llvm::any_of(sum.steps, [](OpOperand *step) {
    return isa<arith::MulFOp>(step->getOwner());
  });
}

bool isWritten(const Sum &sum, OpOperand *entry) {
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

MmaKind findColumnKind(RolesOp roles) {
  MmaKind kind;
  roles.walk([&](MmaOp mma) {
    if (sumsInColumns(mma))
      kind = mma.getPlan().getBy();
  });
  return kind;
}

ColumnMap::ColumnMap(RolesOp roles) {
  MmaKind kind = findColumnKind(roles);
  capacity = kind.getColumns();
  groups = cast<ProgramOp>(roles->getParentOp()).getPlan().getWarps() /
           kind.getIssuingWarps();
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
  fits = allocate(roles);
}

Tenant ColumnMap::describe(Sum sum, bool readsLate) const {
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
void ColumnMap::joinRing(Tenant &tenant) {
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

bool ColumnMap::allocate(RolesOp roles) {
  ColumnPlanAttr plan = roles.getColumnsAttr();
  for (Sum &sum :
       findSums(cast<ProgramOp>(roles->getParentOp()), plan.getStaying()))
    tenants.push_back(describe(std::move(sum), plan.getLateReads()));
  llvm::sort(tenants, [](const Tenant &a, const Tenant &b) {
    return a.lease.firstTime < b.lease.firstTime;
  });

  SmallVector<std::pair<Lease, int64_t *>> wanted;
  for (Tenant &tenant : tenants) {
    if (plan.getRings() && canRunAhead(tenant))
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
      return false;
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
  return spare >= 0;
}

bool ColumnMap::canShareIssuer() const {
  ColumnsType type = tenants.front().type;
  Layout layout = getLayout(type);
  return operandColumns.empty() &&
         layout.count(layout.getRank() - 1, Unit::Warp) == groups &&
         layout.dropAxis(layout.getRank() - 1).count(Unit::Register) == 1 &&
         llvm::all_of(tenants, [&](const Tenant &tenant) {
           return tenant.type == type;
         });
}

} // namespace tilec
