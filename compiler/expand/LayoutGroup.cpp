#include "compiler/expand/LayoutGroup.h"

#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Sums.h"
#include "compiler/target/Target.h"
#include "dialects/tilegpu/Slice.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

/// Keeps the choice linear in the size of the program.
constexpr size_t kMaxSlicesTried = 8, kMaxSourcesWeighed = 32;
/// In instructions: an access with its address and bounds, and a meeting of all
/// warps.
constexpr double kAccessCost = 4, kBarrierCost = 40;
/// For each lane, of a tile that every warp holds whole.
constexpr int64_t kMostRepeated = 4;
/// For a pass that a swizzle may yet spare.
constexpr double kConflictCost = 0.125;
/// Another layout must take less than this share of the plain one's
/// instructions.
constexpr double kWorthwhileShare = 0.9;

/// The vectors in which `access` is coalesced.
static Contiguity getVectors(tile::AccessOpInterface access) {
  unsigned rank = tile::getShape(access.getTile()).size();
  Contiguity vectors = getContiguity(access).value_or(Contiguity{rank - 1, 1});
  // An atomic takes one element from each lane.
  if (isa<tile::AtomicOp>(access))
    vectors.width = 1;
  return vectors;
}

static Layout getCoalesced(tile::AccessOpInterface access, Threads threads) {
  Contiguity vectors = getVectors(access);
  return Layout::getBlocked(tile::getShape(access.getTile()), vectors.axis,
                            vectors.width, threads);
}

Layout getCoalescedBeside(tile::AccessOpInterface access, const Layout &other,
                          Threads threads) {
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

bool isWasteful(tile::AccessOpInterface access, const Layout &layout,
                Threads threads) {
  std::optional<Contiguity> contiguity = getContiguity(access);
  Value tile = access.getTile();
  if (!contiguity ||
      llvm::product_of(tile::getShape(tile)) <= 2 * threads.count())
    return false;
  // An atomic takes no vectors, so each lane would have a sector to itself.
  if (isa<tile::AtomicOp>(access) &&
      layout.getVectorWidth(contiguity->axis) *
              tile::getElementBytes(tile.getType()) >=
          32)
    return getCoalesced(access, threads).getVectorWidth(contiguity->axis) == 1;
  auto getRunBytes = [&](const Layout &of) {
    int64_t run = std::max(of.getLaneSpan(contiguity->axis),
                           of.getVectorWidth(contiguity->axis));
    return run * tile::getElementBytes(tile.getType());
  };
  // Rows that start anywhere cut through sectors, and so need longer runs.
  bool isMisaligned = access.getMemory().getType().getAlignment() < 16;
  int64_t run = getRunBytes(layout);
  return run < (isMisaligned ? 32 : 16) &&
         getRunBytes(getCoalesced(access, threads)) >=
             std::min<int64_t>(32, 8 * run);
}

/// Null if the group reaches no tensor.
static tile::AccessOpInterface getHeaviestAccess(const LayoutGroup &group) {
  // One that adds up what a loop has found can afford a conversion.
  auto followsLoop = [&](Operation *atomic) {
    return llvm::any_of(group.ops, [&](Operation *op) {
      auto loop = op->getParentOfType<scf::ForOp>();
      return isa<tile::AccessOpInterface>(op) && loop &&
             !loop->isAncestor(atomic);
    });
  };
  auto weigh = [&](tile::AccessOpInterface access) {
    bool isContiguous = getContiguity(access).has_value(),
         isAtomic = isa<tile::AtomicOp>(access);
    return std::tuple(
        isContiguous, !(isAtomic && followsLoop(access)),
        isContiguous && isAtomic,
        isContiguous ? tile::getElementBytes(access.getTile().getType()) : 0,
        getVectors(access).width);
  };
  tile::AccessOpInterface heaviest;
  for (Operation *op : group.ops)
    if (auto access = dyn_cast<tile::AccessOpInterface>(op))
      heaviest =
          !heaviest || weigh(access) > weigh(heaviest) ? access : heaviest;
  return heaviest;
}

static Contiguity getPreferredVectors(const LayoutGroup &group) {
  if (tile::AccessOpInterface access = getHeaviestAccess(group))
    return getVectors(access);
  for (Operation *op : group.ops) {
    if (auto write = dyn_cast<WriteOp>(op)) {
      BufferType buffer = write.getBuffer().getType();
      return {buffer.getInner(), 16 / tile::getElementBytes(buffer)};
    }
  }
  return {static_cast<unsigned>(group.shape.size() - 1), 4};
}

/// The slices of which its tiles are the whole.
static SmallVector<Slice> getSlices(const LayoutGroup &group) {
  SmallVector<Slice> slices;
  for (Value tile : group.tiles) {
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

/// The instructions for each element of `tile`, with all of its shape that it
/// is made of.
static double weighSources(Value tile) {
  SetVector<Operation *> ops;
  auto add = [&](Value value) {
    if (value.getDefiningOp() &&
        tile::getShape(value) == tile::getShape(tile) &&
        ops.size() < kMaxSourcesWeighed)
      ops.insert(value.getDefiningOp());
  };
  add(tile);
  double weight = 0;
  for (size_t next = 0; next < ops.size();) {
    Operation *op = ops[next++];
    auto access = dyn_cast<tile::AccessOpInterface>(op);
    weight += access
                  ? kAccessCost / static_cast<double>(getVectors(access).width)
                  : op->hasTrait<OpTrait::Elementwise>();
    llvm::for_each(op->getOperands(), add);
  }
  return weight;
}

namespace {
/// Counts one thread's instructions, roughly.
class Estimator {
public:
  Estimator(const LayoutGroup &group, const Layout &layout)
      : group(group), layout(layout) {}
  double count();

private:
  double countAccess(tile::AccessOpInterface access) const;
  double countWrite(WriteOp write) const;
  /// A reduction or scan, of whose `segments` in each row the lanes trade
  /// totals.
  double countAlong(unsigned axis, int64_t segments) const;

  const LayoutGroup &group;
  const Layout &layout;
  double registers = static_cast<double>(layout.count(Unit::Register));
};
} // namespace

double Estimator::countAccess(tile::AccessOpInterface access) const {
  Contiguity vectors = getVectors(access);
  int64_t run = layout.getVectorWidth(vectors.axis),
          width = std::gcd(run, vectors.width);
  // Lanes that lie apart meet more lines of the cache, and a store fills each
  // of them in part.
  auto spread = static_cast<double>(std::clamp<int64_t>(run / width, 1, 8));
  return registers / static_cast<double>(width) *
         (kAccessCost + ((spread - 1) * (isa<tile::LoadOp>(access) ? 2 : 8)));
}

/// Without a producer, a loop's operands are written in every iteration, and
/// some the other way round than they were loaded.
double Estimator::countWrite(WriteOp write) const {
  const Target &target =
      getTarget(write->getParentOfType<ProgramOp>().getPlan());
  if (target.getLimits().hasProducers || !write.getOrigin().empty())
    return registers;
  BufferTraffic traffic =
      target.estimateTraffic(layout, write.getBuffer().getType());
  return static_cast<double>(traffic.instructions) +
         (kConflictCost * static_cast<double>(traffic.conflicts));
}

double Estimator::countAlong(unsigned axis, int64_t segments) const {
  int64_t warps = layout.count(axis, Unit::Warp);
  double totals = registers /
                  static_cast<double>(layout.count(axis, Unit::Register)) *
                  static_cast<double>(segments);
  return registers + (totals * 3 * std::log2(layout.count(axis, Unit::Lane))) +
         (warps > 1 ? kBarrierCost +
                          (totals *
                           static_cast<double>(1 + std::min<int64_t>(warps, 8)))
                    : 0);
}

double Estimator::count() {
  double total = 0;
  DenseSet<Operation *> sharing;
  Position run =
      llvm::map_to_vector<4>(llvm::seq(layout.getRank()), [&](unsigned axis) {
        return layout.getVectorWidth(axis);
      });
  for (const Neighbourhood &neighbourhood : group.neighbourhoods) {
    total += countAccess(tile::LoadOp(neighbourhood.getAligned().load)) *
             static_cast<double>(neighbourhood.countElements(run)) /
             static_cast<double>(llvm::product_of(run));
    for (const Neighbourhood::Member &member : neighbourhood.members)
      sharing.insert(member.load);
  }
  // Cheap ops are in no group, and are worked out in this layout too.
  SetVector<Operation *> ops(group.ops.begin(), group.ops.end());
  for (size_t next = 0; next < ops.size(); ++next) {
    Operation *op = ops[next];
    total += TypeSwitch<Operation *, double>(op)
                 .Case([&](tile::AccessOpInterface access) {
                   return sharing.contains(op) ? 0 : countAccess(access);
                 })
                 .Case([&](tile::ReduceOp reduce) {
                   return isDeferred(reduce)
                              ? registers
                              : op->getNumResults() *
                                    countAlong(reduce.getAxis(), 1);
                 })
                 .Case([&](tile::ScanOp scan) {
                   unsigned axis = scan.getAxis();
                   return 2 * op->getNumResults() *
                          countAlong(axis, layout.count(axis, Unit::Register) /
                                               run[axis]);
                 })
                 .Case([&](WriteOp write) { return countWrite(write); })
                 .Case([&](ButterflyOp butterfly) {
                   std::optional<Layout::Flips> flips = layout.splitMask(
                       butterfly.getAxis(), butterfly.getMaskAttr().getInt());
                   return flips ? 4 * registers * (flips->lanes > 0)
                                : (8 * registers) + kBarrierCost;
                 })
                 .Case([&](tile::BroadcastOp broadcast) {
                   int64_t held = 1;
                   for (auto [axis, size] :
                        llvm::zip_equal(broadcast.getAxes(),
                                        tile::getShape(broadcast.getSource())))
                     held *= size == 1 ? 1 : layout.count(axis, Unit::Register);
                   return held == 1 ? 0
                                    : static_cast<double>(held) *
                                          weighSources(broadcast.getSource());
                 })
                 .Default(registers);
    for (Value operand : op->getOperands())
      if (Operation *source = operand.getDefiningOp();
          source && !isa<tile::BroadcastOp>(op) &&
          tile::getShape(operand) == group.shape &&
          (isa<tile::BroadcastOp>(source) ||
           source->hasTrait<OpTrait::Elementwise>()))
        ops.insert(source);
  }
  return total;
}

/// The coalesced layouts in which a thread holds a run of neighbours along one
/// axis, or in which fewer lanes lie along a row. The plain one comes first.
static SmallVector<Layout> listBlocked(ArrayRef<int64_t> shape,
                                       Contiguity vectors, Threads threads) {
  SmallVector<Layout> layouts;
  for (int64_t innerLanes : {threads.lanes, int64_t{8}}) {
    layouts.push_back(Layout::getBlocked(shape, vectors.axis, vectors.width,
                                         threads, innerLanes));
    int64_t most = layouts.back().count(Unit::Register);
    for (unsigned axis : llvm::seq<unsigned>(shape.size())) {
      for (int64_t run = 2; run <= most && shape[axis] % run == 0; run *= 2) {
        Position rest(shape);
        rest[axis] /= run;
        Layout layout = Layout::getBlocked(rest, vectors.axis, vectors.width,
                                           threads, innerLanes);
        Digits digits(layout.getDigits(axis));
        digits.push_back(Digit::reg(run));
        if (layout.count(Unit::Register) * run <= most)
          layouts.push_back(layout.withAxis(axis, digits));
      }
    }
  }
  return layouts;
}

Layout LayoutGroup::getPreferred(Threads threads) const {
  Contiguity vectors = getPreferredVectors(*this);
  tile::AccessOpInterface access = getHeaviestAccess(*this);
  SmallVector<Layout> blocked = listBlocked(shape, vectors, threads);
  // No layout suits both sides of a transposing copy, so one side will convert.
  if (llvm::any_of(ops, [&](Operation *op) {
        auto other = dyn_cast<tile::AccessOpInterface>(op);
        return other && getVectors(other).axis != vectors.axis;
      }))
    blocked.truncate(1);
  // Each warp may hold all of a short row, and sum it without meeting the
  // others.
  if (llvm::product_of(shape) <= kMostRepeated * threads.lanes &&
      llvm::any_of(ops, llvm::IsaPred<tile::ReduceOp, tile::ScanOp>))
    blocked.push_back(Layout::getBlocked(
        shape, vectors.axis,
        llvm::divideCeilSigned(llvm::product_of(shape), threads.lanes),
        {1, threads.lanes}));
  Layout best = blocked.front();
  double least = kWorthwhileShare * Estimator(*this, best).count();
  for (const Layout &layout : llvm::drop_begin(blocked)) {
    double count = Estimator(*this, layout).count();
    if (count < least && !(access && isWasteful(access, layout, threads)))
      std::tie(best, least) = std::pair(layout, count);
  }

  int64_t registers = std::max<int64_t>(best.count(Unit::Register), 8);
  SmallVector<Slice> slices = getSlices(*this);
  auto countFree = [&](const Layout &layout) {
    return llvm::count_if(slices, [&](const Slice &slice) {
      return slice.getPartLayout(layout).has_value();
    });
  };
  for (const Slice &slice : ArrayRef(slices).take_front(kMaxSlicesTried)) {
    // With narrower vectors, more threads fit within the slice.
    for (int64_t width : {vectors.width, (vectors.width + 1) / 2}) {
      std::optional<Layout> layout = getBlockedWithin(
          slice, Position(shape), {vectors.axis, width}, threads);
      if (layout && layout->count(Unit::Register) <= registers &&
          !(access && isWasteful(access, *layout, threads)) &&
          countFree(*layout) > countFree(best))
        best = *layout;
    }
  }
  return best;
}

bool LayoutGroup::isWorthConverting(const Layout &offered,
                                    Threads threads) const {
  double count = Estimator(*this, offered).count(),
         conversion = 2 * (kBarrierCost +
                           static_cast<double>(offered.count(Unit::Register)));
  return count > conversion &&
         count > conversion + Estimator(*this, getPreferred(threads)).count();
}

bool LayoutGroup::isBetterApart(const Layout &offered, Threads threads,
                                bool amongDots) const {
  return offered.hasCopies(threads) &&
         (!amongDots || llvm::any_of(ops, llvm::IsaPred<tile::ScanOp>)) &&
         isWorthConverting(offered, threads);
}

} // namespace tilec
