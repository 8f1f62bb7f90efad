// Tiles that elementwise ops, loops and branches tie together form a group with
// one layout. Dots choose first. Their choice spreads to neighbouring groups
// through broadcasts, reductions, transposes, reshapes and slices. Then the
// largest group that is left takes the layout that suits its memory accesses,
// or one that spares it a conversion, and that spreads in turn. Nothing is
// chosen twice.

#include "compiler/expand/ChooseLayouts.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Dependences.h"
#include "compiler/expand/LayoutGroup.h"
#include "compiler/target/Boxes.h"
#include "dialects/tilegpu/Slice.h"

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
  return !isa<tile::BroadcastOp, tile::ConcatOp, tile::PermuteOp, tile::PrintOp,
              tile::ReshapeOp, tile::SliceOp>(op);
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

/// The layout of a slice's source or a concatenation's result, given that of
/// the other side. There is none that leaves too few threads to hold it.
static std::optional<Layout> getWholeLayout(OpOperand &use,
                                            const Layout &part) {
  Operation *op = use.getOwner();
  int64_t threads =
      op->getParentOfType<ProgramOp>().getPlan().getThreads().count();
  Value tile = isa<tile::SliceOp>(op) ? use.get() : op->getResult(0);
  int64_t share = llvm::product_of(tile::getShape(tile)) / threads;
  std::optional<Layout> whole = Slice::get(use).getWholeLayout(part);
  if (whole && whole->count(Unit::Register) > 2 * std::max<int64_t>(share, 8))
    return std::nullopt;
  return whole;
}

static std::optional<Layout> getOperandLayout(OpOperand &use,
                                              const Layout &working) {
  if (takesOwnLayout(use))
    return working;
  ArrayRef<int64_t> shape = tile::getShape(use.get());
  return TypeSwitch<Operation *, std::optional<Layout>>(use.getOwner())
      .Case([&](MmaOp mma) {
        if (use.getOperandNumber() > 0)
          return mma.getPlan().getBy().getScaleLayout(
              working,
              use.getOperandNumber() - mma.getScales().getBeginOperandIndex(),
              shape.front());
        return mma.getPlan().getBy().getLeftLayout(
            working, shape.back(), getElementTypeOrSelf(use.get()));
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
      .Case([&](tile::SliceOp) { return getWholeLayout(use, working); })
      .Case([&](tile::ConcatOp) {
        return Slice::get(use).getPartLayout(working);
      })
      .Default([&](Operation *) { return getReplicated(use.get()); });
}

/// The layout of a shape op's result that keeps the elements of `use`, which is
/// held as `source`, in their threads.
static std::optional<Layout> carryForward(OpOperand &use,
                                          const Layout &source) {
  return TypeSwitch<Operation *, std::optional<Layout>>(use.getOwner())
      .Case([&](tile::PermuteOp permute) {
        return source.select(permute.getOrder());
      })
      .Case([&](tile::ReshapeOp reshape) -> std::optional<Layout> {
        if (!isTile(reshape))
          return std::nullopt;
        return reshapeLayout(source, tile::getShape(use.get()),
                             tile::getShape(reshape.getType()));
      })
      .Case(
          [&](tile::SliceOp) { return Slice::get(use).getPartLayout(source); })
      .Case([&](tile::ConcatOp) { return getWholeLayout(use, source); })
      .Default(std::nullopt);
}

namespace {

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
  LayoutGroup &getGroup(void *key) {
    return groups[ties.getOrInsertLeaderValue(key)];
  }

  void spread(Value tile, const Layout &layout);
  void settle(LayoutGroup &group, const Layout &layout);
  void drain();
  std::optional<Layout> findReduced(const LayoutGroup &group);
  Layout choose(const LayoutGroup &group);

  Threads threads;
  const DenseSet<Operation *> &cheap;
  llvm::EquivalenceClasses<void *> ties;
  llvm::MapVector<void *, LayoutGroup> groups;
  SmallVector<MmaOp> mmas;
  SmallVector<CopyOp> copies;
  std::deque<std::pair<Value, Layout>> proposals;
  DenseSet<Value> passed;
};

} // namespace

Chooser::Chooser(ProgramOp program, const DenseSet<Operation *> &cheap)
    : threads(program.getPlan().getThreads()), cheap(cheap) {
  SmallVector<Operation *> ops;
  SmallVector<Value> tiles;
  auto isOwn = [&](Value value) {
    return isTile(value) && !cheap.contains(value.getDefiningOp());
  };
  program.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (cheap.contains(op))
      return;
    if (auto copy = dyn_cast<CopyOp>(op))
      return copies.push_back(copy);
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
    LayoutGroup &group = getGroup(op);
    group.shape = tile::getShape(getWorkingTile(op));
    group.ops.push_back(op);
    group.keys.push_back(op);
    if (auto mma = dyn_cast<MmaOp>(op))
      mmas.push_back(mma);
  }
  program.getBody()->walk([&](Block *block) {
    for (const Neighbourhood &neighbourhood :
         findNeighbourhoods(*block, program))
      getGroup(neighbourhood.members.front().load)
          .neighbourhoods.push_back(neighbourhood);
  });
  for (Value tile : tiles) {
    LayoutGroup &group = getGroup(getKey(tile));
    group.shape = tile::getShape(tile);
    group.tiles.push_back(tile);
    group.keys.push_back(getKey(tile));
  }
}

/// Offers `layout` to the group of `tile`, or to what a cheap tile is made of.
void Chooser::spread(Value tile, const Layout &layout) {
  Operation *op = tile.getDefiningOp();
  if (!cheap.contains(op)) {
    LayoutGroup &group = getGroup(getKey(tile));
    if (!group.layout &&
        !group.isBetterApart(layout, threads, /*amongDots=*/!mmas.empty()))
      settle(group, layout);
    return;
  }
  if (!passed.insert(tile).second)
    return;
  for (OpOperand &use : op->getOpOperands())
    if (isTile(use.get()))
      if (std::optional<Layout> needed = getOperandLayout(use, layout))
        proposals.emplace_back(use.get(), *needed);
}

void Chooser::settle(LayoutGroup &group, const Layout &layout) {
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
  for (Value tile : group.tiles)
    for (OpOperand &use : tile.getUses())
      if (std::optional<Layout> result = carryForward(use, layout))
        proposals.emplace_back(use.getOwner()->getResult(0), *result);
}

void Chooser::drain() {
  for (; !proposals.empty(); proposals.pop_front())
    spread(proposals.front().first, proposals.front().second);
}

/// The layout of a settled reduction whose result reaches `group` through cheap
/// ops, as a row's sum does through `keepdims`. None spreads that way.
std::optional<Layout> Chooser::findReduced(const LayoutGroup &group) {
  constexpr size_t kMaxOpsFollowed = 64;
  SetVector<Operation *> ops(group.ops.begin(), group.ops.end());
  size_t end = ops.size() + kMaxOpsFollowed;
  for (size_t next = 0; next < std::min(ops.size(), end); ++next) {
    for (Value operand : ops[next]->getOperands()) {
      if (cheap.contains(operand.getDefiningOp()))
        ops.insert(operand.getDefiningOp());
      auto reduce = operand.getDefiningOp<tile::ReduceOp>();
      if (!reduce || !isTile(operand) || !getGroup(reduce).layout)
        continue;
      const LayoutGroup &source = getGroup(reduce);
      if (source.shape == group.shape)
        return source.layout;
      ArrayRef<int64_t> shape = tile::getShape(operand);
      if (llvm::product_of(shape) == llvm::product_of(group.shape))
        return reshapeLayout(getResultLayout(reduce, *source.layout), shape,
                             group.shape);
    }
  }
  return std::nullopt;
}

Layout Chooser::choose(const LayoutGroup &group) {
  if (group.layout)
    return *group.layout;
  std::optional<Layout> reduced = findReduced(group);
  auto wastes = [&](Operation *op) {
    auto access = dyn_cast<tile::AccessOpInterface>(op);
    return access && isWasteful(access, *reduced, threads);
  };
  return reduced && llvm::none_of(group.ops, wastes) &&
                 !group.isWorthConverting(*reduced, threads)
             ? *reduced
             : group.getPreferred(threads);
}

void Chooser::chooseAll(DenseMap<void *, Layout> &layouts) {
  for (CopyOp copy : copies)
    layouts[copy] = getCopyLayout(copy);
  for (MmaOp mma : mmas)
    settle(getGroup(mma), mma.getPlan().getLayout().getValue());
  drain();

  auto order = llvm::to_vector(
      llvm::make_pointer_range(llvm::make_second_range(groups)));
  // A layout spreads from [1, n] to [n], but not the other way.
  auto getPriority = [](const LayoutGroup *group) {
    return std::tuple(
        llvm::product_of(group->shape), llvm::count(group->shape, 1),
        llvm::any_of(group->ops, llvm::IsaPred<tile::AccessOpInterface>),
        group->shape.size());
  };
  std::ranges::stable_sort(order, std::greater(), getPriority);
  for (LayoutGroup *group : order) {
    Layout layout = choose(*group);
    settle(*group, layout);
    drain();
    for (void *key : group->keys)
      layouts[key] = layout;
    for (Operation *op : group->ops) {
      auto access = dyn_cast<tile::AccessOpInterface>(op);
      if (auto mma = dyn_cast<MmaOp>(op))
        layouts[op] = mma.getPlan().getLayout().getValue();
      else if (access && !getPlan<StorePlanAttr>(op) &&
               isWasteful(access, layout, threads))
        layouts[op] = getCoalescedBeside(access, layout, threads);
    }
  }
}

/// A producer's tiles are indices, and its warps cannot exchange them.
static bool isInProducer(Operation *op) {
  auto roles = op->getParentOfType<RolesOp>();
  return roles && op->getNumRegions() == 0 &&
         roles.getProducer().isAncestor(op->getParentRegion());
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
        isInProducer(op) ||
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
