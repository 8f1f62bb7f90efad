#include "compiler/lower/Pairs.h"

using namespace mlir;

namespace tilec::lower {

static Fragment formPairs(ThreadBuilder &b, ValueRange elements) {
  Type element = elements.front().getType(), type = VectorType::get(2, element);
  if (element.isFloat(16))
    return llvm::map_to_vector(
        b.pack(elements), [&](Value word) { return b.bitcast(word, type); });
  Fragment pairs;
  for (auto [index, value] : llvm::enumerate(elements)) {
    if (index % 2 == 0)
      pairs.push_back(LLVM::PoisonOp::create(b, type));
    pairs.back() =
        LLVM::InsertElementOp::create(b, pairs.back(), value, b.i32(index % 2));
  }
  return pairs;
}

Fragment computeInPairs(ThreadBuilder &b, StringRef name,
                        ArrayRef<Fragment> operands) {
  Type element = operands.front().front().getType();
  auto pairs = llvm::map_to_vector(
      operands, [&](const Fragment &operand) { return formPairs(b, operand); });
  Fragment results;
  for (size_t index : llvm::seq(pairs.front().size())) {
    OperationState state(
        b.getLoc(), name,
        llvm::map_to_vector(pairs,
                            [&](const Fragment &all) { return all[index]; }),
        pairs.front()[index].getType());
    Operation *both = b.OpBuilder::create(state);
    if (auto flags = dyn_cast<arith::ArithFastMathInterface>(both))
      both->setAttr(
          flags.getFastMathAttrName(),
          b.getAttr<arith::FastMathFlagsAttr>(arith::FastMathFlags::contract));
    if (element.isFloat(16))
      results.push_back(b.bitcast(both->getResult(0), b.getI32Type()));
    else
      for (int64_t half : {0, 1})
        results.push_back(
            LLVM::ExtractElementOp::create(b, both->getResult(0), b.i32(half)));
  }
  return element.isFloat(16)
             ? b.unpack(results, element, 2 * std::ssize(results))
             : results;
}

} // namespace tilec::lower
