// Tiles that elementwise ops, loops and branches tie together form a group with
// one layout. Dots choose first. Their choice spreads to neighbouring groups
// through broadcasts, reductions, transposes, reshapes and slices. Then the
// largest group that is left takes the layout that suits its memory accesses,
// and that spreads in turn. Nothing is chosen twice.

#include "compiler/expand/ChooseLayouts.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Dependences.h"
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

/// Keeps the choice linear in the size of the program.
constexpr size_t kMaxSlicesTried = 8;
constexpr int64_t kMaxStack = 8;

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
        return mma.getPlan().getBy().getLeftLayout(
            working, shape[1], getElementTypeOrSelf(use.get()));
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

/// The vectors in which `access` is coalesced.
static Contiguity getVectors(tile::AccessOpInterface access) {
  unsigned rank = tile::getShape(access.getTile()).size();
  return getContiguity(access).value_or(Contiguity{rank - 1, 1});
}

static Layout getCoalesced(tile::AccessOpInterface access, Threads threads) {
  Contiguity vectors = getVectors(access);
  return Layout::getBlocked(tile::getShape(access.getTile()), vectors.axis,
                            vectors.width, threads);
}

/// A coalesced layout for a tile that is converted from or to `other`. A thread
/// holds neighbours along the axes of `other`'s vectors too, so that it can
/// transpose them in its registers.
static Layout getCoalescedBeside(tile::AccessOpInterface access,
                                 const Layout &other, Threads threads) {
  Layout layout = getCoalesced(access, threads);
  for (unsigned axis : llvm::seq(layout.getRank())) {
    Digits digits(layout.getDigits(axis));
    if (digits.empty() || axis == getVectors(access).axis ||
        digits.front().unit != Unit::Register)
      continue;
    int64_t moved = std::gcd(digits.front().size, other.getVectorWidth(axis));
    digits.front().size /= moved;
    digits.push_back(Digit::reg(moved));
    layout = layout.withAxis(axis, digits);
  }
  return layout;
}

/// Whether `layout` wastes so much of each sector that a trip through shared
/// memory is cheaper.
static bool isWasteful(tile::AccessOpInterface access, const Layout &layout,
                       Threads threads) {
  std::optional<Contiguity> contiguity = getContiguity(access);
  Value tile = access.getTile();
  if (!contiguity ||
      llvm::product_of(tile::getShape(tile)) <= 2 * threads.count())
    return false;
  auto getRunBytes = [&](const Layout &of) {
    int64_t run = std::max(of.getLaneSpan(contiguity->axis),
                           of.getVectorWidth(contiguity->axis));
    return run * tile::getElementBytes(tile.getType());
  };
  // Rows that start anywhere cut through sectors, and so need longer runs.
  bool isMisaligned = access.getMemory().getType().getAlignment() < 16;
  return getRunBytes(layout) < (isMisaligned ? 32 : 16) &&
         getRunBytes(getCoalesced(access, threads)) >= 32;
}

namespace {

struct Group {
  ArrayRef<int64_t> shape;
  SmallVector<void *> keys;
  SmallVector<Operation *> ops;
  SmallVector<Value> tiles;
  std::optional<Layout> layout;

  /// Null if the group reaches no tensor.
  tile::AccessOpInterface getHeaviestAccess() const;
  Contiguity getPreferredVectors() const;
  /// The slices of which its tiles are the whole.
  SmallVector<Slice> getSlices() const;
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

  Threads threads;
  const DenseSet<Operation *> &cheap;
  llvm::EquivalenceClasses<void *> ties;
  llvm::MapVector<void *, Group> groups;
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

tile::AccessOpInterface Group::getHeaviestAccess() const {
  tile::AccessOpInterface heaviest;
  auto weigh = [](tile::AccessOpInterface access) {
    return access && getContiguity(access)
               ? tile::getElementBytes(access.getTile().getType())
               : 0;
  };
  for (Operation *op : ops)
    if (auto access = dyn_cast<tile::AccessOpInterface>(op))
      heaviest =
          !heaviest || weigh(access) > weigh(heaviest) ? access : heaviest;
  return heaviest;
}

Contiguity Group::getPreferredVectors() const {
  if (tile::AccessOpInterface access = getHeaviestAccess())
    return getVectors(access);
  for (Operation *op : ops) {
    if (auto write = dyn_cast<WriteOp>(op)) {
      BufferType buffer = write.getBuffer().getType();
      return {buffer.getInner(), 16 / tile::getElementBytes(buffer)};
    }
  }
  return {static_cast<unsigned>(shape.size() - 1), 4};
}

SmallVector<Slice> Group::getSlices() const {
  SmallVector<Slice> slices;
  for (Value tile : tiles) {
    for (OpOperand &use : tile.getUses())
      if (isa<tile::SliceOp>(use.getOwner()))
        slices.push_back(Slice::get(use));
    if (auto concat = tile.getDefiningOp<tile::ConcatOp>())
      for (OpOperand &use : concat->getOpOperands())
        slices.push_back(Slice::get(use));
  }
  return slices;
}

/// A blocked layout whose lanes and warps span no more of the axis than `slice`
/// keeps together, which leaves the cut to registers.
static std::optional<Layout> getBlockedWithin(const Slice &slice,
                                              Position shape,
                                              Contiguity vectors,
                                              Threads threads) {
  uint64_t run =
      slice.step < 0 ? 1 : std::gcd(slice.start / slice.step, slice.count);
  shape[slice.axis] = int64_t{1} << llvm::countr_zero(run);
  if (slice.axis == vectors.axis)
    vectors.width = llvm::divideCeilSigned(vectors.width, std::abs(slice.step));
  return slice.getWholeLayout(
      Layout::getBlocked(shape, vectors.axis, vectors.width, threads));
}

/// Whether `op` folds a tile's first axis, or stores one slice all along it.
static bool treatsAsStack(Operation *op) {
  if (auto reduce = dyn_cast<tile::ReduceOp>(op))
    return reduce.getAxis() == 0;
  auto store = dyn_cast<tile::StoreOp>(op);
  auto broadcast =
      store ? store.getTile().getDefiningOp<tile::BroadcastOp>() : nullptr;
  return broadcast && !llvm::is_contained(broadcast.getAxes(), 0);
}

/// For a stack of a few slices that each fill the threads, such as the copies
/// of all ranks: the layout in which a thread has its elements of every slice.
static std::optional<Layout> getStacked(const Group &group, Contiguity vectors,
                                        Threads threads) {
  Position slice(group.shape);
  int64_t height = std::exchange(slice.front(), 1);
  if (vectors.axis == 0 || height > kMaxStack ||
      llvm::product_of(slice) < threads.count() * vectors.width ||
      llvm::none_of(group.ops, treatsAsStack))
    return std::nullopt;
  return Layout::getBlocked(slice, vectors.axis, vectors.width, threads)
      .withAxis(0, {Digit::reg(height)});
}

Layout Chooser::getPreferred(const Group &group) const {
  Contiguity vectors = group.getPreferredVectors();
  if (std::optional<Layout> stacked = getStacked(group, vectors, threads))
    return *stacked;
  Layout best =
      Layout::getBlocked(group.shape, vectors.axis, vectors.width, threads);
  int64_t registers = std::max<int64_t>(best.count(Unit::Register), 8);
  tile::AccessOpInterface access = group.getHeaviestAccess();
  SmallVector<Slice> slices = group.getSlices();
  auto countFree = [&](const Layout &layout) {
    return llvm::count_if(slices, [&](const Slice &slice) {
      return slice.getPartLayout(layout).has_value();
    });
  };
  for (const Slice &slice : ArrayRef(slices).take_front(kMaxSlicesTried)) {
    // With narrower vectors, more threads fit within the slice.
    for (int64_t width : {vectors.width, (vectors.width + 1) / 2}) {
      std::optional<Layout> layout = getBlockedWithin(
          slice, Position(group.shape), {vectors.axis, width}, threads);
      if (layout && layout->count(Unit::Register) <= registers &&
          !(access && isWasteful(access, *layout, threads)) &&
          countFree(*layout) > countFree(best))
        best = *layout;
    }
  }
  return best;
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
  for (Value tile : group.tiles)
    for (OpOperand &use : tile.getUses())
      if (std::optional<Layout> result = carryForward(use, layout))
        proposals.emplace_back(use.getOwner()->getResult(0), *result);
}

void Chooser::drain() {
  for (; !proposals.empty(); proposals.pop_front())
    spread(proposals.front().first, proposals.front().second);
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
  auto getPriority = [](const Group *group) {
    return std::tuple(
        llvm::product_of(group->shape), llvm::count(group->shape, 1),
        llvm::any_of(group->ops, llvm::IsaPred<tile::AccessOpInterface>),
        group->shape.size());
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
