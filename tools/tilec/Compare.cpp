#include "tools/tilec/Compare.h"

#include "dialects/tile/TileOps.h"
#include "runtime/kernel/Numbers.h"
#include "tools/tilec/Memory.h"

using namespace mlir;

namespace tilec::cli {

/// Also that of the dots that are about as coarse.
static constexpr double kHalfTolerance = 3e-3;

static double getTolerance(Type type) {
  return TypeSwitch<Type, double>(getElementTypeOrSelf(type))
      .Case([](Float64Type) { return 1e-12; })
      .Case([](Float32Type) { return 1e-4; })
      .Case([](Float16Type) { return kHalfTolerance; })
      .Case([](BFloat16Type) { return 2e-2; })
      .Case<Float8E4M3FNType, Float8E4M3FNUZType>([](Type) { return 0.125; })
      .Case<Float8E5M2Type, Float8E5M2FNUZType>([](Type) { return 0.25; })
      .Default([](Type) { return 0.0; });
}

/// Ops that only move values have no error of their own.
static double getTolerance(Operation *op) {
  if (auto dot = dyn_cast<tile::DotOp>(op)) {
    bool isCoarse = dot.getPrecision() != tile::Precision::Full ||
                    getElementTypeOrSelf(dot.getA()).isFloat(8);
    return isCoarse ? kHalfTolerance : getTolerance(dot.getType());
  }
  bool rounds =
      isa<tile::ConvertOp, tile::AtomicOp, arith::AddFOp, arith::SubFOp,
          arith::MulFOp, arith::DivFOp, arith::RemFOp, arith::TruncFOp>(op) ||
      isa<math::MathDialect>(op->getDialect());
  return rounds ? getTolerance(op->getResult(0).getType()) : 0;
}

double findTolerance(func::FuncOp kernel) {
  double tolerance = 0;
  kernel.walk([&](Operation *op) {
    tolerance = std::max(tolerance, getTolerance(op));
  });
  return tolerance;
}

static double findRootMeanSquare(const TensorView &view) {
  // Wide enough for the squares of the largest doubles.
  long double sum = 0, count = 0;
  forEachElement(view, [&](uint64_t address) {
    long double value =
        toDouble(view.type, loadElement(address, view.getElementBytes()));
    if (std::isfinite(value)) {
      sum += value * value;
      ++count;
    }
  });
  return count > 0 ? static_cast<double>(std::sqrt(sum / count)) : 0;
}

static std::string formatIndex(const TensorView &view, int64_t position) {
  std::string text;
  for (int64_t extent : llvm::reverse(view.getShape())) {
    text.insert(0,
                std::to_string(position % extent) + (text.empty() ? "" : ", "));
    position /= extent;
  }
  return "[" + text + "]";
}

std::optional<std::string>
findMismatch(const TensorView &got, const TensorView &want, double tolerance) {
  ElementType type = want.type;
  double scale = isFloat(type) ? findRootMeanSquare(want) : 0;
  auto agree = [&](uint64_t gotBits, uint64_t wantBits) {
    if (gotBits == wantBits || !isFloat(type))
      return gotBits == wantBits;
    double a = toDouble(type, gotBits), b = toDouble(type, wantBits);
    if (!std::isfinite(a) || !std::isfinite(b))
      return std::isnan(a) && std::isnan(b);
    // Among subnormals one step is far more than any relative tolerance.
    return std::abs(a - b) <= tolerance * (std::abs(b) + scale) ||
           (tolerance > 0 && llvm::AbsoluteDifference(gotBits, wantBits) == 1);
  };

  int64_t count = 0, wrong = 0;
  std::string first;
  forEachElement(want, [&](uint64_t address) {
    uint64_t wantBits = loadElement(address, want.getElementBytes()),
             gotBits = loadElement(address - want.address + got.address,
                                   want.getElementBytes());
    if (!agree(gotBits, wantBits) && wrong++ == 0)
      first = "at " + formatIndex(want, count) + " it is " +
              formatNumber(type, gotBits) + ", not " +
              formatNumber(type, wantBits);
    ++count;
  });
  if (wrong == 0)
    return std::nullopt;
  return llvm::formatv("{0} of {1} elements; {2}", wrong, count, first);
}

} // namespace tilec::cli
