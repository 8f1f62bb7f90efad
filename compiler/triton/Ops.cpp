// Finds each op's conversion, and has those of control flow and debugging.

#include "compiler/triton/Converter.h"
#include "compiler/triton/Values.h"

#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;

namespace tilec::triton {

Type Converter::convert(Type type) {
  return getPointee(type)
             ? tile::getTileType(tile::getShape(type), b.getI64Type())
             : type;
}

Converter::Values Converter::getOperands(Operation *op) {
  return llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return mapping.lookup(operand);
  });
}

Converter::Converted Converter::convertBlock(Block &block,
                                             ValueRange arguments) {
  mapping.map(block.getArguments(), arguments);
  Location outer = b.getLoc();
  for (Operation &op : block) {
    b.setLoc(op.getLoc());
    // MLIR checks no order in the regions of ops that it does not know.
    if (!llvm::all_of(op.getOperands(),
                      [&](Value value) { return mapping.contains(value); }))
      return refuse(op.getLoc(), "a value that nothing before has made");
    if (&op == &block.back())
      break;
    Converted results = convertOp(&op);
    if (failed(results))
      return failure();
    mapping.map(op.getResults(), *results);
  }
  b.setLoc(outer);
  return getOperands(&block.back());
}

/// For the ops that `tile` shares with TTIR.
Converter::Converted Converter::convertAlike(Operation *op) {
  Operation *copy = b.cloneWithoutRegions(*op, mapping);
  for (Value result : copy->getResults())
    result.setType(convert(result.getType()));
  OpBuilder::InsertionGuard guard(b);
  for (auto [from, to] : llvm::zip(op->getRegions(), copy->getRegions())) {
    if (from.empty())
      continue;
    Block *block = b.createBlock(&to);
    for (Type type : from.getArgumentTypes())
      block->addArgument(convert(type), op->getLoc());
    if (failed(convertBlock(from.front(), block->getArguments())))
      return failure();
    b.clone(from.front().back(), mapping);
  }
  return Values(copy->getResults());
}

/// `tile` counts in 64 bits.
Converter::Converted Converter::convertLoop(scf::ForOp loop) {
  Values operands = getOperands(loop);
  Type counted = loop.getInductionVar().getType();
  for (Value &bound : MutableArrayRef(operands).take_front(3))
    if (!counted.isInteger(64))
      bound = loop.getUnsignedCmp()
                  ? b.resize(bound, 64)
                  : b.createOrFold<arith::ExtSIOp>(b.getI64Type(), bound);
  if (loop.getUnsignedCmp() && counted.isInteger(64))
    return refuse(loop.getLoc(), "a loop that counts in uint64");
  // With any other step, Triton's loop is empty or never ends.
  operands[2] = b.smax(operands[2], 1);
  auto made =
      scf::ForOp::create(b, operands[0], operands[1], operands[2],
                         ArrayRef(operands).drop_front(3),
                         [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(made.getBody());
  Values arguments(made.getBody()->getArguments());
  arguments.front() =
      b.resize(arguments.front(), counted.getIntOrFloatBitWidth());
  Converted yielded = convertBlock(*loop.getBody(), arguments);
  if (failed(yielded))
    return failure();
  scf::YieldOp::create(b, *yielded);
  return Values(made.getResults());
}

Converter::Converted Converter::convertProgramId(Operation *op) {
  uint64_t axis = getInteger(op, "axis");
  if (axis >= indices.size())
    return refuse(op->getLoc(), "a grid with over three axes");
  return Values{b.resize(
      isNamed(op, "tt.get_program_id") ? indices[axis] : counts[axis], 32)};
}

Converter::Converted Converter::convertAssert(Operation *op) {
  tile::AssertOp::create(b, holdsEverywhere(b, getOperands(op).front()),
                         getString(op, "message"));
  return Values();
}

Converter::Converted Converter::convertPrint(Operation *op) {
  Values values(indices.begin(), indices.end());
  SmallVector<StringRef> text{"pid (", ", ", ", "};
  std::string prefix = ")" + getString(op, "prefix").str();
  text.push_back(prefix);
  SmallVector<bool> isUnsigned(values.size());
  auto signs = getProperty<DenseI32ArrayAttr>(op, "isSigned");
  for (auto [number, value] : llvm::enumerate(getOperands(op))) {
    values.push_back(value);
    text.push_back(number + 1 < op->getNumOperands() ? ", " : "");
    isUnsigned.push_back(std::cmp_less(number, signs.size()) && !signs[number]);
  }
  tile::PrintOp::create(b, b.getStrArrayAttr(text), values,
                        b.getDenseBoolArrayAttr(isUnsigned));
  return Values();
}

/// Why an op that has no conversion cannot be taken, in the user's words.
static std::string describe(Operation *op) {
  std::string name = op->getName().getStringRef().str();
  return StringSwitch<std::string>(name)
      .Case("tt.int_to_ptr", "a pointer that is made from an integer")
      .Case("tt.elementwise_inline_asm", "inline assembly")
      .Case("tt.map_elementwise", "'map_elementwise'")
      .Case("tt.extern_elementwise",
            "the external function '" + getString(op, "symbol").str() + "'")
      .Default("the operation '" + name + "'");
}

static bool isRepresentable(Type type) {
  Type pointee = getPointee(type);
  return (pointee ? pointee : getElementTypeOrSelf(type)).isIntOrFloat();
}

Converter::Converted Converter::convertOp(Operation *op) {
  using Method = Converted (Converter::*)(Operation *);
  static const llvm::StringMap<Method> kMethods{
      {"tt.addptr", &Converter::convertAdvance},
      {"tt.assert", &Converter::convertAssert},
      {"tt.atomic_cas", &Converter::convertAtomic},
      {"tt.atomic_rmw", &Converter::convertAtomic},
      {"tt.get_num_programs", &Converter::convertProgramId},
      {"tt.get_program_id", &Converter::convertProgramId},
      {"tt.load", &Converter::convertLoad},
      {"tt.print", &Converter::convertPrint},
      {"tt.ptr_to_int", &Converter::convertAddress},
      {"tt.reduce", &Converter::convertReduce},
      {"tt.scan", &Converter::convertScan},
      {"tt.store", &Converter::convertStore}};
  StringRef name = op->getName().getStringRef();
  if (!llvm::all_of(op->getResultTypes(), isRepresentable))
    return refuse(op->getLoc(), describe(op));
  if (Method method = kMethods.lookup(name))
    return (this->*method)(op);
  // A work item's accesses are in order anyway, and raising trusts no promise.
  if (name.ends_with(".barrier") || name == "llvm.intr.assume")
    return Values();
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return convertLoop(loop);
  if (isa<scf::IfOp, scf::WhileOp>(op))
    return convertAlike(op);
  if (op->getNumResults() == 0)
    return refuse(op->getLoc(), describe(op));

  Values operands = getOperands(op);
  Computation computation{op, operands, convert(op->getResult(0).getType())};
  if (isa<ub::PoisonOp>(op))
    return Values{b.zero(computation.type)};
  if (Values moved = convertShapeOp(b, computation); !moved.empty())
    return moved;
  if (Value result = name == "tt.extern_elementwise"
                         ? convertLibdevice(b, computation)
                         : convertArithmetic(b, computation))
    return Values{result};
  if (DenseElementsAttr elements;
      matchPattern(op, m_Constant(&elements)) && !elements.isSplat()) {
    auto row = elements.reshape(elements.getType().clone(elements.size()));
    return Values{reshape(b, tile::TableOp::create(b, row.getType(), row),
                          elements.getType().getShape())};
  }
  if (isa_and_present<arith::ArithDialect, math::MathDialect>(op->getDialect()))
    return convertAlike(op);
  return refuse(op->getLoc(), describe(op));
}

} // namespace tilec::triton
