#include "compiler/interpreter/Translator.h"
#include "compiler/interpreter/native/Rearrange.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilec::tile;

namespace tilec::interpreter {

static void translate(Translator &t, IotaOp op) {
  t.emit([result = t.get(op.getResult()),
          mask = getNumberType(op.getType()).getMask()] {
    for (size_t i = 0; i < result.size(); ++i)
      result[i] = i & mask;
  });
}

static void translate(Translator &t, TableOp op) {
  t.emit([result = t.get(op.getResult()),
          words = llvm::map_to_vector(op.getBits(),
                                      std::mem_fn(&APInt::getZExtValue))] {
    llvm::copy(words, result.begin());
  });
}

/// Makes the result of `op` from a strided walk over its first operand.
static void emitWalk(Translator &t, Operation *op, SmallVector<int64_t> strides,
                     int64_t start = 0) {
  t.emit([source = t.getWords(op->getOperand(0)) + start,
          strides = std::move(strides), shape = getShape(op->getResult(0)),
          result = t.getWords(op->getResult(0))] {
    copyStrided(source, strides, shape, result);
  });
}

static void translate(Translator &t, BroadcastOp op) {
  ArrayRef<int64_t> shape = getShape(op.getSource());
  SmallVector<int64_t> strides(op.getType().getRank(), 0);
  for (auto [axis, size, stride] :
       llvm::zip_equal(op.getAxes(), shape, computeStrides(shape)))
    strides[axis] = size == 1 ? 0 : stride;
  emitWalk(t, op, strides);
}

static void translate(Translator &t, PermuteOp op) {
  emitWalk(t, op,
           applyPermutation(computeStrides(getShape(op.getSource())),
                            op.getOrder()));
}

static void translate(Translator &t, SliceOp op) {
  SmallVector<int64_t> strides = computeStrides(getShape(op.getSource()));
  int64_t start = op.getStart() * strides[op.getAxis()];
  strides[op.getAxis()] *= op.getStep();
  emitWalk(t, op, strides, start);
}

static void translate(Translator &t, ReshapeOp op) {
  t.emit([source = t.get(op.getSource()), result = t.get(op.getResult())] {
    copySlots(source, result);
  });
}

static void translate(Translator &t, ConcatOp op) {
  AxisView view(getShape(op.getResult()), op.getAxis());
  t.emit([outer = view.outer, sources = t.get(op.getSources()),
          result = t.getWords(op.getResult())] {
    Word *next = result;
    for (size_t before = 0; before < outer; ++before) {
      for (Slot source : sources) {
        size_t run = source.size() / outer;
        next = std::copy_n(&source[before * run], run, next);
      }
    }
  });
}

static void translate(Translator &t, GatherOp op) {
  t.emit([from = AxisView(getShape(op.getSource()), op.getAxis()),
          to = AxisView(getShape(op.getResult()), op.getAxis()),
          source = t.get(op.getSource()), index = t.get(op.getIndex()),
          result = t.get(op.getResult())] {
    for (size_t i = 0; i < result.size(); ++i) {
      size_t before = i / (to.size * to.inner), after = i % to.inner;
      result[i] = index[i] < from.size
                      ? source[from.getIndex(before, index[i], after)]
                      : 0;
    }
  });
}

static void translate(Translator &t, MaskOp op) {
  Slot result = t.get(op.getResult());
  t.emit([=, source = t.get(op.getSource())] { copySlots(source, result); });
  for (auto [axis, value] : llvm::zip(op.getLengthAxes(), op.getLengths()))
    t.emit([=, view = AxisView(getShape(op.getType()), axis),
            length = t.getWords(value), fill = t.getWords(op.getFill())] {
      view.fillPast(*length, *fill, result.data());
    });
}

Translation translateShapeOp(Translator &translator, Operation *op) {
  return llvm::TypeSwitch<Operation *, Translation>(op)
      .Case<BroadcastOp, ConcatOp, GatherOp, IotaOp, MaskOp, PermuteOp,
            ReshapeOp, SliceOp, TableOp>([&](auto known) {
        translate(translator, known);
        return success();
      })
      .Default(std::nullopt);
}

} // namespace tilec::interpreter
