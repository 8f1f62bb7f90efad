#ifndef TILEC_COMPILER_TRITON_RAISE_READER_H
#define TILEC_COMPILER_TRITON_RAISE_READER_H

#include "compiler/analysis/IndexAnalysis.h"
#include "compiler/triton/raise/Symbols.h"

namespace tilec::triton {

/// Reads integer scalars and tiles as polynomials. With the coordinate `i` and
/// the grid's index `p`:
///
///   (64 * p + arange(64)) * s        64 p s + i s
///   (64 * p + arange(64)) % 256      (64 p % 256) + i
///   x, from `x += 8 * s` in a loop   x0 + 8 s k
///
/// Sums and products keep their low bits whatever wraps. So only where a value
/// is widened, compared or divided must it be shown to fit its type, and that
/// becomes a fact of the proof. Whatever cannot be followed is one symbol.
class Reader {
public:
  /// One that `isBold` also assumes what is merely likely: that a divisor is a
  /// multiple of the tile's size.
  Reader(Symbols &symbols, const IndexAnalysis &analysis, bool isBold)
      : symbols(symbols), proof(symbols.proof), analysis(analysis),
        isBold(isBold) {}

  /// Equal to `value` in the bits of its type.
  Polynomial read(mlir::Value value, const Frame &frame = {});
  /// Equal to `value` as a signed number.
  Polynomial readExact(mlir::Value value, const Frame &frame = {});

  /// A split under which more divisions could be followed, if there is one.
  Split getWantedSplit() const { return wanted; }

private:
  struct Division {
    Polynomial dividend, divisor;
    bool takesRemainder = false;
    /// It rounds toward zero, and takes negative numbers as such.
    bool truncates = false;
  };

  Polynomial readAnew(mlir::Value value, const Frame &frame);
  Polynomial readArgument(mlir::BlockArgument argument, const Frame &frame);
  Polynomial readArithmetic(mlir::Operation *op, const Frame &frame);
  Polynomial readOpaque(mlir::Value value, const Frame &frame,
                        std::optional<Interval> range = std::nullopt);
  Interval bound(mlir::Value value, const Frame &frame = {}) {
    return symbols.bound(readExact(value, frame));
  }

  std::optional<Division> readDivision(mlir::Operation *op, const Frame &frame);
  Polynomial divideScalars(mlir::Value result, const Division &division);
  Polynomial divideTiles(mlir::Value result, const Frame &frame,
                         Division division);
  void wishForSplit(const Polynomial &dividend, int64_t run);

  Polynomial readCounter(mlir::scf::ForOp loop);
  /// What each iteration adds to a carried value, if that is always the same.
  std::optional<Polynomial> findIncrement(mlir::scf::ForOp loop,
                                          mlir::BlockArgument carried,
                                          const Frame &frame);
  Polynomial readCarried(mlir::scf::ForOp loop, mlir::BlockArgument carried,
                         const Frame &frame);
  Polynomial readResult(mlir::scf::ForOp loop, mlir::OpResult result,
                        const Frame &frame);

  Symbols &symbols;
  Proof &proof;
  const IndexAnalysis &analysis;
  bool isBold;
  Split wanted;
  std::map<std::pair<const void *, Frame>, Polynomial> known;
  /// The loops whose increments are being sought.
  llvm::SmallVector<mlir::scf::ForOp> pending;
};

/// Steps back from a tile that only repeats or rearranges the elements of
/// another, to that one and its frame. Returns whether it could.
bool lookThroughShape(mlir::Value &tile, Frame &frame);

} // namespace tilec::triton

#endif // TILEC_COMPILER_TRITON_RAISE_READER_H
