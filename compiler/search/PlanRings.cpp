#include "compiler/analysis/Accesses.h"
#include "compiler/analysis/Dependences.h"
#include "compiler/analysis/ItemOrder.h"
#include "compiler/analysis/Neighbours.h"
#include "compiler/analysis/ScalarSlice.h"
#include "compiler/analysis/Trends.h"
#include "compiler/analysis/Views.h"
#include "compiler/analysis/Wording.h"
#include "compiler/schedule/LoopGraph.h"
#include "compiler/schedule/RunAhead.h"
#include "compiler/search/Plan.h"
#include "compiler/target/Boxes.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec {

int64_t RingCandidate::getBytes(int64_t stages) const {
  auto all = llvm::map_to_vector(loads, std::mem_fn(&RingLoad::load));
  ArrayRef<tile::LoadOp> rest = all;
  auto buffers = llvm::to_vector_of<Type>(
      llvm::map_range(takeTrip(rest), getDeliveryBuffer));
  auto type = RingType::get(buffers.front().getContext(), buffers);
  return RingSize(type, stages, stages).getBytes();
}

static SmallVector<Operation *> getUsersOfDelivery(tile::LoadOp load) {
  return getUsersPastViews(getDeliveredTile(load));
}

/// Null if the load is best left to the warps that compute.
static CopyKind chooseKind(tile::LoadOp load, tile::GridOp grid,
                           const Target &target, const ProducerView &view) {
  SmallVector<CopyKind, 3> ways = target.listCopies(load).ways;
  // A bulk copy would read past the span, where another item may be writing.
  if (view.isUpdatedInPlace(load) && isWrittenIn(grid, load.getMemory()) &&
      !load.getLengths().empty()) {
    llvm::erase_if(ways, std::mem_fn(&CopyKind::isBulk));
    if (ways.front().isAsynchronous())
      return ways.front();
  }
  // Threads copy only what has to be in shared memory anyway.
  return ways.front().isBulk() || llvm::any_of(getUsersPastViews(load),
                                               llvm::IsaPred<tile::DotOp>)
             ? ways.front()
             : nullptr;
}

/// `load` as a producer could deliver it, if it could.
static std::optional<RingLoad>
describeLoad(tile::LoadOp load, tile::GridOp grid, const ProducerView &view) {
  if (getUsersPastViews(load).empty() ||
      !refuseRunAhead(load, grid, view).empty())
    return std::nullopt;
  RingLoad result{load, getDeliveryBuffer(load), {}};
  // It arrives as one box, which the CTAs of a cluster cannot share out.
  if (arrivesAsOneBox(load))
    return result;
  ScalarSlice slice(grid);
  slice.add(load);
  for (BlockArgument index : getItemGrid(grid).getBody()->getArguments())
    if (!slice.contains(index))
      result.invariantAxes.push_back(index.getArgNumber());
  return result;
}

/// The first and last of the ops that use a ring's loads, its kind of copy, and
/// the boundary that the loads follow.
using RingKey = std::tuple<Operation *, Operation *, Attribute, Operation *>;
using RingGroups = llvm::MapVector<RingKey, RingCandidate>;

/// A ring costs barriers and registers whatever its size. So a small load, such
/// as a bias, rides in a large one that is held for all its life anyway.
static void mergeSmallRings(RingGroups &groups) {
  auto canRide = [](const RingGroups::value_type &small,
                    const RingGroups::value_type &large) {
    auto [first, last, kind, boundary] = small.first;
    auto [start, end, largeKind, largeBoundary] = large.first;
    if (large.second.loads.empty() || kind != largeKind ||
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

/// An unrolled loop has a run of like rings, each used up before the next is
/// loaded. If they are many, they become one that turns.
static void rollUpRuns(RingGroups &groups) {
  constexpr int64_t kShortestRun = 8;
  auto follows = [](const RingGroups::value_type &earlier,
                    const RingGroups::value_type &later) {
    Operation *last = std::get<1>(earlier.first);
    return earlier.second.kind == later.second.kind &&
           std::get<3>(earlier.first) == std::get<3>(later.first) &&
           llvm::equal(earlier.second.loads, later.second.loads,
                       [&](const RingLoad &own, const RingLoad &other) {
                         return own.buffer == other.buffer &&
                                own.invariantAxes == other.invariantAxes &&
                                other.load->getBlock() == last->getBlock() &&
                                last->isBeforeInBlock(other.load);
                       });
  };
  for (auto *first = groups.begin(); first != groups.end();) {
    auto *end = std::adjacent_find(first, groups.end(), std::not_fn(follows));
    end += end != groups.end();
    if (end - first >= kShortestRun && !first->second.inLoop) {
      first->second.inLoop = true;
      for (auto &later : llvm::make_range(first + 1, end))
        first->second.loads.append(std::exchange(later.second.loads, {}));
    }
    first = end;
  }
  groups.remove_if([](auto &group) { return group.second.loads.empty(); });
}

/// Lets loops that follow each other share a ring, which can then be deeper.
static void shareRings(RingGroups &groups) {
  auto canShare = [](const RingCandidate &ring, const RingCandidate &later) {
    if (!ring.inLoop || !later.inLoop || ring.kind != later.kind ||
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
    auto ring =
        std::find_if(rings.begin(), later, [&](const RingCandidate &ring) {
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

SmallVector<RingCandidate> planRings(tile::GridOp grid, const Target &target,
                                     int64_t storeBytes) {
  int64_t sharedBytes = target.getLimits().sharedBytes;
  // No other instruction could read these if they spilled.
  grid.walk([&](tile::ScaledOp scaled) {
    sharedBytes -= findLoad(scaled) ? 0 : getBytes(scaled.getCodes());
  });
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
    CopyKind kind = chooseKind(load, grid, target, view);
    if (!kind)
      return;
    auto users =
        llvm::map_to_vector(getUsersOfDelivery(load), [&](Operation *user) {
          return load->getBlock()->findAncestorOpInBlock(*user);
        });
    auto [first, last] =
        std::ranges::minmax(users, [](Operation *a, Operation *b) {
          return a->isBeforeInBlock(b);
        });
    RingCandidate &ring = groups[{first, last, kind, view.findBoundary(load)}];
    ring.loads.push_back(*described);
    ring.kind = kind;
    auto loop = load->getParentOfType<LoopLikeOpInterface>();
    ring.inLoop = loop && grid->isAncestor(loop);
  });

  mergeSmallRings(groups);
  shareRings(groups);
  rollUpRuns(groups);

  // Rings in loops matter most, and need two stages to overlap anything. Those
  // outside loops that feed no dot come last.
  SmallVector<RingCandidate> candidates, extras;
  for (const RingCandidate &ring : llvm::make_second_range(groups))
    (ring.inLoop || llvm::any_of(ring.loads, feedsDot) ? candidates : extras)
        .push_back(ring);
  std::ranges::stable_partition(candidates, &RingCandidate::inLoop);
  SmallVector<RingCandidate> rings;
  auto take = [&](int64_t bytes) {
    bool fits = bytes <= sharedBytes;
    sharedBytes -= fits ? bytes : 0;
    return fits;
  };
  llvm::copy_if(
      candidates, std::back_inserter(rings),
      [&](const RingCandidate &ring) { return take(ring.getBytes(1)); });
  for (RingCandidate &ring : rings)
    if (ring.inLoop && take(ring.getBytes(2) - ring.getBytes(1)))
      ring.minStages = 2;

  // A third stage, if the loops would have had one, is worth more than stores.
  auto doubled = llvm::make_filter_range(
      rings, [](const RingCandidate &ring) { return ring.minStages == 2; });
  int64_t thirdBytes = 0;
  for (const RingCandidate &ring : doubled)
    thirdBytes += ring.getBytes(3) - ring.getBytes(2);
  bool keepsThird = thirdBytes > 0 && thirdBytes + storeBytes <= sharedBytes;
  sharedBytes -= keepsThird ? thirdBytes : storeBytes;
  llvm::erase_if(extras, [&](const RingCandidate &ring) {
    return !take(ring.getBytes(1));
  });
  if (keepsThird && sharedBytes < storeBytes)
    for (RingCandidate &ring : doubled)
      ring.minStages = 3;
  rings.append(extras);
  return rings;
}

/// The most bytes of computed operands that `block` holds at once.
static int64_t countOperandBytes(Block &block, const Schedule &schedule) {
  llvm::MapVector<Value, Operation *> lastReaders;
  for (tile::DotOp dot : block.getOps<tile::DotOp>())
    for (Value operand : listWrittenOperands(dot, schedule))
      lastReaders[findView(operand).whole] = dot;
  int64_t most = 0;
  for (Operation *dot : llvm::make_second_range(lastReaders)) {
    int64_t bytes = 0;
    for (auto [tile, reader] : lastReaders) {
      Operation *source = tile.getDefiningOp();
      if (!reader->isBeforeInBlock(dot) &&
          (!source || source->getBlock() != &block ||
           source->isBeforeInBlock(dot)))
        bytes += getBytes(tile);
    }
    most = std::max(most, bytes);
  }
  return most;
}

void makeRoomForOperands(MutableArrayRef<RingCandidate> rings,
                         tile::GridOp grid, Schedule &schedule,
                         int64_t spareBytes) {
  for (Block *block : listPipelinedBlocks(grid)) {
    int64_t needed = countOperandBytes(*block, schedule);
    // The ring that is released first has the longest to refill its one stage.
    SetVector<size_t> lastToFirst;
    for (Operation &op : llvm::reverse(*block))
      for (Value operand : op.getOperands())
        if (tile::LoadOp load = findLoad(operand);
            load && isa<tile::DotOp>(op) && schedule.getRing(load))
          lastToFirst.insert(schedule.getPlan<LoadPlanAttr>(load).getRing());
    SmallVector<size_t> givers;
    int64_t room = spareBytes;
    for (size_t number : llvm::reverse(lastToFirst)) {
      if (room < needed && rings[number].minStages == 2) {
        room += rings[number].getBytes(2) - rings[number].getBytes(1);
        givers.push_back(number);
      }
    }
    if (room < needed)
      continue;
    spareBytes = room;
    for (size_t number : givers) {
      RingCandidate &ring = rings[number];
      ring.minStages = 1;
      schedule.rings[number] =
          RingPlanAttr::get(grid.getContext(), ring.kind, ring.minStages,
                            schedule.rings[number].getMaxStages());
    }
  }
}

bool refuseIfNarrow(tile::AccessOpInterface access, Schedule &schedule) {
  std::string cause =
      tile::getShape(access.getTile()).empty() ? "" : explainNarrowness(access);
  if (!cause.empty())
    schedule.refuse(access,
                    "this " + access->getName().stripDialect() +
                        " moves less than 16 bytes at a time: " + cause);
  return !cause.empty();
}

/// Whether a dot multiplies `tile`, or what arithmetic makes of it.
static bool reachesDot(Value tile) {
  SetVector<Value> reached;
  reached.insert(tile);
  for (size_t next = 0; next < reached.size(); ++next)
    for (OpOperand &use : reached[next].getUses()) {
      Operation *user = use.getOwner();
      if (isa<tile::DotOp>(user) && use.getOperandNumber() < 2)
        return true;
      if (user->hasTrait<OpTrait::Elementwise>() ||
          isa<tile::MaskOp, tile::PermuteOp>(user))
        reached.insert_range(user->getResults());
    }
  return false;
}

void refuseLoads(tile::GridOp grid, Schedule &schedule) {
  ProducerView view(grid);
  // These read the aligned vectors of their neighbours.
  DenseSet<Operation *> sharing;
  grid.walk([&](Block *block) {
    for (const Neighbourhood &neighbourhood : findNeighbourhoods(*block, grid))
      if (explainNarrowness(tile::LoadOp(neighbourhood.getAligned().load))
              .empty())
        for (const Neighbourhood::Member &member : neighbourhood.members)
          sharing.insert(member.load);
  });
  grid.walk([&](tile::LoadOp load) {
    bool feedsDot =
        llvm::any_of(getUsersOfDelivery(load), llvm::IsaPred<tile::DotOp>);
    if ((sharing.contains(load) && !feedsDot) ||
        refuseIfNarrow(load, schedule) ||
        (!feedsDot && (schedule.getRing(load) || !reachesDot(load))))
      return;
    Offers<CopyKind> offers = schedule.getTarget().listCopies(load);
    if (schedule.getRing(load)) {
      if (!offers.refused.empty())
        refuse(load, offers.refused, offers.cause, schedule);
      return;
    }
    std::string cause = refuseRunAhead(load, grid, view);
    // Without a producer, only a loop's loads have anything to run ahead of.
    if (cause.empty() &&
        (!feedsDot || (!schedule.getTarget().getLimits().hasProducers &&
                       (canFillOwnRing(load, grid) ||
                        isa<tile::GridOp>(load->getParentOp())))))
      return;
    if (cause.empty() && !schedule.getTarget().getLimits().hasProducers)
      cause = "it is not at a place that a 'for' loop's counter alone decides; "
              "load it in the loop's own body, by spans";
    if (cause.empty())
      cause = "it does not fit in shared memory beside the other loads, or no "
              "warps are left to load it; use smaller tiles";
    schedule.refuse(load, "the dot waits for this load, which cannot run "
                          "ahead: " +
                              cause);
  });
}

} // namespace tilec
