#ifndef TILEC_COMPILER_TRITON_RAISE_PROOF_H
#define TILEC_COMPILER_TRITON_RAISE_PROOF_H

#include "dialects/tile/TileBuilder.h"

namespace tilec::triton {

/// A whole number that host code works out at each launch. It is an `f64`, so
/// that it cannot wrap, and is exact below `Proof::kExact`.
class Bound {
public:
  Bound() = default;
  Bound(TileBuilder &b, mlir::Value value) : b(&b), value(value) {}

  std::optional<double> getConstant() const;
  mlir::Value toInteger() const;
  bool operator==(const Bound &) const = default;

  Bound operator+(Bound other) const;
  Bound operator-(Bound other) const;
  Bound operator*(Bound other) const;
  Bound operator+(double other) const { return *this + make(other); }
  Bound operator-(double other) const { return *this + -other; }
  Bound operator*(double other) const { return *this * make(other); }
  Bound floorDivide(Bound divisor) const;
  Bound roundDown(Bound step) const { return floorDivide(step) * step; }
  Bound min(Bound other) const;
  Bound max(Bound other) const;
  Bound make(double constant) const;
  /// This where `condition` holds.
  Bound where(mlir::Value condition, Bound otherwise) const;

  mlir::Value operator<=(Bound other) const;
  mlir::Value operator<=(double other) const { return *this <= make(other); }
  mlir::Value operator>=(double other) const { return make(other) <= *this; }

private:
  template <typename Op>
  Bound apply(Bound other) const {
    return {*b, b->createOrFold<Op>(value, other.value)};
  }

  TileBuilder *b = nullptr;
  mlir::Value value;
};

/// The values that an integer takes in all programs and iterations of a launch.
struct Interval {
  /// How far that may be from the truth.
  enum class Slack : uint8_t {
    /// It follows from the arguments and the grid.
    Tight,
    /// It rests on the range of a type of up to 32 bits, as for loaded values.
    Narrow,
    /// It rests on the range of a wider type.
    Wide
  };
  Bound low, high;
  Slack slack = Slack::Tight;

  bool isTight() const { return slack == Slack::Tight; }
  Interval operator+(const Interval &other) const;
  Interval operator*(const Interval &other) const;
};

/// The facts that one way to do an access relies on, as host code before the
/// grid.
class Proof {
public:
  static constexpr double kExact = 0x1p48;

  explicit Proof(tile::GridOp grid) : b(grid), verdict(b.boolean(true)) {}
  Proof(const Proof &) = delete;
  Proof &operator=(const Proof &) = delete;
  ~Proof() = default;

  Bound get(double constant);
  /// Of an integer in host code.
  Bound get(mlir::Value value);

  void assume(mlir::Value fact);
  void assumeWithin(const Interval &interval, double low, double high) {
    assume(interval.low >= low);
    assume(interval.high <= high);
  }
  /// Whether all the facts hold.
  mlir::Value getVerdict() const { return verdict; }
  bool isHopeless() const;

  TileBuilder b;

private:
  mlir::Value verdict;
};

} // namespace tilec::triton

#endif // TILEC_COMPILER_TRITON_RAISE_PROOF_H
