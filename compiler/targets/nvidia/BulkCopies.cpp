#include "compiler/lower/SharedTile.h"
#include "compiler/targets/nvidia/PtxEmitter.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace tilec::tilegpu;
using llvm::formatv;

namespace tilec::nvidia {

/// TMA's coordinates have 32 bits. A mappable tensor ends before this one.
constexpr int64_t kFarOutside = int64_t{1} << 30;
/// No tile is longer.
constexpr int64_t kLongestTile = int64_t{1} << 20;

namespace {
/// The CTAs that a load is multicast among, as this one sees them.
struct Sharers {
  Sharers(ThreadBuilder &b, BulkLoadOp op);

  int64_t count;
  /// This one's place among them, and a bit for the rank of each.
  Value place, mask;
};
} // namespace

Sharers::Sharers(ThreadBuilder &b, BulkLoadOp op)
    : count(op.getMulticast() ? b.plan.getClusterSide(op.getAcross()) : 1),
      place(count > 1 ? b.rank : b.i32(0)) {
  int64_t length = b.plan.getClusterSide(/*across=*/false), bits = 0;
  for (int64_t each : llvm::seq(count))
    bits |= 1 << (op.getAcross() ? each * length : each);
  mask = b.i32(bits);
  if (count > 1 && b.plan.getLines() > 1) {
    Value line = b.udiv(b.rank, length), along = b.urem(b.rank, length);
    place = op.getAcross() ? line : along;
    mask = b.shl(mask, op.getAcross() ? along : b.mul(line, length));
  }
}

/// Calls `fetch` with the byte offset in the buffer, and the coordinates, of
/// each box that this CTA asks for.
static void forEachBox(ThreadBuilder &b, BulkLoadOp op, const Sharers &sharers,
                       function_ref<void(Value, const Fragment &)> fetch) {
  BufferType type = op.getBuffer().getType();
  auto map = op.getMap().getDefiningOp<TensorMapOp>();
  int64_t rows = llvm::product_of(map.getBox().drop_front()),
          perSlab = type.getRowCount() / rows;
  Fragment corner = llvm::map_to_vector(op.getOffsets(), [&](Value offset) {
    return b.resize(
        b.clamp(b.getScalar(offset), -2 * kLongestTile, kFarOutside), 32);
  });
  int64_t share = type.getSlabCount() * perSlab / sharers.count;
  for (int64_t i : llvm::seq(share)) {
    Value box = b.add(b.mul(sharers.place, share), i);
    Value slab = b.udiv(box, perSlab), row = b.mul(b.urem(box, perSlab), rows);
    Fragment coordinates = corner;
    coordinates[0] = b.add(corner[0], b.mul(slab, type.getSlabWidth()));
    if (type.getRank() == 2)
      coordinates[1] = b.add(corner[1], row);
    fetch(
        b.add(b.mul(slab, type.getSlabBytes()), b.mul(row, type.getRowBytes())),
        coordinates);
  }
}

void PtxEmitter::lower(BulkLoadOp op) {
  Fragment buffer = b.get(op.getBuffer());
  Sharers sharers(b, op);
  size_t dims = op.getOffsets().size();
  StringRef mode = sharers.count > 1 ? ".multicast::cluster" : "";
  if (isPaired(getRing(op.getBuffer().getDefiningOp())))
    mode = ".cta_group::2";
  std::string text = formatv(
      "cp.async.bulk.tensor.{0}d.shared::{4}.global.mbarrier::complete_tx::"
      "bytes{1} [$0], [$1, {2}], [$2]{3};",
      dims, mode, listOperands(3, dims),
      sharers.count > 1 ? ", $" + std::to_string(3 + dims) : "",
      // A GeForce would reach the cluster by a call to the system.
      target.getLimits().clusterCtas > 1 ? "cluster" : "cta");
  b.ifThen(isLeader, [&] {
    Value isSender = elect();
    forEachBox(b, op, sharers, [&](Value offset, const Fragment &at) {
      Fragment operands{b.add(buffer[0], offset), b.getScalar(op.getMap()),
                        buffer[1]};
      operands.append(at);
      if (sharers.count > 1)
        operands.push_back(b.resize(sharers.mask, 16));
      ptx(b, text, operands, {}, isSender);
    });
  });
}

void PtxEmitter::prefetchBoxes(BulkLoadOp op) {
  size_t dims = op.getOffsets().size();
  Value isSender = elect();
  forEachBox(b, op, Sharers(b, op), [&](Value, const Fragment &at) {
    Fragment operands{b.getScalar(op.getMap())};
    operands.append(at);
    ptx(b,
        formatv("cp.async.bulk.prefetch.tensor.{0}d.L2.global [$0, "
                "{1}];",
                dims, listOperands(1, dims)),
        operands, {}, isSender);
  });
}

/// The bytes of each warp's slots, which all its stores share.
static int64_t countSlotBytes(ProgramOp program) {
  int64_t bytes = 0;
  program.walk([&](BulkStoreOp store) {
    bytes = std::max(bytes, getFootprint(store).bytes);
  });
  return bytes / program.getPlan().getWarps();
}

void PtxEmitter::lower(BulkStoreOp op) {
  BufferType piece = op.getPiece();
  // The pieces are cut from the matrix in which the leading axes count as one.
  ArrayRef<int64_t> shape = tile::getShape(op.getTile());
  Layout whole = getLayout(op.getTile());
  Layout layout =
      shape.size() == 2
          ? whole
          : *whole.reshape({llvm::product_of(shape.drop_back()), shape.back()});
  Layout inPiece = layout;
  for (auto [axis, size] : llvm::enumerate(piece.getShape()))
    inPiece = inPiece.takeFront(axis, size).value_or(inPiece);
  Position all = layout.getFragmentShape(), each = inPiece.getFragmentShape();
  Fragment fragment = b.get(op.getTile());
  SmallVector<Position> positions = whole.getRegisterPositions();
  int64_t slots = op.getSlotsAttr().getInt();
  size_t dims = op.getOffsets().size();

  b.ifThen(b.isFirstHolder(layout, Unit::Warp), [&] {
    Value firstSlot =
        b.add(b.getOwnedAddress(op), b.mul(b.warp, countSlotBytes(b.program)));
    Fragment corner;
    for (auto [offset, axis] : llvm::zip_equal(op.getOffsets(), op.getAxes())) {
      // A store may not start below zero, which is as good as far outside.
      corner.push_back(b.resize(
          b.apply<arith::MinUIOp>(b.getScalar(offset), kFarOutside), 32));
      if (axis >= 0)
        corner.back() =
            b.add(corner.back(), b.getThreadOffset(whole, axis, Unit::Warp));
    }
    Value isSender = elect();
    SmallVector<Position> blocks =
        listPositions({all[0] / each[0], all[1] / each[1]});
    SmallVector<Fragment> written;
    for (auto [number, block] : llvm::enumerate(blocks)) {
      auto getIndex = [&](const Position &at) {
        return flatten(
            {(block[0] * each[0]) + at[0], (block[1] * each[1]) + at[1]}, all);
      };
      // The last store's pieces are long gone, so all slots start free.
      if (number == 0 || std::cmp_greater_equal(number, slots)) {
        ptx(b, formatv("cp.async.bulk.wait_group.read {0};",
                       number == 0 ? 0 : slots - 1));
        syncWarp();
      }
      SharedTile slot{piece,
                      b.add(firstSlot, number % slots * piece.getBytes())};
      auto part =
          llvm::map_to_vector(listPositions(each), [&](const Position &at) {
            return fragment[getIndex(at)];
          });
      // Other warps write other slots, so none of them counts as a copy.
      llvm::SaveAndRestore alone(b.warps, int64_t{1});
      slot.write(*this, part, inPiece, piece.getShape());
      Fragment &operands =
          written.emplace_back(Fragment{b.getScalar(op.getMap()), slot.base});
      for (auto [start, axis] : llvm::zip_equal(corner, op.getAxes()))
        operands.push_back(
            b.add(start, axis < 0 ? 0 : positions[getIndex({0, 0})][axis]));
      // A fence waits long beside MMAs, so pieces that all have slots share
      // one.
      if (std::ssize(blocks) <= slots && number + 1 < blocks.size())
        continue;
      fenceAsyncProxy();
      syncWarp();
      for (const Fragment &box : std::exchange(written, {}))
        ptx(b,
            formatv(
                "cp{0}.async.bulk.tensor.{1}d.global.shared::cta{2}.bulk_group "
                "[$0, {3}], [$1];",
                op.getAdds() ? ".reduce" : "", dims, op.getAdds() ? ".add" : "",
                listOperands(2, dims)),
            box, {}, isSender);
      // The other lanes commit empty groups. A predicate would cost a branch.
      ptx(b, "cp.async.bulk.commit_group;");
    }
  });
}

} // namespace tilec::nvidia
