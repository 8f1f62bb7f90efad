#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/schedule/Plan.h"
#include "compiler/schedule/ProducerView.h"
#include "compiler/schedule/ScalarSlice.h"
#include "compiler/schedule/Tma.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

int64_t RingPlan::getBytes(int64_t stages) const {
  SmallVector<Type> buffers;
  for (const RingLoad &load : loads)
    if (load.load->getBlock() == loads.front().load->getBlock())
      buffers.push_back(load.buffer);
  auto type = RingType::get(buffers.front().getContext(), buffers);
  // Rings lie in order of alignment, so there are no gaps between them.
  return stages * (type.getStageBytes() + (2 * kBarrierBytes));
}

/// The users of `tile`, or of its transpose.
static SmallVector<Operation *> getUsers(Value tile) {
  SmallVector<Operation *> users;
  for (Operation *user : tile.getUsers()) {
    if (isa<tile::PermuteOp>(user))
      llvm::append_range(users, getUsers(user->getResult(0)));
    else
      users.push_back(user);
  }
  return users;
}

SmallVector<Operation *> getUsersOfDelivery(tile::LoadOp load) {
  return getUsers(getDeliveredTile(load));
}

static std::optional<CopyEngine> chooseEngine(tile::AccessOpInterface load,
                                              BufferType buffer,
                                              const Target &target) {
  if (canUseTma(load, target) && chooseBoxRows(buffer, 1))
    return CopyEngine::Tma;
  // Threads copy only what has to be in shared memory anyway.
  if (!llvm::any_of(getUsers(load.getTile()), llvm::IsaPred<tile::DotOp>))
    return std::nullopt;
  std::optional<Contiguity> contiguity = getContiguity(load);
  int64_t bytes =
      contiguity ? contiguity->width * tile::getElementBytes(buffer) : 0;
  // Small tiles are dealt out in narrower runs, so as to use all of a warp.
  int64_t dealt =
      Layout::getBlocked(buffer.getShape(), buffer.getInner(), 16, 1)
          .getVectorWidth(buffer.getInner());
  return bytes >= 4 && dealt % contiguity->width == 0 ? CopyEngine::CpAsync
                                                      : CopyEngine::Plain;
}

/// Whether a loop gathers whole vectors with `load`, straight for a dot.
static bool gathersRowsForDot(tile::LoadOp load, tile::GridOp grid) {
  std::optional<Contiguity> contiguity = getContiguity(load);
  auto loop = load->getParentOfType<LoopLikeOpInterface>();
  if (!contiguity || !loop || !grid->isAncestor(loop) ||
      !llvm::all_of(getUsers(load), llvm::IsaPred<tile::DotOp>))
    return false;
  return llvm::all_of(load.getOffsets(), [&](Value offset) {
    auto broadcast = offset.getDefiningOp<tile::BroadcastOp>();
    if (!broadcast)
      return offset.getType().isInteger();
    return llvm::all_of(llvm::zip_equal(broadcast.getAxes(),
                                        tile::getShape(broadcast.getSource())),
                        [&](const auto &axis) {
                          return std::get<0>(axis) != contiguity->axis ||
                                 std::get<1>(axis) == 1;
                        });
  });
}

/// `load` as a producer could deliver it, if it could.
static std::optional<RingLoad>
describeLoad(tile::LoadOp load, tile::GridOp grid, const ProducerView &view) {
  auto access = cast<tile::AccessOpInterface>(*load);
  size_t rank = tile::getShape(load.getTile()).size();
  if (rank == 0 || load.getMask() || load.getOther() ||
      (access.isGather() && !gathersRowsForDot(load, grid)) ||
      getUsers(load).empty() ||
      getElementTypeOrSelf(load.getType()).isInteger(1) ||
      (isWrittenIn(grid, load.getMemory()) && !view.seesWrites(access)))
    return std::nullopt;
  ScalarSlice slice(grid);
  slice.add(load);
  if (!(access.isGather() ? slice.canRunAheadWithIndices()
                          : slice.canRunAhead()))
    return std::nullopt;

  std::optional<Contiguity> contiguity = getContiguity(access);
  // It arrives as one box, which the CTAs of a cluster cannot share out.
  if (Value matrix = getDeliveredTile(load); matrix != load.getTile())
    return RingLoad{load, BufferType::getFor(matrix.getType(), 1), {}};
  RingLoad result{load,
                  BufferType::getFor(load.getType(),
                                     contiguity ? contiguity->axis : rank - 1),
                  {}};
  for (BlockArgument index : grid.getBody()->getArguments())
    if (!slice.contains(index))
      result.invariantAxes.push_back(index.getArgNumber());
  return result;
}

/// The first and last of the ops that use a ring's loads, its engine, and
/// the boundary that the loads follow.
using RingKey = std::tuple<Operation *, Operation *, int, Operation *>;
using RingGroups = llvm::MapVector<RingKey, RingPlan>;

/// A ring costs barriers and registers whatever its size. So a small load, such
/// as a bias, rides in a large one that is held for all its life anyway.
static void mergeSmallRings(RingGroups &groups) {
  auto canRide = [](const RingGroups::value_type &small,
                    const RingGroups::value_type &large) {
    auto [first, last, engine, boundary] = small.first;
    auto [start, end, largeEngine, largeBoundary] = large.first;
    if (large.second.loads.empty() || engine != largeEngine ||
        boundary != largeBoundary || first->getBlock() != start->getBlock() ||
        first->isBeforeInBlock(start) || end->isBeforeInBlock(last) ||
        8 * small.second.getBytes(1) > large.second.getBytes(1))
      return false;
    return llvm::all_of(small.second.loads, [&](const RingLoad &rider) {
      return findArithmeticToHoist(rider.load, start).has_value();
    });
  };
  for (auto &small : groups) {
    auto *large = llvm::find_if(
        groups, [&](auto &other) { return canRide(small, other); });
    if (large != groups.end())
      large->second.loads.append(std::exchange(small.second.loads, {}));
  }
  groups.remove_if([](auto &group) { return group.second.loads.empty(); });
}

/// Lets loops that follow each other share a ring, which can then be deeper.
static void shareRings(RingGroups &groups) {
  auto canShare = [](const RingPlan &ring, const RingPlan &later) {
    if (!ring.inLoop || !later.inLoop || ring.engine != later.engine ||
        ring.loads.empty() || ring.loads.size() % later.loads.size() != 0 ||
        ring.getBytes(1) != later.getBytes(1))
      return false;
    return llvm::all_of(llvm::enumerate(ring.loads), [&](const auto &entry) {
      const RingLoad &own = entry.value(),
                     &other = later.loads[entry.index() % later.loads.size()];
      return own.buffer == other.buffer &&
             own.invariantAxes == other.invariantAxes &&
             !own.load->getBlock()->findAncestorOpInBlock(*other.load) &&
             !other.load->getBlock()->findAncestorOpInBlock(*own.load);
    });
  };
  auto rings = llvm::make_second_range(groups);
  for (auto later = rings.begin(); later != rings.end(); ++later) {
    // A stage's buffers will be in the order of its loads.
    llvm::sort((*later).loads, [](const RingLoad &a, const RingLoad &b) {
      return a.load->isBeforeInBlock(b.load);
    });
    auto ring = std::find_if(rings.begin(), later, [&](const RingPlan &ring) {
      return canShare(ring, *later);
    });
    if (ring != later)
      (*ring).loads.append(std::exchange((*later).loads, {}));
  }
  groups.remove_if([](auto &group) { return group.second.loads.empty(); });
}

static bool feedsDot(const RingLoad &load) {
  return llvm::any_of(getUsersOfDelivery(load.load),
                      llvm::IsaPred<tile::DotOp>);
}

SmallVector<RingPlan> planRings(tile::GridOp grid, const Target &target,
                                int64_t storeBytes) {
  int64_t sharedBytes = target.sharedBytes;
  RingGroups groups;
  ProducerView view(grid);
  // Without dots, only a link's latency is worth a producer.
  bool hasDots = anyWithin(grid, llvm::IsaPred<tile::DotOp>);
  auto describe = [&](tile::LoadOp load) {
    return hasDots || mayReachPeer(load) ? describeLoad(load, grid, view)
                                         : std::nullopt;
  };
  // The producer cannot wait for a ring, so it loads a gather's indices itself.
  ScalarSlice indices(grid);
  grid.walk([&](tile::LoadOp load) {
    if (cast<tile::AccessOpInterface>(*load).isGather() && describe(load))
      indices.add(load);
  });
  grid.walk([&](tile::LoadOp load) {
    std::optional<RingLoad> described = describe(load);
    if (!described || indices.contains(load.getTile()))
      return;
    std::optional<CopyEngine> engine =
        chooseEngine(load, described->buffer, target);
    if (!engine)
      return;
    auto users =
        llvm::map_to_vector(getUsersOfDelivery(load), [&](Operation *user) {
          return load->getBlock()->findAncestorOpInBlock(*user);
        });
    auto [first, last] =
        std::ranges::minmax(users, [](Operation *a, Operation *b) {
          return a->isBeforeInBlock(b);
        });
    RingPlan &ring = groups[{first, last, static_cast<int>(*engine),
                             view.findBoundary(load)}];
    ring.loads.push_back(*described);
    ring.engine = *engine;
    auto loop = load->getParentOfType<LoopLikeOpInterface>();
    ring.inLoop = loop && grid->isAncestor(loop);
  });

  mergeSmallRings(groups);
  shareRings(groups);

  // Rings in loops matter most, and need two stages to overlap anything. Those
  // outside loops that feed no dot come last.
  SmallVector<RingPlan> candidates, extras;
  for (const RingPlan &ring : llvm::make_second_range(groups))
    (ring.inLoop || llvm::any_of(ring.loads, feedsDot) ? candidates : extras)
        .push_back(ring);
  std::ranges::stable_partition(candidates, &RingPlan::inLoop);
  SmallVector<RingPlan> rings;
  auto take = [&](int64_t bytes) {
    bool fits = bytes <= sharedBytes;
    sharedBytes -= fits ? bytes : 0;
    return fits;
  };
  llvm::copy_if(candidates, std::back_inserter(rings),
                [&](const RingPlan &ring) { return take(ring.getBytes(1)); });
  for (RingPlan &ring : rings)
    if (ring.inLoop && take(ring.getBytes(2) - ring.getBytes(1)))
      ring.minStages = 2;

  // A third stage, if the loops would have had one, is worth more than stores.
  auto doubled = llvm::make_filter_range(
      rings, [](const RingPlan &ring) { return ring.minStages == 2; });
  int64_t thirdBytes = 0;
  for (const RingPlan &ring : doubled)
    thirdBytes += ring.getBytes(3) - ring.getBytes(2);
  bool keepsThird = thirdBytes > 0 && thirdBytes + storeBytes <= sharedBytes;
  sharedBytes -= keepsThird ? thirdBytes : storeBytes;
  llvm::erase_if(extras,
                 [&](const RingPlan &ring) { return !take(ring.getBytes(1)); });
  if (keepsThird && sharedBytes < storeBytes)
    for (RingPlan &ring : doubled)
      ring.minStages = 3;
  rings.append(extras);
  return rings;
}

} // namespace tilec
