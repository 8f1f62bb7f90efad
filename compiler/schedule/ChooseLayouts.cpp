// Tiles that elementwise ops, loops and branches tie together form a group with
// one layout. Dots choose first. Their choice spreads to neighbouring groups
// through broadcasts, reductions, transposes and reshapes. Then the largest
// group that is left takes the layout that suits its memory accesses, and that
// spreads in turn. Nothing is chosen twice.

#include "compiler/schedule/ChooseLayouts.h"

#include "compiler/transforms/Analysis.h"

#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/TypeSwitch.h"

#include <deque>

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

static bool isTile(Value value) {
  return isa<RankedTensorType>(value.getType());
}

static bool isControl(Operation *op) {
  return isa<scf::ForOp, scf::IfOp, scf::WhileOp, scf::YieldOp,
             scf::ConditionOp>(op);
}

/// The value of a loop or branch that one of its operands flows into.
static Value getCarrier(OpOperand &use) {
  Operation *op = use.getOwner(), *parent = op->getParentOp();
  unsigned index = use.getOperandNumber();
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return loop.getTiedLoopResult(&use);
  if (isa<scf::ConditionOp>(op))
    return parent->getResult(index - 1);
  if (auto loop = dyn_cast<scf::WhileOp>(isa<scf::YieldOp>(op) ? parent : op))
    return loop.getBeforeArguments()[index];
  return parent->getResult(index);
}

/// The key under which the layout of a loop's or branch's value is kept.
static void *getCarrierKey(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    Operation *owner = argument.getOwner()->getParentOp();
    if (auto loop = dyn_cast<scf::ForOp>(owner))
      value = loop.getResult(argument.getArgNumber() - 1);
    else if (argument.getOwner() == cast<scf::WhileOp>(owner).getAfterBody())
      value = owner->getResult(argument.getArgNumber());
  }
  return value.getAsOpaquePointer();
}

static Operation *getMaker(Value tile) {
  Operation *op = tile.getDefiningOp();
  return op && !isControl(op) ? op : nullptr;
}

/// The tile whose layout `op` works in, or null if it handles none.
static Value getWorkingTile(Operation *op) {
  if (!isa<tile::ReduceOp>(op) && op->getNumResults() > 0 &&
      isTile(op->getResult(0)))
    return op->getResult(0);
  auto operand = llvm::find_if(op->getOperands(), isTile);
  return operand == op->operand_end() ? Value() : *operand;
}

static Layout getResultLayout(Operation *op, const Layout &working) {
  auto reduce = dyn_cast<tile::ReduceOp>(op);
  return reduce ? working.dropAxis(reduce.getAxis()) : working;
}

/// The layout in which every thread holds all of a tile.
static Layout getReplicated(Value tile) {
  return Layout(llvm::map_to_vector(tile::getShape(tile), [](int64_t size) {
    return Digits{Digit::reg(size)};
  }));
}

/// Whether `op` needs `use` in the very layout that it works in.
static bool takesOwnLayout(OpOperand &use) {
  Operation *op = use.getOwner();
  if (auto mma = dyn_cast<MmaOp>(op))
    return &use == &mma.getAccMutable();
  return !isa<tile::BroadcastOp, tile::PermuteOp, tile::PrintOp,
              tile::ReshapeOp>(op);
}

/// Axes of size 1 come and go freely. The others can be regrouped only if
/// there is no surplus.
static std::optional<Layout> reshapeLayout(const Layout &layout,
                                           ArrayRef<int64_t> from,
                                           ArrayRef<int64_t> to) {
  SmallVector<Digits> axes(to.size());
  size_t next = 0;
  for (auto [size, digits] : llvm::zip_equal(from, layout.getAxes())) {
    if (size == 1 && digits.empty())
      continue;
    while (next < to.size() && to[next] == 1)
      ++next;
    if (next == to.size() || to[next] != size)
      return layout.reshape(to);
    axes[next++] = digits;
  }
  return Layout(axes);
}

static std::optional<Layout> getOperandLayout(OpOperand &use,
                                              const Layout &working) {
  if (takesOwnLayout(use))
    return working;
  ArrayRef<int64_t> shape = tile::getShape(use.get());
  return TypeSwitch<Operation *, std::optional<Layout>>(use.getOwner())
      .Case([&](MmaOp) {
        return working.getLeftOperand(
            shape[1], tile::getElementBytes(use.get().getType()));
      })
      .Case([&](tile::BroadcastOp broadcast) {
        Layout layout = working.select(broadcast.getAxes());
        for (auto [axis, size] : llvm::enumerate(shape))
          layout = size == 1 ? layout.withAxis(axis, {}) : layout;
        return layout;
      })
      .Case([&](tile::PermuteOp permute) {
        return working.select(invertPermutationVector(permute.getOrder()));
      })
      .Case([&](tile::ReshapeOp reshape) -> std::optional<Layout> {
        if (!isTile(reshape))
          return getReplicated(use.get());
        return reshapeLayout(working, tile::getShape(reshape.getType()), shape);
      })
      .Default([&](Operation *) { return getReplicated(use.get()); });
}

/// The layout in which `access` is coalesced.
static Layout getCoalesced(tile::AccessOpInterface access, int64_t warps) {
  ArrayRef<int64_t> shape = tile::getShape(access.getTile());
  if (std::optional<Contiguity> contiguity = getContiguity(access))
    return Layout::getBlocked(shape, contiguity->axis, contiguity->width,
                              warps);
  return Layout::getBlocked(shape, shape.size() - 1, 1, warps);
}

/// Whether `layout` wastes so much of each sector that a trip through shared
/// memory is cheaper.
static bool isWasteful(tile::AccessOpInterface access, const Layout &layout,
                       int64_t warps) {
  std::optional<Contiguity> contiguity = getContiguity(access);
  Value tile = access.getTile();
  if (!contiguity ||
      llvm::product_of(tile::getShape(tile)) <= 2 * warps * kWarpLanes)
    return false;
  auto getRunBytes = [&](const Layout &of) {
    int64_t run = std::max(of.getLaneSpan(contiguity->axis),
                           of.getVectorWidth(contiguity->axis));
    return run * tile::getElementBytes(tile.getType());
  };
  return getRunBytes(layout) < 16 &&
         getRunBytes(getCoalesced(access, warps)) >= 32;
}

namespace {

struct Group {
  ArrayRef<int64_t> shape;
  SmallVector<void *> keys;
  SmallVector<Operation *> ops;
  SmallVector<Value> tiles;
  std::optional<Layout> layout;
};

class Chooser {
public:
  Chooser(ProgramOp program, const DenseSet<Operation *> &cheap);
  void chooseAll(DenseMap<void *, Layout> &layouts);

private:
  static void *getKey(Value tile) {
    Operation *op = getMaker(tile);
    // A reduction's results are not in the group that it works in.
    if (isa_and_present<tile::ReduceOp>(op))
      return op->getResult(0).getAsOpaquePointer();
    return op ? op : getCarrierKey(tile);
  }
  Group &getGroup(void *key) {
    return groups[ties.getOrInsertLeaderValue(key)];
  }
  Layout getPreferred(const Group &group) const;
  void spread(Value tile, const Layout &layout);
  void settle(Group &group, const Layout &layout);
  void drain();

  int64_t warps;
  const DenseSet<Operation *> &cheap;
  llvm::EquivalenceClasses<void *> ties;
  llvm::MapVector<void *, Group> groups;
  SmallVector<MmaOp> mmas;
  std::deque<std::pair<Value, Layout>> proposals;
  DenseSet<Value> passed;
};

} // namespace

Chooser::Chooser(ProgramOp program, const DenseSet<Operation *> &cheap)
    : warps(program.getSchedule().getWarps()), cheap(cheap) {
  SmallVector<Operation *> ops;
  SmallVector<Value> tiles;
  auto isOwn = [&](Value value) {
    return isTile(value) && !cheap.contains(value.getDefiningOp());
  };
  program.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (cheap.contains(op))
      return;
    llvm::copy_if(op->getResults(), std::back_inserter(tiles), isTile);
    for (Region &region : op->getRegions())
      if (!region.empty())
        llvm::copy_if(region.getArguments(), std::back_inserter(tiles), isTile);
    if (!isControl(op) && getWorkingTile(op))
      ops.push_back(op);
    for (OpOperand &use : op->getOpOperands()) {
      if (isOwn(use.get()) && isControl(op))
        ties.unionSets(getKey(use.get()), getCarrierKey(getCarrier(use)));
      else if (isOwn(use.get()) && takesOwnLayout(use))
        ties.unionSets(getKey(use.get()), op);
    }
  });
  for (Operation *op : ops) {
    Group &group = getGroup(op);
    group.shape = tile::getShape(getWorkingTile(op));
    group.ops.push_back(op);
    group.keys.push_back(op);
    if (auto mma = dyn_cast<MmaOp>(op))
      mmas.push_back(mma);
  }
  for (Value tile : tiles) {
    Group &group = getGroup(getKey(tile));
    group.shape = tile::getShape(tile);
    group.tiles.push_back(tile);
    group.keys.push_back(getKey(tile));
  }
}

Layout Chooser::getPreferred(const Group &group) const {
  tile::AccessOpInterface heaviest;
  auto weigh = [](tile::AccessOpInterface access) {
    return access && getContiguity(access)
               ? tile::getElementBytes(access.getTile().getType())
               : 0;
  };
  for (Operation *op : group.ops)
    if (auto access = dyn_cast<tile::AccessOpInterface>(op))
      heaviest =
          !heaviest || weigh(access) > weigh(heaviest) ? access : heaviest;
  if (heaviest)
    return getCoalesced(heaviest, warps);
  for (Operation *op : group.ops) {
    if (auto write = dyn_cast<WriteOp>(op)) {
      BufferType buffer = write.getBuffer().getType();
      return Layout::getBlocked(group.shape, buffer.getInner(),
                                16 / tile::getElementBytes(buffer), warps);
    }
  }
  return Layout::getBlocked(group.shape, group.shape.size() - 1, 4, warps);
}

/// Offers `layout` to the group of `tile`, or to what a cheap tile is made of.
void Chooser::spread(Value tile, const Layout &layout) {
  Operation *op = tile.getDefiningOp();
  if (!cheap.contains(op))
    return settle(getGroup(getKey(tile)), layout);
  if (!passed.insert(tile).second)
    return;
  for (OpOperand &use : op->getOpOperands())
    if (isTile(use.get()))
      if (std::optional<Layout> needed = getOperandLayout(use, layout))
        proposals.emplace_back(use.get(), *needed);
}

void Chooser::settle(Group &group, const Layout &layout) {
  if (group.layout)
    return;
  group.layout = layout;
  for (Operation *op : group.ops) {
    for (OpOperand &use : op->getOpOperands())
      if (isTile(use.get()) && !isa<tile::PrintOp>(op))
        if (std::optional<Layout> needed = getOperandLayout(use, layout))
          proposals.emplace_back(use.get(), *needed);
    if (isa<tile::ReduceOp>(op) && isTile(op->getResult(0)))
      proposals.emplace_back(op->getResult(0), getResultLayout(op, layout));
  }
  for (Value tile : group.tiles) {
    for (Operation *user : tile.getUsers()) {
      if (auto permute = dyn_cast<tile::PermuteOp>(user))
        proposals.emplace_back(permute, layout.select(permute.getOrder()));
      auto reshape = dyn_cast<tile::ReshapeOp>(user);
      if (reshape && isTile(reshape))
        if (auto regrouped = reshapeLayout(layout, group.shape,
                                           tile::getShape(reshape.getType())))
          proposals.emplace_back(reshape, *regrouped);
    }
  }
}

void Chooser::drain() {
  for (; !proposals.empty(); proposals.pop_front())
    spread(proposals.front().first, proposals.front().second);
}

void Chooser::chooseAll(DenseMap<void *, Layout> &layouts) {
  for (MmaOp mma : mmas)
    settle(getGroup(mma), mma.getPlan().getLayout().getValue());
  drain();

  auto order = llvm::to_vector(
      llvm::make_pointer_range(llvm::make_second_range(groups)));
  auto getPriority = [](const Group *group) {
    return std::tuple(
        llvm::product_of(group->shape), group->shape.size(),
        llvm::any_of(group->ops, llvm::IsaPred<tile::AccessOpInterface>));
  };
  std::ranges::stable_sort(order, std::greater(), getPriority);
  for (Group *group : order) {
    Layout layout = group->layout ? *group->layout : getPreferred(*group);
    settle(*group, layout);
    drain();
    for (void *key : group->keys)
      layouts[key] = layout;
    for (Operation *op : group->ops) {
      auto access = dyn_cast<tile::AccessOpInterface>(op);
      if (auto mma = dyn_cast<MmaOp>(op))
        layouts[op] = mma.getPlan().getLayout().getValue();
      else if (access && !op->hasAttr(kStoreSlotsAttr) &&
               isWasteful(access, layout, warps))
        layouts[op] = getCoalesced(access, warps);
    }
  }
}

LayoutChoice::LayoutChoice(ProgramOp program) {
  program.walk([&](Operation *op) {
    if (op->getNumResults() != 1 || !isTile(op->getResult(0)))
      return;
    bool fromCheap = llvm::all_of(op->getOperands(), [&](Value operand) {
      return !isTile(operand) || cheap.contains(operand.getDefiningOp());
    });
    if (isa<arith::ConstantOp, ub::PoisonOp, tile::BroadcastOp, tile::IotaOp,
            ReadOp>(op) ||
        (fromCheap && (op->hasTrait<OpTrait::Elementwise>() ||
                       isa<tile::MaskOp, tile::PermuteOp, PickOp>(op))))
      cheap.insert(op);
  });
  Chooser(program, cheap).chooseAll(layouts);
}

Layout LayoutChoice::getProduced(Value tile) const {
  Operation *op = getMaker(tile);
  return op ? getResultLayout(op, layouts.at(op))
            : layouts.at(getCarrierKey(tile));
}

std::optional<Layout> LayoutChoice::getRequired(OpOperand &use) const {
  if (isControl(use.getOwner()))
    return layouts.at(getCarrierKey(getCarrier(use)));
  return getOperandLayout(use, layouts.at(use.getOwner()));
}

} // namespace tilec
