#include "compiler/host/PlanBuilder.h"

#include "dialects/tile/TileOps.h"
#include "runtime/kernel/Numbers.h"

#include "llvm/ADT/StringMap.h"

using namespace mlir;

namespace tilec::host {
namespace {

/// An op that is one step. Integers count as unsigned unless it says otherwise.
struct Direct {
  Opcode opcode;
  bool isSigned = false;
};

std::optional<Direct> findDirect(StringRef name) {
  using enum Opcode;
  static const llvm::StringMap<Direct> table{
      {"arith.addi", {Add}},
      {"arith.addf", {Add}},
      {"arith.subi", {Subtract}},
      {"arith.subf", {Subtract}},
      {"arith.muli", {Multiply}},
      {"arith.mulf", {Multiply}},
      {"arith.divsi", {Divide, true}},
      {"arith.divui", {Divide}},
      {"arith.divf", {Divide}},
      {"arith.remsi", {Remainder, true}},
      {"arith.remui", {Remainder}},
      {"arith.remf", {Remainder}},
      {"arith.floordivsi", {FloorDivide, true}},
      {"arith.ceildivsi", {CeilDivide, true}},
      {"arith.ceildivui", {CeilDivide}},
      {"arith.minsi", {Minimum, true}},
      {"arith.minui", {Minimum}},
      {"arith.minimumf", {Minimum}},
      {"arith.maxsi", {Maximum, true}},
      {"arith.maxui", {Maximum}},
      {"arith.maximumf", {Maximum}},
      {"arith.andi", {And}},
      {"arith.ori", {Or}},
      {"arith.xori", {Xor}},
      {"arith.shli", {ShiftLeft}},
      {"arith.shrsi", {ShiftRight, true}},
      {"arith.shrui", {ShiftRight}},
      {"math.absi", {Abs, true}},
      {"math.absf", {Abs}},
      {"math.fma", {Fma}},
      {"math.powf", {Power}},
      {"math.floor", {Floor}},
      {"math.ceil", {Ceil}},
      {"math.trunc", {Truncate}},
      {"math.roundeven", {RoundEven}},
      {"math.sqrt", {Sqrt}},
      {"math.rsqrt", {Rsqrt}},
      {"math.exp", {Exp}},
      {"math.exp2", {Exp2}},
      {"math.log", {Log}},
      {"math.log2", {Log2}},
      {"math.log1p", {Log1p}},
      {"math.sin", {Sin}},
      {"math.cos", {Cos}},
      {"math.tanh", {Tanh}},
      {"math.erf", {Erf}},
  };
  auto found = table.find(name);
  return found == table.end() ? std::nullopt : std::optional(found->second);
}

uint8_t getRelations(arith::CmpIPredicate predicate) {
  // In the enumeration's order: eq, ne, then lt, le, gt, ge twice.
  constexpr std::array<uint8_t, 6> kRelations{kEqual,   kLess | kGreater,
                                              kLess,    kLess | kEqual,
                                              kGreater, kGreater | kEqual};
  auto index = static_cast<size_t>(predicate);
  return kRelations[index < kRelations.size() ? index : index - 4];
}

/// Asks MLIR what the predicate says of a pair in each relation.
uint8_t getRelations(arith::CmpFPredicate predicate) {
  APFloat zero(0.0), one(1.0), nan = APFloat::getNaN(APFloat::IEEEdouble());
  return (arith::applyCmpPredicate(predicate, zero, one) ? kLess : 0) |
         (arith::applyCmpPredicate(predicate, one, one) ? kEqual : 0) |
         (arith::applyCmpPredicate(predicate, one, zero) ? kGreater : 0) |
         (arith::applyCmpPredicate(predicate, nan, one) ? kUnordered : 0);
}

class ScalarTranslator {
public:
  ScalarTranslator(PlanBuilder &builder, Operation *op)
      : builder(builder), op(op) {}

  /// The register of the op's last result.
  std::optional<Register> translate();

private:
  /// A number, with the type that steps should take it for.
  struct Number {
    Register place;
    ElementType type;
  };

  static ElementType getType(Value value, bool isSigned = false) {
    return getElementType(value.getType(), isSigned).value_or(ElementType::U64);
  }

  /// A signed `i1` is 0 or -1, which takes an `i8`.
  Number read(unsigned operand, bool isSigned = false) {
    Value value = op->getOperand(operand);
    Number number{builder.get(value), getType(value, isSigned)};
    if (!isSigned || number.type != ElementType::Bool)
      return number;
    return {builder.compute(Opcode::Subtract, ElementType::I8,
                            builder.getConstant(0), number.place),
            ElementType::I8};
  }

  /// Keeps the low bit for an `i1`, where `convert` would test for zero.
  Register narrow(Number number, ElementType type) {
    if (type == ElementType::Bool && number.type != type)
      return builder.compute(Opcode::And, ElementType::U64, number.place,
                             builder.getConstant(1));
    return number.type == type
               ? number.place
               : builder.convert(number.type, type, number.place);
  }

  Register apply(Direct direct) {
    std::array<Register, 3> operands{};
    ElementType type{};
    for (unsigned i = 0; i < op->getNumOperands(); ++i) {
      Number number = read(i, direct.isSigned);
      operands[i] = number.place;
      type = number.type;
    }
    Register result = builder.compute(direct.opcode, type, operands[0],
                                      operands[1], operands[2]);
    return narrow({result, type}, getType(op->getResult(0), direct.isSigned));
  }

  Register cast(bool isSigned) {
    return narrow(read(0, isSigned), getType(op->getResult(0), isSigned));
  }

  Register compare(uint8_t relations, bool isSigned = false) {
    Number a = read(0, isSigned), b = read(1, isSigned);
    return builder.compare(relations, a.type, a.place, b.place);
  }

  Register multiplyWide(bool isSigned) {
    builder.bind(op->getResult(0), apply({Opcode::Multiply}));
    return apply({Opcode::MultiplyHigh, isSigned});
  }

  Register getSignBit() {
    return builder.getConstant(uint64_t{1}
                               << (getBitWidth(getType(op->getResult(0))) - 1));
  }

  Register computeBits(Opcode opcode, Register a, Register b) {
    return builder.compute(opcode, ElementType::U64, a, b);
  }

  PlanBuilder &builder;
  Operation *op;
};

std::optional<Register> ScalarTranslator::translate() {
  if (std::optional<Direct> direct = findDirect(op->getName().getStringRef()))
    return apply(*direct);
  return TypeSwitch<Operation *, std::optional<Register>>(op)
      .Case([&](arith::ConstantOp constant) {
        auto real = dyn_cast<FloatAttr>(constant.getValue());
        APInt bits =
            real ? real.getValue().bitcastToAPInt()
                 : llvm::cast<IntegerAttr>(constant.getValue()).getValue();
        return builder.getConstant(bits.getZExtValue());
      })
      .Case([&](arith::SelectOp select) {
        return builder.select(builder.get(select.getCondition()),
                              builder.get(select.getTrueValue()),
                              builder.get(select.getFalseValue()),
                              PlanBuilder::getSize(select.getType()));
      })
      .Case([&](arith::CmpIOp cmp) {
        arith::CmpIPredicate predicate = cmp.getPredicate();
        return compare(getRelations(predicate),
                       predicate >= arith::CmpIPredicate::slt &&
                           predicate <= arith::CmpIPredicate::sge);
      })
      .Case([&](arith::CmpFOp cmp) {
        return compare(getRelations(cmp.getPredicate()));
      })
      .Case([&](math::IsNaNOp) {
        Number number = read(0);
        return builder.compare(kUnordered, number.type, number.place,
                               number.place);
      })
      .Case([&](arith::NegFOp) {
        return computeBits(Opcode::Xor, read(0).place, getSignBit());
      })
      .Case([&](math::CopySignOp) {
        Register differ =
            computeBits(Opcode::Xor, read(0).place, read(1).place);
        return computeBits(Opcode::Xor, read(0).place,
                           computeBits(Opcode::And, differ, getSignBit()));
      })
      .Case([&](arith::MulSIExtendedOp) { return multiplyWide(true); })
      .Case([&](arith::MulUIExtendedOp) { return multiplyWide(false); })
      .Case<arith::BitcastOp, arith::ExtUIOp>(
          [&](auto) { return read(0).place; })
      .Case<arith::ExtSIOp, arith::IndexCastOp, arith::SIToFPOp,
            arith::FPToSIOp>([&](auto) { return cast(true); })
      .Case<arith::TruncIOp, arith::IndexCastUIOp, arith::UIToFPOp,
            arith::FPToUIOp, arith::ExtFOp, arith::TruncFOp>(
          [&](auto) { return cast(false); })
      .Case([&](tile::ConvertOp convert) {
        return cast(!convert.getIsUnsigned());
      })
      .Default(std::nullopt);
}

} // namespace

bool translateScalarOp(PlanBuilder &builder, Operation *op) {
  std::optional<Register> result = ScalarTranslator(builder, op).translate();
  if (result)
    builder.bind(op->getResults().back(), *result);
  return result.has_value();
}

} // namespace tilec::host
