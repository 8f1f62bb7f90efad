#ifndef TILEC_COMPILER_TRITON_RAISE_SYMBOLS_H
#define TILEC_COMPILER_TRITON_RAISE_SYMBOLS_H

#include "compiler/triton/raise/Polynomial.h"
#include "compiler/triton/raise/Proof.h"

namespace tilec::triton {

/// A set of an access's axes, as bits.
using Axes = uint32_t;
inline Axes only(int64_t axis) { return Axes{1} << axis; }

/// For each axis of some tile, the axis of the access that it runs along, or -1
/// if its size is 1.
using Frame = llvm::SmallVector<int64_t, 4>;

/// Takes one axis of an access as two, of which the inner has `run` positions.
struct Split {
  int64_t axis = -1, run = 1;
};

/// The unknowns in the polynomials of one access: what is known of each, and
/// how to compute it. Frames number the axes as they are before the split, and
/// all else as they are after it.
class Symbols {
public:
  Symbols(tile::GridOp grid, llvm::ArrayRef<int64_t> shape, Split split);

  Proof proof;

  llvm::ArrayRef<int64_t> getShape() const { return shape; }
  llvm::SmallVector<int64_t> getShape(Axes axes) const;
  Axes getAxes(const Frame &frame) const;
  Split getSplit() const { return split; }
  bool isHost(mlir::Value value) const;

  Polynomial getCoordinate(int64_t axis) const;
  /// The same for an axis of a frame.
  Polynomial getPosition(int64_t axis) const;
  /// An integer as a whole, sign-extended. `divisor` is a power of two.
  Polynomial getOpaque(mlir::Value value, const Frame &frame, Interval range,
                       int64_t divisor);
  /// An `i64` of host code that is known to be a multiple of `divisor`.
  Polynomial adopt(mlir::Value value, int64_t divisor);
  /// The same for a value of host code, of which that becomes a fact.
  Polynomial assumeMultiple(const Polynomial &value, int64_t divisor);
  /// These two need a dividend that is not negative and a positive divisor,
  /// both of which fit `width` bits.
  Polynomial getQuotient(const Polynomial &dividend, const Polynomial &divisor,
                         unsigned width);
  Polynomial getRemainder(const Polynomial &dividend, const Polynomial &divisor,
                          unsigned width);
  /// Of any multiple of `divisor`, which is a power of two.
  Polynomial getExactQuotient(const Polynomial &dividend, int64_t divisor);
  /// `value` cut to `width` bits, and sign-extended.
  Polynomial getWrapped(const Polynomial &value, unsigned width);

  /// The axes along which it varies.
  Axes getAxes(const Polynomial &value) const;
  Polynomial selectVarying(const Polynomial &value, Axes axes = ~Axes{0}) const;
  /// The terms that host code cannot work out.
  Polynomial selectDevice(const Polynomial &value) const;
  bool isHost(const Polynomial &value) const {
    return selectDevice(value).isZero();
  }
  bool changesIn(mlir::Operation *loop, const Polynomial &value) const;
  /// A power of two that divides it.
  int64_t getDivisor(const Polynomial &value) const;
  /// The part that, added to a multiple of `run`, gives `value`, if that is a
  /// sum of coordinates and a constant which stays in [0, run).
  std::optional<Polynomial> findLowPart(const Polynomial &value,
                                        int64_t run) const;

  /// `factor`, which host code knows, times `variable`, which it does not.
  struct Term {
    Polynomial factor, variable;
  };
  /// The device's terms, with one entry for each variable.
  llvm::SmallVector<Term> collect(const Polynomial &value) const;

  /// Of the polynomial's true value, in which nothing wraps.
  Interval bound(const Polynomial &value);
  /// The same for what host code knows.
  Bound evaluate(const Polynomial &value);

  /// As an `i64` tile with `axes`, which must include its own.
  mlir::Value emit(TileBuilder &b, const Polynomial &value, Axes axes = 0);
  mlir::Value emitOnHost(const Polynomial &value);
  /// Gives a tile that lies in `frame` the axes `axes`.
  mlir::Value arrange(TileBuilder &b, mlir::Value tile, const Frame &frame,
                      Axes axes) const;
  /// Gives a tile with the axes `from` those of `to`.
  mlir::Value spread(TileBuilder &b, mlir::Value tile, Axes from,
                     Axes to) const;

private:
  struct Symbol {
    enum class Kind : uint8_t {
      Coordinate,
      Opaque,
      Quotient,
      Remainder,
      Shifted,
      Wrapped
    };
    Kind kind;
    mlir::Value value = nullptr;
    Frame frame = {};
    Polynomial left = {}, right = {};
    unsigned width = 64;

    Axes axes = 0;
    bool isHost = false;
    int64_t divisor = 1;
    Interval range = {};
  };

  Polynomial add(Symbol symbol);
  Polynomial derive(Symbol::Kind kind, const Polynomial &left,
                    const Polynomial &right, unsigned width, int64_t divisor,
                    Interval range);
  mlir::Value emit(TileBuilder &b, const Symbol &symbol);
  mlir::Value multiply(TileBuilder &b, const Monomial &monomial, Axes axes);

  tile::GridOp grid;
  llvm::SmallVector<int64_t> shape;
  Split split;
  /// The coordinates come first.
  std::vector<Symbol> symbols;
};

} // namespace tilec::triton

#endif // TILEC_COMPILER_TRITON_RAISE_SYMBOLS_H
