#include "compiler/lower/Stretches.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace tilec::lower {

/// A block with more accesses than this is cut.
constexpr size_t kLongRun = 64;
/// A stretch ends once it has this many pieces of assembly.
constexpr size_t kStretch = 128;

/// Ends a basic block, with a loop that neither tool can tell runs once.
static void endBasicBlock(Emitter &gpu) {
  ThreadBuilder &b = gpu.b;
  auto loop =
      scf::WhileOp::create(b, TypeRange(), ValueRange(), nullptr, nullptr);
  b.setInsertionPointToStart(loop.getBeforeBody());
  gpu.syncWarp();
  scf::ConditionOp::create(
      b, b.eq(gpu.shuffle(b.lane, Shuffle::Index, b.i32(0)), 1), ValueRange());
  b.setInsertionPointToStart(loop.getAfterBody());
  scf::YieldOp::create(b);
  b.setInsertionPointAfter(loop);
}

namespace {

/// Has its own copies of tensors' addresses, strides and extents, of which the
/// tools know nothing.
class Stretch {
public:
  Stretch(Emitter &gpu, LowerOp lowerOp)
      : b(gpu.b), gpu(gpu), lowerOp(lowerOp) {}

  void lower(Operation &op);
  bool isFull() const { return size >= kStretch; }
  /// Keeps in the stretch the arithmetic whose results `next` or a later op
  /// uses.
  void settle(Operation &next);
  void end();

private:
  void copy(Value value);

  ThreadBuilder &b;
  Emitter &gpu;
  LowerOp lowerOp;
  llvm::MapVector<Value, Fragment> originals;
  /// The tiles that it has loaded, and has worked out from those.
  SetVector<Value> loaded;
  size_t size = 0;
};

} // namespace

void Stretch::copy(Value value) {
  if (matchPattern(value, m_Constant()) ||
      !originals.try_emplace(value, b.get(value)).second)
    return;
  b.set(value, llvm::map_to_vector(b.get(value), [&](Value part) {
          return matchPattern(part, m_Constant()) ? part : gpu.hide(part);
        }));
}

void Stretch::lower(Operation &op) {
  auto copyIfOuter = [&](Value value) {
    if (!op.isAncestor(value.getParentBlock()->getParentOp()))
      copy(value);
  };
  op.walk([&](tile::AccessOpInterface access) {
    copyIfOuter(access.getMemory());
    llvm::for_each(access.getExtents(), copyIfOuter);
  });
  Block *block = b.getInsertionBlock();
  Operation *last = b.getInsertionPoint() == block->begin()
                        ? nullptr
                        : &*std::prev(b.getInsertionPoint());
  lowerOp(op);
  for (Operation &emitted :
       llvm::make_range(last ? ++last->getIterator() : block->begin(),
                        b.getInsertionPoint()))
    emitted.walk([&](LLVM::InlineAsmOp) { ++size; });
  if (isa<tile::LoadOp>(op) ||
      (op.hasTrait<OpTrait::Elementwise>() &&
       llvm::any_of(op.getOperands(),
                    [&](Value operand) { return loaded.contains(operand); })))
    loaded.insert_range(op.getResults());
}

void Stretch::settle(Operation &next) {
  // LLVM would sink it to its use, and so keep all that was loaded until then.
  auto hold = [&](Value element) {
    unsigned bits = element.getType().getIntOrFloatBitWidth();
    Value word = b.resize(b.bitcast(element, b.getIntegerType(bits)),
                          std::max(bits, 16U));
    return b.bitcast(b.resize(gpu.hide(word), bits), element.getType());
  };
  for (Value value : loaded)
    if (!value.getDefiningOp<tile::LoadOp>() &&
        llvm::any_of(value.getUsers(), [&](Operation *user) {
          return !next.getBlock()
                      ->findAncestorOpInBlock(*user)
                      ->isBeforeInBlock(&next);
        }))
      b.set(value, llvm::map_to_vector(b.get(value), hold));
}

void Stretch::end() {
  for (auto &[value, fragment] : originals.takeVector())
    b.set(value, fragment);
  loaded.clear();
  size = 0;
}

void lowerInStretches(Emitter &gpu, Block &block, LowerOp lowerOp) {
  size_t accesses = 0;
  block.walk([&](tile::AccessOpInterface) { ++accesses; });
  if (accesses <= kLongRun) {
    for (Operation &op : block.without_terminator())
      lowerOp(op);
    return;
  }
  Stretch stretch(gpu, lowerOp);
  for (Operation &op : block.without_terminator()) {
    if (stretch.isFull() &&
        isa<tile::AccessOpInterface, scf::ForOp, scf::IfOp, scf::WhileOp>(op)) {
      stretch.settle(op);
      stretch.end();
      endBasicBlock(gpu);
    }
    stretch.lower(op);
  }
  stretch.end();
}

} // namespace tilec::lower
