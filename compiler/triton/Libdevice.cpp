// The functions of CUDA's maths library that MLIR has ops for.

#include "compiler/triton/Ttir.h"
#include "compiler/triton/Values.h"
#include "dialects/tile/Accuracy.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace tilec::triton {

/// The op for a function of floats, by its name without a type's suffix.
static std::string findOp(StringRef function) {
  static const llvm::StringSet<> kAlike{
      "acos", "acosh", "asin", "asinh", "atan",  "atan2", "atanh",   "cbrt",
      "ceil", "cos",   "cosh", "erf",   "erfc",  "exp",   "exp2",    "expm1",
      "fma",  "floor", "log",  "log10", "log1p", "log2",  "round",   "rsqrt",
      "sin",  "sinh",  "sqrt", "tan",   "tanh",  "trunc", "copysign"};
  if (kAlike.contains(function))
    return "math." + function.str();
  return StringSwitch<const char *>(function)
      .Case("fabs", "math.absf")
      .Case("pow", "math.powf")
      .Cases({"rint", "nearbyint"}, "math.roundeven")
      .Case("fmod", "arith.remf")
      .Case("fmax", "arith.maxnumf")
      .Case("fmin", "arith.minnumf")
      .Cases({"fdivide", "fdiv_rn", "ddiv_rn"}, "arith.divf")
      .Cases({"fsqrt_rn", "dsqrt_rn"}, "math.sqrt")
      .Cases({"fmaf_rn", "fma_rn"}, "math.fma")
      .Default("");
}

/// For the functions that test a float, and give an integer.
static Value classify(TileBuilder &b, StringRef function, Value x) {
  using enum arith::CmpFPredicate;
  auto element = cast<FloatType>(getElementTypeOrSelf(x));
  auto compareToInfinity = [&](arith::CmpFPredicate predicate) -> Value {
    Value infinity = arith::ConstantFloatOp::create(
        b, element, APFloat::getInf(element.getFloatSemantics()));
    return arith::CmpFOp::create(b, predicate, math::AbsFOp::create(b, x),
                                 broadcast(b, infinity, tile::getShape(x), {}));
  };
  if (function.starts_with("isnan"))
    return arith::CmpFOp::create(b, UNO, x, x);
  if (function.starts_with("isinf"))
    return compareToInfinity(OEQ);
  if (function == "finitef" || function == "isfinited")
    return compareToInfinity(OLT);
  if (!function.starts_with("signbit"))
    return nullptr;
  Type bits = tile::getTileType(tile::getShape(x),
                                b.getIntegerType(element.getWidth()));
  return b.slt(arith::BitcastOp::create(b, bits, x), 0);
}

Value convertLibdevice(TileBuilder &b, const Computation &c) {
  StringRef function = getString(c.op, "symbol");
  if (!function.consume_front("__nv_") || c.operands.empty())
    return nullptr;
  Value x = c.operands.front();
  if (function == "abs" || function == "llabs")
    return math::AbsIOp::create(b, x);
  Type given = getElementTypeOrSelf(x), wanted = getElementTypeOrSelf(c.type);
  if (!isa<FloatType>(given))
    return nullptr;
  if (wanted.isInteger()) {
    if (function.starts_with("llrint"))
      return tile::ConvertOp::create(b, c.type,
                                     math::RoundEvenOp::create(b, x));
    Value verdict = classify(b, function, x);
    return verdict ? b.resize(verdict, wanted.getIntOrFloatBitWidth())
                   : nullptr;
  }

  bool isFast = function.consume_front("fast_");
  if (given.isF32())
    function.consume_back("f");
  std::string name = findOp(function == "powi" ? "pow" : function);
  if (name.empty())
    return nullptr;
  OperationState state(b.getLoc(), name);
  for (Value operand : c.operands)
    state.addOperands(convertFloat(b, operand, given));
  state.addTypes(c.type);
  if (isFast)
    state.addAttribute("fastmath", b.getAttr<arith::FastMathFlagsAttr>(
                                       getFastMath(tile::Accuracy::Fast)));
  return b.OpBuilder::create(state)->getResult(0);
}

} // namespace tilec::triton
