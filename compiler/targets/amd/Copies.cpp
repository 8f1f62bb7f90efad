// Loads straight to LDS. A wave's lanes write one run of bytes, so each reads
// the chunk that the swizzle puts in its place. Whatever the tile, each wave
// issues the same count of loads, and so a wait can be for a count.

#include "compiler/lower/SharedTile.h"
#include "compiler/targets/amd/RocdlEmitter.h"
#include "compiler/targets/amd/WholeTile.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace tilec::tilegpu;

namespace tilec::amd {

/// A loop keeps its rings full, so the oldest stage is also the next to be
/// filled.
void RocdlEmitter::takeStage(Operation *op) {
  RingOp ring = getRing(op);
  RingType type = ring.getType();
  Value offset = LLVM::LoadOp::create(b, b.getI32Type(), cursors[ring]);
  for (OpResult buffer : op->getResults())
    b.set(buffer, {b.add(b.add(b.getOwnedAddress(ring), offset),
                         type.getBufferOffset(buffer.getResultNumber()))});
  if (isa<AwaitOp>(op))
    return;
  Value next = b.add(offset, type.getStageBytes());
  LLVM::StoreOp::create(
      b, b.select(b.eq(next, getFootprint(ring).bytes), b.i32(0), next),
      cursors[ring]);
}

void RocdlEmitter::lower(CopyOp op) {
  SharedTile buffer = getSharedTile(b, op.getTile());
  BufferType type = buffer.type;
  Layout layout = getChunkLayout(type, b.warps).value_or(Layout());
  WholeTile tile(b, op);
  auto place = [&](auto row, auto column) {
    using Coordinates = SmallVector<decltype(row)>;
    return type.getInner() == 0 ? Coordinates{column, row}
                                : Coordinates{row, column};
  };
  // Where this lane's chunk is in the tile, for the load so many rows and slabs
  // on.
  auto locate = [&](int64_t slab, int64_t rows) {
    Value row = b.add(b.getThreadOffset(layout, 1), rows),
          chunk =
              b.bitXor(b.getThreadOffset(layout, 2),
                       b.udiv(buffer.swizzle->getFlips(b, row), kChunkBytes));
    return place(
        row, b.add(b.mul(b.add(b.getThreadOffset(layout, 0), slab),
                         type.getSlabWidth()),
                   b.mul(chunk, kChunkBytes / tile::getElementBytes(type))));
  };
  Value first = b.add(
      buffer.base,
      b.add(
          b.mul(b.getThreadOffset(layout, 0, Unit::Warp), type.getSlabBytes()),
          b.mul(b.getThreadOffset(layout, 1, Unit::Warp), type.getRowBytes())));
  auto getDistance = [&](const Position &at) {
    return (at[0] * type.getSlabBytes()) + (at[1] * type.getRowBytes());
  };

  auto copyWhole = [&] {
    Value descriptor = tile.getDescriptor();
    for (const Position &at : layout.getRegisterPositions()) {
      // Lanes' offsets repeat with the swizzle.
      int64_t near = at[1] % buffer.swizzle->getPeriod();
      tellApart(
          ROCDL::RawPtrBufferLoadLdsOp::create(
              b, descriptor, getPointer({first, getDistance(at)}),
              b.i32(kChunkBytes), tile.getOffset(locate(0, near)),
              tile.getOffset(place(at[1] - near, at[0] * type.getSlabWidth())),
              b.i32(0), b.i32(0), nullptr, nullptr, nullptr),
          /*isCopy=*/true);
    }
    return Fragment();
  };
  auto copyAtEdge = [&] {
    // LLVM would keep this rare path's addresses in registers throughout.
    llvm::SaveAndRestore lane(b.lane, passThrough(b.lane));
    for (const Position &at : layout.getRegisterPositions()) {
      auto [address, isInside] = tile.locate(locate(at[0], at[1]));
      // LLVM 22 would count its intrinsic among the accesses to LDS, and so
      // wait for too few of those.
      LLVM::InlineAsmOp::create(
          b, Type(),
          ValueRange{b.select(isInside, address, getZeros()),
                     declareUniform(b.add(first, getDistance(at)))},
          "s_nop 0\n\tglobal_load_lds_dwordx4 $0, off", "v,{m0},~{memory}",
          /*has_side_effects=*/true,
          /*is_align_stack=*/false, LLVM::TailCallKind::None, nullptr, nullptr);
    }
    return Fragment();
  };
  b.ifThenElse(tile.isWhole(), copyWhole, copyAtEdge);
}

/// Other accesses that are newer count too, which only makes it stricter.
void RocdlEmitter::lower(CopyWaitOp op) {
  awaitCounts(op.getKeepAttr().getInt() / (b.warps * kWaveLanes * kChunkBytes),
              std::nullopt);
}

} // namespace tilec::amd
