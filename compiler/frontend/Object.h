/// What an expression evaluates to while a kernel is built.
///
/// The front end runs the source much as Python would. Constants, tuples and
/// functions are real values and leave no trace in the IR. Tiles, spans and
/// views stand for run-time values: they hold SSA values, beside the parts of
/// their type that the IR does not record. After
///
///   for n in tiles(N, 64):
///       t = x[r][n] * 2
///
/// `n` is a `Span` with a start and an axis of capacity 64 that one `Bound`
/// limits, `x[r]` was a `View` with its first index fixed, and `t` is a `Tile`
/// that has taken over the axis of `n`.

#ifndef TILEC_COMPILER_FRONTEND_OBJECT_H
#define TILEC_COMPILER_FRONTEND_OBJECT_H

#include "compiler/frontend/Types.h"
#include "compiler/syntax/Ast.h"
#include "compiler/syntax/Reporter.h"
#include "runtime/kernel/Signature.h"

#include "mlir/IR/Value.h"

namespace tilec::frontend {

using syntax::Operator;
using syntax::Report;
using syntax::SourceRange;

class Object;
struct Builtin;
struct Closure;

/// The run-time length that one `tiles` or `span` puts on an axis.
struct Bound {
  /// Its identity, which lasts when `length` is passed out of a region.
  unsigned serial;
  mlir::Value length;
  /// What messages call it.
  SourceRange name;
};

struct Axis {
  int64_t capacity;
  /// In order of their serials. The shortest gives the axis its length.
  std::vector<Bound> bounds = {};

  bool isFull() const { return bounds.empty(); }
  bool stretches() const { return capacity == 1 && isFull(); }
  /// Adds the bounds of `other`.
  void unite(const Axis &other);
  bool operator==(const Axis &other) const;
};
using Shape = std::vector<Axis>;

/// The types that no tensor has. Their elements come out of bytes, and are
/// widened before all else.
enum class PackedType : uint8_t { I4, U4, F4E2M1, F8E8M0 };

/// A tile, or with an empty shape a scalar.
struct Tile {
  mlir::Value value;
  ElementType type;
  Shape shape = {};
  /// If it has such a type, each element is held in an `i8` or `u8`.
  std::optional<PackedType> packing = std::nullopt;
  /// See Untyped.h. A twin lapses when `value` is no longer its `original`.
  mlir::Value twin = nullptr, original = nullptr;
  /// Of 4-bit numbers that were cast from bytes: those, whichever way round the
  /// tile has since been turned.
  mlir::Value bytes = nullptr;

  int64_t getRank() const { return std::ssize(shape); }
  /// The same number in `f64`, or null if this has a type of its own.
  mlir::Value getTwin() const { return value == original ? twin : nullptr; }
  Tile withTwin(mlir::Value wide) const {
    return {value, type, shape, packing, wide, value};
  }
};

/// The positions `start + step * i`.
struct Span {
  mlir::Value start;
  int64_t step;
  Axis axis;
};

/// A tensor, with some of its indices fixed and the rest in any order.
struct View {
  struct Dim {
    mlir::Value extent;
    bool isConstant;
    /// Null unless the dimension is fixed.
    mlir::Value index = nullptr;
    /// In a `List`, what stands in place of an extent that each member has for
    /// itself.
    const ExtentExpr *declared = nullptr;
  };
  mlir::Value memory;
  ElementType type;
  bool isWritable;
  /// The parameter or `scratch` that it is a view of.
  SourceRange name;
  /// The dimensions of `memory`.
  std::vector<Dim> dims;
  /// Those that are not fixed, in the view's order.
  std::vector<unsigned> free;
  bool isPeers = false;
};

/// A `range`, or if it has a capacity a `tiles`.
struct Range {
  mlir::Value start, stop, step;
  std::optional<int64_t> capacity = std::nullopt;
  bool isReversed = false;
};

struct Tuple {
  /// Never null.
  std::shared_ptr<const std::vector<Object>> members;
  /// Its members and its levels, with those of nested tuples.
  int64_t count;
  unsigned depth = 1;
  int64_t weight = 0;

  explicit Tuple(std::vector<Object> objects);
  llvm::ArrayRef<Object> get() const;
};

/// A parameter's list of tensors, or what `zip` and `enumerate` make of some.
struct List {
  /// Its one member has the form of an item. In it a `View` of a whole list
  /// stands for that list's member, and `None` for the position.
  Tuple item;
  mlir::Value length;
  /// The kernel that declares all its extents, if one does.
  const Signature *owner;
};

/// What a name holds where reading it is an error.
struct Unreadable {
  enum class Why : uint8_t { Unset, MaybeUnset, Counter, WorkItem, Reported };
  Why why = Why::Unset;
  /// The statement that made it so.
  SourceRange where = {};
  /// The error to give, for `Reported`.
  std::shared_ptr<const Report> report = nullptr;
};

struct None {};
/// Of `limits::kIntegerBits` bits.
using Integer = llvm::APInt;
using String = std::shared_ptr<const std::string>;
using Function = const Closure *;

/// One of the above; or unknown, if it follows from an error that has been
/// reported or from a constant that is not bound. Whatever is computed from an
/// unknown object is unknown in turn, and draws no further error.
class Object {
  using Storage =
      std::variant<std::monostate, Unreadable, None, bool, Integer, double,
                   String, ElementType, PackedType, Tuple, Function,
                   const Builtin *, Tile, Span, View, Range, List>;
  template <typename T, typename... Ts>
  static constexpr bool isOneOf(const std::variant<Ts...> *) {
    return (std::is_same_v<T, Ts> || ...);
  }

public:
  Object();
  template <typename T>
    requires(isOneOf<T>(static_cast<Storage *>(nullptr)))
  Object(T value) : storage(std::in_place_type<T>, std::move(value)) {}
  /// Failures are unknown.
  Object(llvm::LogicalResult failure) : Object() {}
  Object(const Report &report) : Object() {}
  Object(llvm::FailureOr<Tile> tile);
  Object(const Object &other);
  Object(Object &&other) noexcept;
  Object &operator=(const Object &other);
  Object &operator=(Object &&other) noexcept;
  ~Object();

  bool isUnknown() const { return is<std::monostate>(); }
  template <typename... Ts>
  bool is() const {
    return (std::holds_alternative<Ts>(storage) || ...);
  }
  /// Null if it is something else.
  template <typename T>
  const T *as() const {
    return std::get_if<T>(&storage);
  }
  /// A constant bool, integer or float.
  bool isNumber() const { return is<bool, Integer, double>(); }
  bool hasSameKind(const Object &other) const {
    return storage.index() == other.storage.index();
  }

private:
  Storage storage;
};

/// An object, and the expression that gave it.
struct Operand : Object {
  Operand() = default;
  Operand(Object object, SourceRange range)
      : Object(std::move(object)), range(range) {}
  SourceRange range;
};

struct Frame;

/// A `def` or `lambda`, and where it was met.
struct Closure {
  const syntax::Function *definition;
  const Frame *parent;
  unsigned serial;
  /// For each parameter of a `def` or `lambda`.
  std::vector<std::optional<Object>> defaults = {};
  /// Only a kernel has one.
  std::optional<Signature> signature = std::nullopt;
  /// What its `@gradient` names.
  const Closure *gradient = nullptr;
};

Object makeInteger(int64_t value);
Object makeString(llvm::StringRef text);
Object makeObject(const Constant &constant);
/// Empty if `object` cannot be the value of a `const` parameter.
std::optional<Constant> getConstant(const Object &object);

/// A measure of the work of copying or comparing `object`.
int64_t getWeight(const Object &object);

llvm::SmallVector<int64_t> getCapacities(const Shape &shape);

/// Whether one object can take the other's place at a join: they are equal but
/// for their SSA values.
bool haveSameType(const Object &a, const Object &b);

/// Returns `object` with each SSA value that a join may pass replaced by what
/// `map` gives for it. Objects of one type have theirs in the same order.
Object
mapValues(const Object &object,
          llvm::function_ref<mlir::Value(mlir::Value, bool isLength)> map);

/// For messages: "an f32 tile of shape [n: 64, 128]", "the constant 3".
std::string describe(const Object &object);
std::string describe(const Shape &shape);
/// A constant as `print` shows it.
std::string formatConstant(const Object &object);

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_OBJECT_H
