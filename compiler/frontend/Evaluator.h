#ifndef TILEC_COMPILER_FRONTEND_EVALUATOR_H
#define TILEC_COMPILER_FRONTEND_EVALUATOR_H

#include "compiler/frontend/Builtins.h"
#include "compiler/frontend/Flow.h"
#include "runtime/kernel/Specialization.h"

#include "llvm/ADT/StringSet.h"

namespace tilec::frontend {

/// Owns closures and the frames that they read, which point at one another.
struct Heap {
  std::deque<Closure> closures;
  std::vector<std::unique_ptr<Frame>> frames;
};

/// Walks the syntax tree once for each time that a piece of it is inlined or
/// unrolled, checking it and building its IR as it goes.
class Evaluator {
public:
  Evaluator(Emitter &e, Heap &heap) : e(e), flow(e), heap(heap) {}

  /// Runs the top level of a file, and returns its names. `getImport` gives
  /// those of a file that it imports, or null if that could not be read.
  const Frame *runFile(
      const syntax::Module &module, llvm::ArrayRef<std::string> opaqueNames,
      llvm::function_ref<const Frame *(const syntax::ImportStmt &)> getImport);

  /// Adds the arguments of `kernel` to the function, and builds its body.
  /// Returns the arguments' names. If `isPartial`, the constants and types that
  /// `specialization` lacks are unknown.
  std::vector<llvm::StringRef> runKernel(const Closure &kernel,
                                         const Specialization &specialization,
                                         bool isPartial);

  // Expressions.cpp
  /// A tuple that `isIndexed` costs nothing for the members that are not taken.
  Operand evaluate(const syntax::Expr &expr, bool isIndexed = false);
  /// What `name` holds here; empty if nothing of that name exists.
  std::optional<Object> lookUp(llvm::StringRef name) const;

private:
  struct LoopLabels {
    const Label *next;
    /// Null for a grid.
    const Label *exit;
  };

  /// A call that is being inlined, or the top level of a file.
  struct Activation {
    Frame *frame;
    const Activation *caller = nullptr;
    const syntax::Function *definition = nullptr;
    /// The functions among its arguments.
    std::vector<Object> functions = {};
    const Label *end = nullptr;
    std::vector<LoopLabels> loops = {};
    /// Set outside the grids that are open, so not to be rebound in them.
    llvm::StringSet<> hostNames = {};
    /// A jump in it was passed over, because its condition was unknown.
    bool isUncertain = false;
    /// Only a kernel has one.
    const Signature *signature = nullptr;
  };

  /// Counts a level of recursion, for as long as it lives.
  class Descent {
  public:
    Descent(Evaluator &evaluator, SourceRange site);
    Descent(const Descent &) = delete;
    Descent &operator=(const Descent &) = delete;
    ~Descent() { --evaluator.depth; }

  private:
    Evaluator &evaluator;
  };

  // Expressions.cpp
  Object evaluateName(const syntax::NameExpr &expr);
  Object reportUnknownName(SourceRange range);
  Object evaluateTuple(const syntax::TupleExpr &expr);
  Object evaluateUnary(const syntax::UnaryExpr &expr);
  Object evaluateBinary(const syntax::BinaryExpr &expr);
  Object evaluateComparison(const syntax::ComparisonExpr &expr);
  Object evaluateLogical(const syntax::LogicalExpr &expr, bool isCondition);
  Object evaluateConditional(const syntax::ConditionalExpr &expr);
  /// A constant `bool`, or a `bool` scalar.
  Object evaluateCondition(const syntax::Expr &expr);
  Operand evaluateOwner(const syntax::AttributeExpr &expr);
  Object getAttribute(const Operand &owner, SourceRange name);
  /// The bounds of slices must be constant, unless they `mayMove`.
  mlir::FailureOr<std::vector<Index>>
  evaluateIndices(const syntax::SubscriptExpr &expr, bool mayMove = false);
  /// The elements of a tensor that `expr` names, without loading them.
  mlir::FailureOr<Place> evaluatePlace(const syntax::Expr &expr, bool isTarget);

  // Statements.cpp
  void execute(const syntax::Block &block);
  void execute(const syntax::Stmt &statement);
  void assign(const syntax::Expr &target, const Operand &value,
              SourceRange statement);
  /// The name of the tile of which `target` is a part, if it is one of this
  /// function's.
  const syntax::NameExpr *findUpdatedTile(const syntax::Expr &target) const;
  /// Rebinds that name. `getPart` is given the part as it is, if it asks for
  /// it.
  void updateTile(
      const syntax::Expr &target, SourceRange statement,
      llvm::function_ref<Operand(llvm::function_ref<Operand()>)> getPart);
  void bind(SourceRange name, Variable variable);
  void forget(const syntax::Compound &statement);
  void executeUpdate(const syntax::UpdateStmt &statement);
  void executeAssert(const syntax::AssertStmt &statement);
  void executeJump(const syntax::JumpStmt &statement);
  void executeIf(const syntax::IfStmt &statement);
  void executeImport(const syntax::ImportStmt &statement, const Frame *source);

  // LostStores.cpp
  /// A name, and the view that it held before a statement.
  using HeldView = std::pair<llvm::StringRef, View>;
  std::vector<HeldView>
  findViews(const syntax::Stmt &statement,
            llvm::ArrayRef<const syntax::Expr *> targets) const;
  void checkRebinding(const syntax::Stmt &statement, const HeldView &old);
  bool hasDroppedResult(const HeldView &old) const;
  void checkUpdatesAreRead(const syntax::Stmt &statement,
                           llvm::ArrayRef<const syntax::Expr *> targets);
  void checkOutputsAreStored();

  // Loops.cpp
  /// The names that `statement` may rebind: those that it assigns, and the
  /// tiles of which it updates a part.
  llvm::ArrayRef<llvm::StringRef>
  listRebound(const syntax::Compound &statement);
  Label getLabel(const syntax::Compound &statement);
  void executeLoopBody(const syntax::Block &body, LoopLabels labels);
  void executeWhile(const syntax::WhileStmt &loop);
  void executeFor(const syntax::ForStmt &loop);
  void executeUnrolled(const syntax::ForStmt &loop, const Tuple &members);
  void executeCounted(const syntax::ForStmt &loop, const Range *range,
                      const List *list = nullptr);
  void retireCounters(const syntax::ForStmt &loop);

  // Grids.cpp
  void executeGrid(const syntax::ForStmt &loop, const syntax::CallExpr &call);

  // Calls.cpp
  Object define(const syntax::Function &definition);
  std::vector<Argument>
  evaluateArguments(llvm::ArrayRef<syntax::CallExpr::Argument> arguments);
  Object evaluateCall(const syntax::CallExpr &call);
  Object callMethod(const Operand &owner, const syntax::CallExpr &call);
  Object invoke(const Operand &callee, llvm::ArrayRef<Argument> arguments);
  Object callBuiltin(const Builtin &builtin, llvm::ArrayRef<Argument> arguments,
                     std::optional<Place> place);
  Object callFunction(const Closure &function,
                      llvm::ArrayRef<Argument> arguments);
  /// Builds the body of `function` in `frame`, which holds its parameters.
  Object inlineBody(const Closure &function, std::unique_ptr<Frame> frame,
                    std::vector<Object> functions = {});

  // Gradients.cpp
  /// Null if `definition` declares none, or on an error.
  const Closure *findGradient(const syntax::Function &definition);
  /// Gives `result` the derivative that `function` declares.
  Object applyGradient(const Closure &function,
                       llvm::ArrayRef<Argument> arguments, Object result);

  // Kernels.cpp
  Object callKernel(const Closure &kernel, llvm::ArrayRef<Argument> arguments);

  Emitter &e;
  Flow flow;
  Heap &heap;
  Activation *current = nullptr;
  unsigned depth = 0;
  /// The `tile.grid`s that are open, outermost first.
  llvm::SmallVector<mlir::Operation *, 2> grids;
  /// The statements that have rebound a name from a view, each with that view
  /// if the name is never read again.
  llvm::DenseMap<std::pair<const syntax::Stmt *, llvm::StringRef>,
                 std::optional<View>>
      rebindings;
  /// The parts of tiles whose updates have been checked.
  llvm::DenseSet<const syntax::Expr *> checkedUpdates;
  /// What `listRebound` has given out.
  std::deque<std::vector<llvm::StringRef>> nameLists;
};

/// Reads the annotations and defaults of a kernel that is being defined.
mlir::FailureOr<Signature> readSignature(Emitter &e, Evaluator &evaluator,
                                         const syntax::Function &kernel);

/// Calls `accept` with a choice among each of `counts`, the last changing
/// fastest, until it returns true. Returns whether it did.
bool findCombination(llvm::ArrayRef<size_t> counts,
                     llvm::function_ref<bool(llvm::ArrayRef<size_t>)> accept);

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_EVALUATOR_H
