#ifndef TILEC_COMPILER_FRONTEND_EMITTER_H
#define TILEC_COMPILER_FRONTEND_EMITTER_H

#include "compiler/frontend/Object.h"
#include "compiler/syntax/Limits.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"

namespace tilec::frontend {

/// Builds the ops of one function, and reports its faults. Both happen at the
/// `site`: the piece of source that the evaluator is working on.
class Emitter : mlir::OpBuilder::Listener {
public:
  /// `entry` is the function's block. Serials count on from `lastSerial`.
  Emitter(mlir::MLIRContext &context, mlir::Block &entry,
          syntax::Reporter &reporter, unsigned lastSerial)
      : builder(&context, this), reporter(reporter), entry(entry),
        lastSerial(lastSerial) {
    builder.setInsertionPointToEnd(&entry);
  }
  Emitter(const Emitter &) = delete;
  Emitter &operator=(const Emitter &) = delete;
  ~Emitter() override = default;

  mlir::OpBuilder builder;
  syntax::Reporter &reporter;
  SourceRange site;
  /// The calls being inlined, outermost first.
  std::vector<SourceRange> calls;
  /// Whether the code is inside a `grid` loop.
  bool isOnDevice = false;
  /// Whether a writable argument may share memory with another.
  bool mayOverlap = false;
  /// How many low bits of an extent the launcher has found to be 0.
  llvm::DenseMap<mlir::Value, unsigned> extentZeros;
  /// The type of a float that meets none. It is `f64` while a twin is built.
  ElementType defaultFloat = ElementType::F32;
  /// What `rank()` and `world()` give, if the kernel has them.
  std::optional<Object> rank, world;
  /// As in `BuildOptions` and `BuildResult`.
  int64_t calledCandidate = 1, differentiations = 0;
  bool hasLaterCandidates = false;
  /// The differentiation whose declared gradient is being built, or else 0.
  int64_t declaredOrder = 0;
  /// Hears what each expression gives and each name is set to, with the
  /// outermost call that led there.
  using Observer =
      llvm::function_ref<void(SourceRange, const Object &, SourceRange call)>;
  Observer observer = nullptr;

  void observe(SourceRange range, const Object &object) const {
    if (observer)
      observer(range, object, calls.empty() ? SourceRange() : calls.front());
  }

  mlir::Location getLocation();
  template <typename Op, typename... Args>
  Op create(Args &&...args) {
    return Op::create(builder, getLocation(), std::forward<Args>(args)...);
  }
  /// Makes an op that needs nothing where all code can see it.
  template <typename Op, typename... Args>
  Op createAtEntry(Args &&...args) {
    mlir::OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(&entry);
    return create<Op>(std::forward<Args>(args)...);
  }
  mlir::Type getType(ElementType type, const Shape &shape = {});

  /// A scalar or splat. Equal scalars are one value, made at the entry.
  mlir::Value createConstant(mlir::TypedAttr element, mlir::Type type);
  /// A constant of an integer or float `type`, which may be a tile's.
  mlir::Value createInteger(int64_t value, mlir::Type type);
  mlir::Value createFloat(double value, mlir::Type type);
  mlir::Value createZero(mlir::Type type);
  mlir::Value createBool(bool value) {
    return createInteger(value, builder.getI1Type());
  }
  mlir::Value createIndex(int64_t value) {
    return createInteger(value, builder.getI64Type());
  }

  /// Wrapping arithmetic on `i64` positions, which leaves out what is idle.
  mlir::Value add(mlir::Value a, mlir::Value b);
  mlir::Value subtract(mlir::Value a, mlir::Value b);
  mlir::Value multiply(mlir::Value a, mlir::Value b);
  mlir::Value compare(mlir::arith::CmpIPredicate predicate, mlir::Value a,
                      mlir::Value b);
  mlir::Value compare(mlir::arith::CmpFPredicate predicate, mlir::Value a,
                      mlir::Value b);
  mlir::Value select(mlir::Value condition, mlir::Value a, mlir::Value b);

  template <typename... Args>
  Report &error(SourceRange range, const char *format, Args &&...args) {
    return report(Report::error(range, format, args...));
  }
  /// Adds the calls that led here, and reports.
  Report &report(Report report);

  /// Later objects have higher serials.
  unsigned takeSerial() { return ++lastSerial; }
  unsigned getLastSerial() const { return lastSerial; }

  /// Counts work against `limits::kSteps`, and halts when that is passed.
  void charge(int64_t cost);
  /// Counts the work of handling `object`, which is nothing unless it is huge.
  void charge(const Object &object) { charge(getWeight(object) / 8); }
  int64_t getSteps() const { return steps; }
  int64_t getOpCount() const { return opCount; }
  /// Gives up: nothing more is evaluated, and the IR is of no use.
  void halt() { halted = true; }
  bool isHalted() const { return halted || reporter.isFull(); }

private:
  void notifyOperationInserted(mlir::Operation *op,
                               mlir::OpBuilder::InsertPoint previous) override;

  mlir::Block &entry;
  llvm::DenseMap<mlir::Attribute, mlir::Value> scalars;
  SourceRange locatedSite;
  mlir::LocationAttr location;
  unsigned lastSerial;
  int64_t steps = 0, opCount = 0;
  bool halted = false;
};

/// The value of a constant integer or splat, sign-extended.
std::optional<int64_t> matchInteger(mlir::Value value);

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_EMITTER_H
