// A tile that stays in columns leaves a flag in its place, which says whether
// anything has been written there. If not, it is zero.

#include "compiler/expand/Passes.h"
#include "compiler/schedule/Columns.h"
#include "dialects/tile/TileBuilder.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

#define GEN_PASS_DEF_PLACESUMS
#include "compiler/expand/Passes.h.inc"

namespace {
class Placer {
public:
  Placer(RolesOp roles, const ColumnMap &map) : roles(roles), map(map) {}
  void run();

private:
  Value nameColumns(TileBuilder &b, ColumnsType type, int64_t column,
                    Value stage = {}) const;
  void emitReads(const Tenant &tenant) const;
  void emitSteps(const Tenant &tenant) const;

  RolesOp roles;
  const ColumnMap &map;
  /// One for each ring.
  SmallVector<Value> queues;
  /// Each sum's columns, as those who write it name them.
  DenseMap<const Tenant *, Value> names;
};
} // namespace

Value Placer::nameColumns(TileBuilder &b, ColumnsType type, int64_t column,
                          Value stage) const {
  // The groups' columns are interleaved if one MMA writes them all.
  int64_t spread = map.groups / RolesOp(roles).getIssuersAttr().getInt();
  return ColumnsOp::create(b, type, column * spread,
                           spread > 1 ? type.count() : map.capacity, stage,
                           stage ? type.count() * spread : 0);
}

void Placer::emitReads(const Tenant &tenant) const {
  const Sum &sum = tenant.sum;
  bool mayBeUnwritten = llvm::any_of(sum.steps, [&](OpOperand *step) {
    return sum.isEntry(step) && !isa<MmaOp>(step->getOwner()) &&
           !isWritten(sum, step);
  });
  Type type = tenant.type.getTile();
  Value columns = names.lookup(&tenant);
  for (auto [tile, place] : tenant.reads) {
    auto uses = llvm::filter_to_vector(
        llvm::make_pointer_range(tile.getUses()),
        [&](OpOperand *use) { return !sum.steps.contains(use); });
    TileBuilder b(place);
    b.setLoc(tile.getLoc());
    Value queue = tenant.ring ? queues[*tenant.ring] : Value(), read;
    if (queue)
      columns = nameColumns(b, tenant.type, map.rings[*tenant.ring].column,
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
  Value columns = names.lookup(&tenant);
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
        if (const auto *found = map.operandColumns.find(&use);
            found != map.operandColumns.end()) {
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
  TileBuilder b(roles);
  for (const SumRing &ring : map.rings)
    queues.push_back(QueueOp::create(b, ring.stages, /*ahead=*/true));

  for (const Tenant &tenant : map.tenants)
    if (!tenant.ring) {
      b.setInsertionPoint(tenant.first);
      names[&tenant] = nameColumns(b, tenant.type, tenant.column);
    }
  // One's tile may be another's entry or operand, and its stage the next one's.
  for (const Tenant &tenant : map.tenants)
    emitReads(tenant);
  for (const Tenant &tenant : map.tenants) {
    if (!tenant.ring)
      continue;
    const SumRing &ring = map.rings[*tenant.ring];
    b.setInsertionPoint(tenant.first);
    b.setLoc(tenant.first->getLoc());
    names[&tenant] = nameColumns(b, tenant.type, ring.column,
                                 AcceptOp::create(b, queues[*tenant.ring]));
    b.setInsertionPointAfter(tenant.last);
    CompleteOp::create(b, queues[*tenant.ring]);
  }
  for (const Tenant &tenant : map.tenants)
    emitSteps(tenant);
  for (const Tenant &tenant : map.tenants)
    for (Value tile : tenant.sum.tiles)
      if (isa_and_present<MmaOp, arith::MulFOp>(tile.getDefiningOp()))
        tile.getDefiningOp()->erase();
}

static WalkResult placeSums(RolesOp roles) {
  if (!findColumnKind(roles))
    return success();
  if (!roles.getColumns() || roles.getIssuers() == 0)
    return roles.emitOpError("has no plan for its columns");
  ColumnMap map(roles);
  if (!map.fits)
    return roles.emitOpError("has sums that do not fit in its columns");
  Placer(roles, map).run();
  roles.removeColumnsAttr();
  return success();
}

namespace {
struct PlaceSums : impl::PlaceSumsBase<PlaceSums> {
  void runOnOperation() override {
    if (getOperation()->walk(placeSums).wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
} // namespace tilec
