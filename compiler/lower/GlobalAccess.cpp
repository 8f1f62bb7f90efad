// Loads and stores by ordinary instructions. They move whole vectors, except in
// a tile whose edge cuts through one.

#include "compiler/analysis/Accesses.h"
#include "compiler/lower/GlobalTile.h"
#include "compiler/lower/Lowering.h"
#include "compiler/lower/SharedTile.h"
#include "compiler/target/Boxes.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::lower {

/// So many single elements would spend more on their tests than on moving, and
/// go without in a whole tile.
constexpr size_t kManyElements = 16;

using Run = ArrayRef<int64_t>;

/// Calls `move` with the width of the pieces in which to move each of `runs`:
/// all of it if the tile has whole vectors, and else one element.
static Fragment
moveRuns(Emitter &gpu, GlobalTile &tile, ArrayRef<SmallVector<int64_t>> runs,
         function_ref<Fragment(GlobalTile &, Run, size_t)> move) {
  auto moveAll = [&](GlobalTile place, size_t width) {
    Fragment moved;
    for (Run run : runs)
      moved.append(move(place, run, width));
    return moved;
  };
  if (runs.front().size() == 1) {
    Value isWhole = runs.size() >= kManyElements ? tile.testWhole() : nullptr;
    return isWhole
               ? gpu.b.ifThenElse(
                     isWhole, [&] { return moveAll(tile.assumeWhole(), 1); },
                     [&] { return moveAll(tile.rebound(gpu), 1); })
               : moveAll(tile, 1);
  }
  return gpu.b.ifThenElse(
      tile.hasWholeVectors(),
      [&] { return moveAll(tile, runs.front().size()); },
      [&] { return moveAll(tile.rebound(gpu), 1); });
}

static Fragment loadRuns(Emitter &gpu, GlobalTile &tile,
                         tile::AccessOpInterface access,
                         ArrayRef<SmallVector<int64_t>> runs,
                         Value other = {}) {
  ThreadBuilder &b = gpu.b;
  Type element = getRegisterType(access.getTile().getType());
  // Where the two paths meet, the elements of a vector stay packed.
  bool packs = runs.front().size() > 1;
  Fragment words =
      moveRuns(gpu, tile, runs, [&](GlobalTile &place, Run run, size_t width) {
        Fragment loaded;
        for (size_t i = 0; i < run.size(); i += width) {
          Address address = place.getAddress(run[i]);
          Value isActive = place.isActive(run[i]);
          loaded.append(
              access.getAllRanks()
                  ? gpu.loadFromAllRanks(access, address, width, isActive)
                  : gpu.load(address, element, width, isActive, other));
        }
        return packs ? b.pack(loaded) : loaded;
      });
  return packs ? b.unpack(words, element, runs.size() * runs.front().size())
               : words;
}

static Fragment loadAnyTile(Emitter &gpu, tile::LoadOp op) {
  ThreadBuilder &b = gpu.b;
  GlobalTile tile(b, op, getLayout(op.getType()));
  SmallVector<SmallVector<int64_t>> runs = tile.listVectors();
  Fragment fragment =
      op.getOther() ? b.get(op.getOther())
                    : Fragment(getLayout(op.getType()).count(Unit::Register));
  // A load can start from one number for all its elements.
  bool selects =
      op.getOther() && (op.getAllRanks() || !llvm::all_equal(fragment));
  Fragment loaded =
      loadRuns(gpu, tile, op, runs, selects ? Value() : fragment.front());
  Value *next = loaded.begin();
  for (Run run : runs)
    for (int64_t index : run)
      fragment[index] =
          selects ? b.select(tile.isActive(index), *next++, fragment[index])
                  : *next++;
  return fragment;
}

void Lowering::lower(tile::LoadOp op) {
  if (std::shared_ptr<SharedLoads> shared = sharedLoads.lookup(op))
    return b.set(op, shared->lower(gpu, op));
  b.set(op, gpu.loadTile(op, [&] { return loadAnyTile(gpu, op); }));
  prefetchNextIteration(op);
}

/// In some accumulators, four lanes hold two columns each of every eight. If
/// the elements have 16 bits, this is the layout in which each holds all of one
/// eight in four, and so can store 16 bytes at once.
static std::optional<Layout> findWiderLayout(tile::StoreOp store) {
  auto access = cast<tile::AccessOpInterface>(*store);
  std::optional<Contiguity> contiguity = getContiguity(access);
  Layout layout = getLayout(store.getTile());
  if (!contiguity || contiguity->axis + 1 != layout.getRank() ||
      contiguity->width != 8 ||
      tile::getElementBytes(store.getTile().getType()) != 2 ||
      store.getMask() || !movesWholeRows(access))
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
static Fragment transposeQuads(Emitter &gpu, Fragment words) {
  ThreadBuilder &b = gpu.b;
  for (int64_t bit : {1, 2}) {
    Value isUpper = b.ne(b.bitAnd(b.lane, bit), 0);
    for (int64_t index : llvm::seq(std::ssize(words))) {
      if (index & bit)
        continue;
      Value &low = words[index], &high = words[index + bit];
      Value other =
          gpu.shuffle(b.select(isUpper, low, high), Shuffle::Xor, b.i32(bit));
      low = b.select(isUpper, other, low);
      high = b.select(isUpper, high, other);
    }
  }
  return words;
}

void Lowering::lower(tile::StoreOp op) {
  std::optional<Layout> wider = findWiderLayout(op);
  Layout layout = wider.value_or(getLayout(op.getTile()));
  Fragment fragment = b.get(op.getTile());
  if (wider) {
    fragment = b.unpack(transposeQuads(gpu, b.pack(fragment)),
                        fragment.front().getType(), std::ssize(fragment));
    // Barriers were placed as if each lane stored its own elements.
    gpu.syncWarp();
  }
  GlobalTile tile(b, op, layout);
  Value isFirst = b.isFirstHolder(layout);
  moveRuns(gpu, tile, tile.listVectors(),
           [&](GlobalTile &place, Run run, size_t width) {
             for (size_t i = 0; i < run.size(); i += width) {
               Address address = place.getAddress(run[i]);
               Fragment elements =
                   llvm::map_to_vector(run.slice(i, width), [&](int64_t index) {
                     return fragment[index];
                   });
               Value isActive = b.bitAnd(place.isActive(run[i]), isFirst);
               if (op.getAllRanks())
                 gpu.storeToAllRanks(op, address, elements, isActive);
               else
                 gpu.store(address, elements, isActive);
             }
             return Fragment();
           });
  if (wider)
    gpu.syncWarp();
}

void Lowering::lower(CopyOp op) {
  SharedTile buffer = getSharedTile(b, op.getTile());
  ArrayRef<int64_t> shape = buffer.type.getShape();
  Layout layout = getCopyLayout(op);
  GlobalTile tile(b, op, layout);
  SharedCursor cursor(b, buffer, layout);
  SmallVector<Position> positions = layout.getRegisterPositions();
  auto inBuffer =
      llvm::map_to_vector(llvm::seq(layout.getRank()), [&](unsigned axis) {
        return b.areBelow(layout, axis, b.i32(shape[axis]));
      });
  Value isFirst = b.isFirstHolder(layout);
  auto isMine = [&](Run run) {
    return b.bitAnd(b.allHold(inBuffer, run.front()), isFirst);
  };
  SmallVector<SmallVector<int64_t>> runs = tile.listVectors();
  int64_t width = std::ssize(runs.front()),
          elementBytes = tile::getElementBytes(buffer.type);

  if (getRing(op.getTile().getDefiningOp()).getBy().isAsynchronous()) {
    for (Run run : runs) {
      Address from = tile.getAddress(run.front()),
              to = cursor.getAddress(positions[run.front()]);
      Value bytes =
          b.select(tile.isActive(run.front()),
                   b.mul(tile.countActive(run.front()), elementBytes), 0);
      gpu.startCopy(from, to, width * elementBytes, bytes, isMine(run));
    }
    return;
  }
  // Enough loads are in flight to hide latency, in a producer's few registers.
  size_t batchSize = std::max<int64_t>(
      16 / llvm::divideCeilSigned(width * elementBytes, 4), 1);
  for (ArrayRef<SmallVector<int64_t>> left = runs; !left.empty();) {
    ArrayRef<SmallVector<int64_t>> batch = left.take_front(batchSize);
    left = left.drop_front(batch.size());
    Fragment loaded = loadRuns(gpu, tile, op, batch);
    for (auto [index, run] : llvm::enumerate(batch))
      gpu.store(cursor.getAddress(positions[run.front()]),
                ArrayRef(loaded).slice(index * width, width), isMine(run));
  }
}

} // namespace tilec::lower
