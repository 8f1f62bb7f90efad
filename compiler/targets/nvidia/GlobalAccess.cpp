// Loads and stores by ordinary instructions. They move whole vectors, except in
// a tile whose edge cuts through one.

#include "compiler/analysis/Accesses.h"
#include "compiler/target/Boxes.h"
#include "compiler/targets/nvidia/AllRanks.h"
#include "compiler/targets/nvidia/GlobalTile.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::nvidia {

using Run = ArrayRef<int64_t>;

/// Calls `move` with the width of the pieces in which to move each of `runs`:
/// all of it if the tile has whole vectors, and else one element.
static Fragment
moveRuns(ThreadBuilder &b, GlobalTile &tile,
         ArrayRef<SmallVector<int64_t>> runs,
         function_ref<Fragment(GlobalTile &, Run, size_t)> move) {
  auto moveAll = [&](GlobalTile place, size_t width) {
    Fragment moved;
    for (Run run : runs)
      moved.append(move(place, run, width));
    return moved;
  };
  if (runs.front().size() == 1)
    return moveAll(tile, 1);
  return b.ifThenElse(
      tile.hasWholeVectors(),
      [&] { return moveAll(tile, runs.front().size()); },
      [&] { return moveAll(tile.rebound(), 1); });
}

static Fragment loadRuns(Lowering &b, GlobalTile &tile,
                         tile::AccessOpInterface access,
                         ArrayRef<SmallVector<int64_t>> runs) {
  Type element = getRegisterType(access.getTile().getType());
  // Where the two paths meet, narrow elements stay packed.
  Fragment words =
      moveRuns(b, tile, runs, [&](GlobalTile &place, Run run, size_t width) {
        Fragment loaded;
        for (size_t i = 0; i < run.size(); i += width) {
          Address address = place.getAddress(run[i]);
          Value isActive = place.isActive(run[i]);
          loaded.append(
              access.getAllRanks()
                  ? loadFromAllRanks(b, access, address, width, isActive)
                  : b.load(address, element, width, isActive));
        }
        return b.pack(loaded);
      });
  return b.unpack(words, element, runs.size() * runs.front().size());
}

void Lowering::lower(tile::LoadOp op) {
  GlobalTile tile(*this, op, getLayout(op.getType()));
  SmallVector<SmallVector<int64_t>> runs = tile.listVectors();
  Fragment loaded = loadRuns(*this, tile, op, runs);
  Fragment fragment = op.getOther() ? get(op.getOther()) : loaded;
  Value *next = loaded.begin();
  for (Run run : runs)
    for (int64_t index : run)
      fragment[index] =
          op.getOther() ? select(tile.isActive(index), *next++, fragment[index])
                        : *next++;
  set(op, fragment);
  prefetchNextIteration(op);
}

/// In an accumulator, four lanes hold two columns each of every eight. If the
/// elements have 16 bits, this is the layout in which each holds all of one
/// eight in four, and so can store 16 bytes at once.
static std::optional<Layout> findWiderLayout(tile::StoreOp store) {
  auto access = cast<tile::AccessOpInterface>(*store);
  std::optional<Contiguity> contiguity = getContiguity(access);
  Layout layout = getLayout(store.getTile());
  if (!contiguity || contiguity->axis + 1 != layout.getRank() ||
      contiguity->width != 8 ||
      tile::getElementBytes(store.getTile().getType()) != 2 ||
      store.getMask() || access.isGather())
    return std::nullopt;
  Digits digits(layout.getDigits(contiguity->axis));
  if (digits.size() < 3 || digits.pop_back_val() != Digit::reg(2) ||
      digits.pop_back_val() != Digit::lane(4, 1) ||
      digits.back().unit != Unit::Register || digits.back().size % 4 != 0)
    return std::nullopt;
  digits.back().size /= 4;
  digits.append({Digit::lane(4, 1), Digit::reg(8)});
  return layout.withAxis(contiguity->axis, digits);
}

/// Transposes each four words with the four lanes of a quad.
static Fragment transposeQuads(ThreadBuilder &b, Fragment words) {
  for (int64_t bit : {1, 2}) {
    Value isUpper = b.ne(b.bitAnd(b.lane, bit), 0);
    for (int64_t index : llvm::seq(std::ssize(words))) {
      if (index & bit)
        continue;
      Value &low = words[index], &high = words[index + bit];
      Value other = b.shuffle(b.select(isUpper, low, high),
                              NVVM::ShflKind::bfly, b.i32(bit));
      low = b.select(isUpper, other, low);
      high = b.select(isUpper, high, other);
    }
  }
  return words;
}

void Lowering::lower(tile::StoreOp op) {
  std::optional<Layout> wider = findWiderLayout(op);
  Layout layout = wider.value_or(getLayout(op.getTile()));
  Fragment fragment = get(op.getTile());
  if (wider) {
    fragment = unpack(transposeQuads(*this, pack(fragment)),
                      fragment.front().getType(), std::ssize(fragment));
    // Barriers were placed as if each lane stored its own elements.
    syncWarp();
  }
  GlobalTile tile(*this, op, layout);
  Value isFirst = isFirstHolder(layout);
  moveRuns(*this, tile, tile.listVectors(),
           [&](GlobalTile &place, Run run, size_t width) {
             for (size_t i = 0; i < run.size(); i += width) {
               Address address = place.getAddress(run[i]);
               Fragment elements =
                   llvm::map_to_vector(run.slice(i, width), [&](int64_t index) {
                     return fragment[index];
                   });
               Value isActive = bitAnd(place.isActive(run[i]), isFirst);
               if (op.getAllRanks())
                 storeToAllRanks(*this, op, address, elements, isActive);
               else
                 store(address, elements, isActive);
             }
             return Fragment();
           });
  if (wider)
    syncWarp();
}

void Lowering::lower(CopyOp op) {
  SharedTile buffer = getBuffer(op.getTile());
  ArrayRef<int64_t> shape = buffer.type.getShape();
  Layout layout = getCopyLayout(op);
  GlobalTile tile(*this, op, layout);
  SharedCursor cursor(*this, buffer, layout);
  SmallVector<Position> positions = layout.getRegisterPositions();
  auto inBuffer =
      llvm::map_to_vector(llvm::seq(layout.getRank()), [&](unsigned axis) {
        return areBelow(layout, axis, i32(shape[axis]));
      });
  Value isFirst = isFirstHolder(layout);
  auto isMine = [&](Run run) {
    return bitAnd(allHold(*this, inBuffer, run.front()), isFirst);
  };
  SmallVector<SmallVector<int64_t>> runs = tile.listVectors();
  int64_t width = std::ssize(runs.front()),
          elementBytes = tile::getElementBytes(buffer.type);

  auto ring =
      op.getTile().getDefiningOp<AcquireOp>().getRing().getDefiningOp<RingOp>();
  if (isa<CpAsyncAttr>(ring.getBy())) {
    for (Run run : runs) {
      // It reads only as many bytes as it is told, and fills the rest with
      // zeros.
      Address from = tile.getAddress(run.front()),
              to = cursor.getAddress(positions[run.front()]);
      Value bytes = select(tile.isActive(run.front()),
                           mul(tile.countActive(run.front()), elementBytes), 0);
      ptx(llvm::formatv(
              "cp.async.{0}.shared.global [$0+{1}], [$1+{2}], {3}, $2;",
              width * elementBytes == 16 ? "cg" : "ca", to.offset, from.offset,
              width * elementBytes),
          {to.base, from.base, bytes}, {}, isMine(run));
    }
    return;
  }
  // Enough loads are in flight to hide latency, in a producer's few registers.
  size_t batchSize = std::max<int64_t>(
      16 / llvm::divideCeilSigned(width * elementBytes, 4), 1);
  for (ArrayRef<SmallVector<int64_t>> left = runs; !left.empty();) {
    ArrayRef<SmallVector<int64_t>> batch = left.take_front(batchSize);
    left = left.drop_front(batch.size());
    Fragment loaded = loadRuns(*this, tile, op, batch);
    for (auto [index, run] : llvm::enumerate(batch))
      store(cursor.getAddress(positions[run.front()]),
            ArrayRef(loaded).slice(index * width, width), isMine(run));
  }
}

} // namespace tilec::nvidia
