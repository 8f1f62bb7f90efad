#include "compiler/cost/TermBuilder.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tilec::cost {

/// A longer chain of scalars counts as unknown, which bounds the recursion.
constexpr int kMaxDepth = 200;

int TermBuilder::findParameter(Value value) {
  return signature.find(tile::getArgumentName(value));
}

Sampled TermBuilder::forEachSample(ArrayRef<Sampled> operands,
                                   function_ref<Term(ArrayRef<Term>)> make) {
  auto makeSample = [&](size_t sample) {
    return make(llvm::map_to_vector(
        operands, [&](const Sampled &operand) { return operand[sample]; }));
  };
  Sampled result = repeat(makeSample(0));
  if (llvm::any_of(operands, [](const Sampled &operand) {
        return !llvm::all_equal(operand);
      }))
    for (size_t sample = 1; sample < kSamples; ++sample)
      result[sample] = makeSample(sample);
  return result;
}

Sampled TermBuilder::getConstant(int64_t value) {
  return repeat(builder.getConstant(value));
}

Sampled TermBuilder::compute(Opcode opcode, const Sampled &a,
                             const Sampled &b) {
  if (opcode == Opcode::Multiply && a == getConstant(1))
    return b;
  return forEachSample({a, b}, [&](ArrayRef<Term> terms) {
    return builder.compute(opcode, ElementType::I64, terms[0], terms[1]);
  });
}

void TermBuilder::bindIndex(Value index, const Sampled &count) {
  Sampled last = compute(Opcode::Subtract, count, 1);
  known[index] = {builder.getConstant(0), compute(Opcode::Divide, last, 2)[1],
                  compute(Opcode::Divide, count, 2)[2], last[3]};
}

std::optional<Sampled> TermBuilder::countIterations(scf::ForOp loop) {
  std::optional<Sampled> start = get(loop.getLowerBound()),
                         stop = get(loop.getUpperBound()),
                         step = get(loop.getStep());
  if (!start || !stop || !step)
    return std::nullopt;
  Sampled distance = compute(Opcode::Subtract, *stop, *start);
  return compute(Opcode::Maximum, compute(Opcode::CeilDivide, distance, *step),
                 0);
}

std::optional<Sampled> TermBuilder::get(Value value) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  if (!value.getType().isIntOrFloat() || depth == kMaxDepth)
    return std::nullopt;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  std::optional<Sampled> result = translate(value);
  return known[value] = result;
}

std::optional<Sampled> TermBuilder::translate(Value value) {
  if (scf::ForOp loop = scf::getForInductionVarOwner(value);
      loop && loop.getInductionVar() == value) {
    std::optional<Sampled> iterations = countIterations(loop);
    if (!iterations)
      return std::nullopt;
    return compute(Opcode::Add, *get(loop.getLowerBound()),
                   compute(Opcode::Multiply, *get(loop.getStep()),
                           compute(Opcode::Divide, *iterations, 2)));
  }
  if (isa<BlockArgument>(value)) {
    int parameter = findParameter(value);
    if (parameter < 0 ||
        (!knowsScalars &&
         signature.parameters[parameter].kind != Parameter::Kind::Extent))
      return std::nullopt;
    builder.addInput(parameter, value);
    return repeat(builder.get(value));
  }

  Operation *op = value.getDefiningOp();
  if (isa<tile::ProcessorsOp>(op)) {
    builder.append(plan::GetProcessors{builder.define(value)});
    return repeat(builder.get(value));
  }
  // A call says what the extents of its largest members are.
  if (auto member = dyn_cast<tile::MemberOp>(op)) {
    const Parameter &list =
        signature.parameters[findParameter(member.getList())];
    int extent = signature.find(
        list.shape[cast<OpResult>(value).getResultNumber() - 1].name);
    if (extent < 0)
      return std::nullopt;
    builder.addInput(extent, value);
    return repeat(builder.get(value));
  }
  SmallVector<Value> sources(op->getOperands());
  auto branch = dyn_cast<scf::IfOp>(op);
  if (unsigned index = cast<OpResult>(value).getResultNumber(); branch)
    sources.append({branch.thenYield().getOperand(index),
                    branch.elseYield().getOperand(index)});
  SmallVector<Sampled> operands;
  for (Value source : sources) {
    std::optional<Sampled> operand = get(source);
    if (!operand)
      return std::nullopt;
    operands.push_back(*operand);
  }
  if (auto length = dyn_cast<tile::LengthOp>(op))
    return compute(Opcode::Minimum,
                   compute(Opcode::Maximum,
                           compute(Opcode::Subtract, operands[1], operands[0]),
                           0),
                   length.getCapacityAttr().getInt());

  bool isKnown = true;
  Sampled result = forEachSample(operands, [&](ArrayRef<Term> terms) {
    if (branch)
      return builder.select(terms[0], terms[1], terms[2]);
    for (auto [source, term] : llvm::zip_equal(sources, terms))
      builder.bind(source, term);
    isKnown = host::translateScalarOp(builder, op);
    return isKnown ? builder.get(value) : 0;
  });
  return isKnown ? std::optional(result) : std::nullopt;
}

} // namespace tilec::cost
