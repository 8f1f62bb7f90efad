/// From the arguments that a caller gives to a value for every parameter.
///
/// For `copy(x: Tensor[T, N], y: Out[T, N], B: const = tune(64, 128))`, the
/// arguments `x` and `y` bind `T` and `N`, and leave `B` to the compiler:
///
///   Binder binder(signature);     // once
///   call.bind(binder, arguments); // for each call
///   call.complete();
///   variants[call.getKey()].run(call, stream);
///
/// A `Call` that is used again allocates nothing.

#ifndef TILEC_RUNTIME_KERNEL_CALL_H
#define TILEC_RUNTIME_KERNEL_CALL_H

#include "runtime/kernel/Binder.h"
#include "tilec/Error.h"

#include <utility>

namespace tilec {

/// A fault in a call's arguments. The message says nothing of where: whoever
/// has the source adds that.
class ArgumentError : public Error {
public:
  /// Whether callers get a `TypeError` or a `ValueError`.
  enum class Fault : uint8_t { Type, Value };

  ArgumentError(const std::string &message, int parameter,
                Fault fault = Fault::Value)
      : Error(message), parameter(parameter), fault(fault) {}

  /// The parameter at fault, or -1 for the call as a whole.
  int parameter;
  Fault fault;
};

/// Nothing if `value` is a tensor, a list, None or too large for an i64.
std::optional<Constant> toConstant(const ArgumentValue &value);

/// Parameters are numbered as in the signature. Every fault is thrown as an
/// `ArgumentError`.
class Call {
public:
  /// Takes the arguments that there are, infers what they imply, applies the
  /// defaults, and checks that all agree. `binder` and any strings must last
  /// while the call is in use.
  void bind(const Binder &binder, std::span<const NamedValue> arguments);

  /// A quick `bind` and `complete`, for a complete call and arguments with the
  /// outline of its own. Fails if they overlap differently.
  bool rebind(std::span<const NamedValue> arguments);

  /// Checks that nothing is missing but `Out`s.
  void checkInputs() const;

  /// Checks that nothing is missing, and derives the key. Only `tune`
  /// parameters, and names that no tensor but a `None` uses, may stay unbound.
  void complete();

  /// Gives the tensors that are left out the addresses and strides of aligned,
  /// row-major, separate ones, and derives the key. Such a call cannot run, but
  /// names a variant to compile. With `overlaps` they need not be separate.
  /// The optional tensors in `present` count as left out, and not as `None`.
  void completeForCompiling(bool overlaps = false,
                            std::span<const int> present = {});

  const Signature &getSignature() const { return binder->signature; }
  bool isBound(int parameter) const { return bindings[parameter].bound; }

  /// Null unless a tensor was passed. Its `...` is one dimension.
  const TensorView *getTensor(int parameter) const;

  /// A tensor that was passed, or the members of a list.
  TensorList getTensors(int parameter) const;

  /// Of a tensor, a list or a scalar.
  ElementType getElementType(int parameter) const;

  /// The bits of a scalar or an extent, in its own type.
  uint64_t getBits(int parameter) const;

  /// The type and shape that a tensor must have, with the strides of a dense
  /// one. This is how to allocate one that was left out, so its `...` is not
  /// merged.
  TensorView describe(int parameter) const;

  /// The same for each member of a list, or else for the one tensor.
  std::vector<TensorView> describeAll(int parameter) const;

  /// The constants and types that are bound.
  std::map<std::string, Constant> getConstants() const;

  /// Equal for two complete calls just when their specializations are.
  const std::string &getKey() const { return key; }
  Specialization getSpecialization() const;

  /// Points a tensor of a complete call at a copy that is aligned alike.
  void relocate(int parameter, uint64_t address, size_t member = 0);

  /// Such as `T is f32, as in 'a'`.
  std::string explainBinding(int parameter) const;

private:
  struct Binding {
    bool bound = false;
    ArgumentValue value;
    /// The tensor that implied the value, or -1, and along which dimension.
    int source = -1, sourceDim = 0, sourceMember = 0;
    TensorFacts facts;
    /// Of a tensor, the addresses that it spans.
    uint64_t begin = 0, end = 0;
    bool overlapsItself = false;
    /// Of a list. What its `value` refers to is the caller's, and may be gone.
    std::vector<TensorView> members;
  };

  /// What the members at one position of the lists have implied.
  struct Position {
    std::vector<std::pair<int, Binding>> extents;
    std::optional<std::vector<int64_t>> leading;
  };

  const Parameter &getParameter(int index) const {
    return getSignature().parameters[index];
  }
  int getCount() const { return static_cast<int>(bindings.size()); }

  int findParameter(const NamedValue &argument, size_t position) const;
  void assign(int parameter, const ArgumentValue &value);
  /// Whether a tensor or a list was passed.
  bool isPresent(int parameter) const;
  /// For messages. A list's is that of one member.
  std::string getName(int parameter, int member) const;
  std::string getName(int parameter) const {
    return getName(parameter, visited);
  }
  void inferFrom(int parameter);
  void checkLayout(int parameter);
  void bindLeading(int parameter);
  /// How the caller numbers a dimension of a tensor's annotation.
  int numberDim(int parameter, int dim) const;
  void inferType(int parameter, ElementType type);
  void inferExtent(int parameter, int dim, int64_t extent);
  void applyDefault(int parameter);
  void checkExpressions(int parameter) const;

  /// Nothing if a name is unbound; `unbound` is then its parameter.
  std::optional<int64_t> evaluate(const ExtentExpr &extent, int &unbound) const;
  int64_t getExtent(int parameter) const;
  bool isNeeded(int parameter) const;

  // CallKey.cpp
  bool findOverlap() const;
  void deriveKey();

  // Lists.cpp
  void bindLength(int list);
  void inferFromLists();
  void checkListExpressions();
  /// Until `leave`, each list reads as its member at `position`.
  void visit(int position);
  void leave();
  /// Leaves each extent that members have for themselves as it is for the
  /// largest, which is what tuning goes by.
  void bindLargestMembers();
  TensorFacts deriveListFacts(int list);
  bool findOverlapWithLists() const;

  [[noreturn]] void failUnbound(int parameter) const;

  const Binder *binder = nullptr;
  std::vector<Binding> bindings;
  /// The parameter of each argument.
  std::vector<int> places;
  /// What `...` stands for, once a tensor has said.
  std::optional<std::vector<int64_t>> leading;
  int leadingSource = -1;
  std::vector<Position> positions;
  int visited = -1;
  bool mayOverlap = false;
  std::string key;
};

} // namespace tilec

#endif // TILEC_RUNTIME_KERNEL_CALL_H
