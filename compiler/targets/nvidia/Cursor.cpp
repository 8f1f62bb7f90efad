#include "compiler/targets/nvidia/Cursor.h"

using namespace mlir;
using namespace tilec::lower;

namespace tilec::nvidia {

static Value read(ThreadBuilder &b, Value variable) {
  return LLVM::LoadOp::create(b, b.getI32Type(), variable);
}

Cursor::Cursor(ThreadBuilder &b, int64_t stages) : stages(stages) {
  for (Value *variable : {&next, &parity, &newest, &oldest}) {
    *variable = b.createVariable(b.getI32Type());
    LLVM::StoreOp::create(b, b.i32(0), *variable);
  }
}

Value Cursor::advance(ThreadBuilder &b, Value variable,
                      TileBuilder::Operand count) const {
  Value moved = b.add(read(b, variable), count);
  Value wraps = b.eq(moved, stages);
  LLVM::StoreOp::create(b, b.select(wraps, b.i32(0), moved), variable);
  return wraps;
}

Value Cursor::getNext(ThreadBuilder &b) const { return read(b, next); }

std::pair<Value, Value> Cursor::take(ThreadBuilder &b) const {
  Value stage = read(b, next), lap = read(b, parity);
  LLVM::StoreOp::create(b, b.bitXor(lap, b.resize(advance(b, next, 1), 32)),
                        parity);
  LLVM::StoreOp::create(b, stage, newest);
  return {stage, lap};
}

Value Cursor::getNewest(ThreadBuilder &b) const { return read(b, newest); }

Value Cursor::getOldest(ThreadBuilder &b) const { return read(b, oldest); }

Value Cursor::giveBack(ThreadBuilder &b, TileBuilder::Operand count) const {
  Value stage = getOldest(b);
  advance(b, oldest, count);
  return stage;
}

} // namespace tilec::nvidia
