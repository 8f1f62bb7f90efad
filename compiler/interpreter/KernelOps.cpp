/// Control flow, and the ops that speak to the caller.

#include "compiler/interpreter/Translator.h"
#include "dialects/tile/UserError.h"
#include "runtime/support/Interrupt.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/Format.h"

#include <cmath>

using namespace mlir;
using namespace tilec::tile;

namespace tilec::interpreter {

static int64_t readSigned(Slot slot) { return static_cast<int64_t>(slot[0]); }

/// Runs `body` for each combination of indices, the last moving fastest.
static LogicalResult runItems(const Routine &body, ArrayRef<Slot> indices,
                              ArrayRef<Slot> counts) {
  checkInterrupt();
  if (indices.empty())
    return body.run();
  for (Word &index = indices[0][0] = 0; index < counts[0][0]; ++index)
    if (failed(runItems(body, indices.drop_front(), counts.drop_front())))
      return failure();
  return success();
}

static LogicalResult translate(Translator &t, GridOp op) {
  SmallVector<Slot> indices = t.defineArguments(*op.getBody());
  FailureOr<Routine> body = t.translate(*op.getBody());
  if (failed(body))
    return failure();
  t.emit([indices, counts = t.get(op.getCounts()), body = std::move(*body)] {
    if (llvm::any_of(counts, [](Slot count) { return readSigned(count) < 1; }))
      return success();
    return runItems(body, indices, counts);
  });
  return success();
}

static LogicalResult translate(Translator &t, scf::IfOp op) {
  SmallVector<Slot> results = t.get(op.getResults());
  FailureOr<Routine> ifTrue = t.translate(*op.thenBlock(), results);
  FailureOr<Routine> ifFalse =
      op.elseBlock() ? t.translate(*op.elseBlock(), results) : Routine();
  if (failed(ifTrue) || failed(ifFalse))
    return failure();
  t.emit([condition = t.getWords(op.getCondition()),
          ifTrue = std::move(*ifTrue), ifFalse = std::move(*ifFalse)] {
    return (*condition ? ifTrue : ifFalse).run();
  });
  return success();
}

static LogicalResult translate(Translator &t, scf::ForOp op) {
  SmallVector<Slot> arguments = t.defineArguments(*op.getBody());
  // Carried values pass through the results, since they may swap places.
  SmallVector<Slot> results = t.get(op.getResults());
  FailureOr<Routine> body = t.translate(*op.getBody(), results);
  if (failed(body))
    return failure();
  NumberType type = getNumberType(op.getInductionVar());
  t.emit([=, body = std::move(*body), initial = t.get(op.getInitArgs()),
          start = t.getWords(op.getLowerBound()),
          stop = t.getWords(op.getUpperBound()),
          step = t.getWords(op.getStep()),
          bias = op.getUnsignedCmp() ? 0 : type.getSignBit()] {
    copySlots(initial, results);
    if ((*start ^ bias) >= (*stop ^ bias) || *step == 0)
      return success();
    Word trips = llvm::divideCeil((*stop - *start) & type.getMask(), *step);
    for (Word trip = 0; trip < trips; ++trip) {
      checkInterrupt();
      arguments[0][0] = (*start + (trip * *step)) & type.getMask();
      copySlots(results, ArrayRef(arguments).drop_front());
      if (failed(body.run()))
        return failure();
    }
    return success();
  });
  return success();
}

static LogicalResult translate(Translator &t, scf::WhileOp op) {
  SmallVector<Slot> tested = t.defineArguments(*op.getBeforeBody());
  SmallVector<Slot> passed = t.defineArguments(*op.getAfterBody());
  SmallVector<Slot> results = t.get(op.getResults()), verdict{t.borrow(1)};
  verdict.append(results);
  FailureOr<Routine> test = t.translate(*op.getBeforeBody(), verdict);
  FailureOr<Routine> body = t.translate(*op.getAfterBody(), tested);
  if (failed(test) || failed(body))
    return failure();
  t.emit([=, test = std::move(*test), body = std::move(*body),
          initial = t.get(op.getInits()), goesOn = verdict[0].data()] {
    copySlots(initial, tested);
    while (succeeded(test.run())) {
      if (!*goesOn)
        return success();
      checkInterrupt();
      copySlots(results, passed);
      if (failed(body.run()))
        break;
    }
    return failure();
  });
  return success();
}

static LogicalResult translate(Translator &t, ProcessorsOp op) {
  t.emit([result = t.getWords(op.getCount()), count = t.options.processors] {
    *result = count;
  });
  return success();
}

static LogicalResult translate(Translator &t, LengthOp op) {
  t.emit([start = t.get(op.getStart()), stop = t.get(op.getStop()),
          capacity = op.getCapacity(), result = t.getWords(op.getLength())] {
    *result = readSigned(start) < readSigned(stop)
                  ? std::min(stop[0] - start[0], capacity)
                  : 0;
  });
  return success();
}

static LogicalResult translate(Translator &t, AssertOp op) {
  t.emit([holds = t.getWords(op.getCondition()), message = op.getMessage(),
          blame = op.getBlamesArguments() ? t.options.blamesArguments : nullptr,
          location = op.getLoc()]() -> LogicalResult {
    if (*holds)
      return success();
    if (blame)
      *blame = true;
    return emitUserError(location) << message;
  });
  return success();
}

static void printNumber(raw_ostream &out, Word bits, NumberType type,
                        bool isUnsigned) {
  if (type.isFloat()) {
    double value = decode(type, bits);
    out << llvm::format("%g", std::isnan(value) ? std::abs(value) : value);
  } else if (type.width == 1) {
    out << (bits ? "True" : "False");
  } else if (isUnsigned) {
    out << bits;
  } else {
    out << type.signExtend(bits);
  }
}

static void printTile(raw_ostream &out, Slot tile, ArrayRef<int64_t> shape,
                      NumberType type, bool isUnsigned) {
  if (shape.empty())
    return printNumber(out, tile[0], type, isUnsigned);
  size_t part = tile.size() / shape[0];
  out << '[';
  llvm::interleaveComma(llvm::seq(shape[0]), out, [&](int64_t i) {
    printTile(out, tile.subspan(i * part, part), shape.drop_front(), type,
              isUnsigned);
  });
  out << ']';
}

static LogicalResult translate(Translator &t, PrintOp op) {
  raw_ostream *out = t.options.output ? t.options.output : &llvm::outs();
  t.emit([=, tiles = t.get(op.getValues())]() mutable {
    auto text = op.getText().getAsValueRange<StringAttr>();
    for (auto [i, piece] : llvm::enumerate(text)) {
      *out << piece;
      if (i < tiles.size())
        printTile(*out, tiles[i], getShape(op.getValues()[i]),
                  getNumberType(op.getValues()[i]), op.getIsUnsigned()[i]);
    }
    (*out << '\n').flush();
  });
  return success();
}

Translation translateKernelOp(Translator &translator, Operation *op) {
  return llvm::TypeSwitch<Operation *, Translation>(op)
      .Case<AssertOp, GridOp, LengthOp, PrintOp, ProcessorsOp, scf::ForOp,
            scf::IfOp, scf::WhileOp>(
          [&](auto known) { return translate(translator, known); })
      .Default(std::nullopt);
}

} // namespace tilec::interpreter
