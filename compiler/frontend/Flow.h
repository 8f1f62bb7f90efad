/// Turns Python's jumps into structured control flow.
///
/// A run-time condition forks: it makes an `scf.if` that is left open, with no
/// results and no terminators. A path ends in a jump to a label, which records
/// an edge: the block, and what the label's names hold there. Open `if`s and
/// edges form a tree, which stays open until the label is reached.
///
///   for i in range(n):        fork a
///       if a: continue          edge to `next`
///       if b: x = 1           else fork b
///       f(x)                      edge to `after`, twice: join, and x is its
///       result
///                               f(x), then an edge to `next`: join
///
/// If a label has one edge, as the end of the first `if` does, building simply
/// goes on in that edge's block, so an early exit costs no flag. If it has
/// more, their types are unified and the tree is closed with results. Edges
/// that lead further out pass through as a flag and their values, and fork
/// again below.

#ifndef TILEC_COMPILER_FRONTEND_FLOW_H
#define TILEC_COMPILER_FRONTEND_FLOW_H

#include "compiler/frontend/Join.h"

#include <map>

namespace tilec::frontend {

/// The names of one call, or of one file.
struct Frame {
  const Frame *parent;
  /// Those that belong to this frame even while they are unset.
  const syntax::NameSet *locals;
  std::map<llvm::StringRef, Variable> variables = {};
};

/// Where jumps lead. Labels are told apart by address.
struct Label {
  Frame *frame;
  /// All the names that may differ between its edges.
  llvm::ArrayRef<llvm::StringRef> names;
  SourceRange range;
};

struct Edge {
  const Label *target;
  mlir::Block *block;
  /// One for each of the target's names, and last the value that is passed.
  std::vector<Variable> variables;
};

/// Closes a tree of open `if`s, and passes columns of values out of it.
class Funnel {
public:
  /// `edges` are all the leaves of the tree, which ends `root`.
  Funnel(const Join &join, mlir::Block *root, std::vector<Edge> edges)
      : join(join), root(root), edges(std::move(edges)),
        rows(this->edges.size()) {}

  std::vector<Edge> &getEdges() { return edges; }
  size_t getWidth() const { return width; }
  /// The new column may hold anything on the edges where it is not set.
  size_t addColumn() { return width++; }
  void set(size_t edge, size_t column, mlir::Value value);
  /// Adds a column that is true on just the edges that `isSet` accepts.
  size_t addFlag(llvm::function_ref<bool(size_t edge)> isSet);
  /// Arranges for `edge` and its values to be taken up again outside.
  void passThrough(size_t edge);

  /// Returns the columns as they stand at the end of `root`; null if never set.
  llvm::SmallVector<mlir::Value> close();

  /// An edge that passed through, and whether it was taken.
  struct Passage {
    Edge edge;
    mlir::Value flag;
  };
  /// `results` are the columns, where the edges will go on.
  std::vector<Passage> takePassages(llvm::ArrayRef<mlir::Value> results);

private:
  using Row = llvm::SmallVector<mlir::Value>;
  Row closeBlock(mlir::Block *block,
                 const llvm::DenseMap<mlir::Block *, size_t> &leaves);

  const Join &join;
  mlir::Block *root;
  std::vector<Edge> edges;
  std::vector<Row> rows;
  size_t width = 0;
  /// For each edge that passes through, its number and its flag's column.
  std::vector<std::pair<size_t, size_t>> passing;
  llvm::DenseMap<mlir::Value, size_t> passedValues;
};

class Flow {
public:
  explicit Flow(Emitter &e) : e(e) {}

  /// The start of a statement, to which its label's edges are traced back.
  struct Mark {
    mlir::Block *block;
    size_t edgeCount;
    unsigned serial;
  };
  Mark mark() const {
    return {e.builder.getInsertionBlock(), edges.size(), e.getLastSerial()};
  }

  /// False from a jump until building resumes.
  bool isReachable() const { return reachable; }
  void resume(mlir::Block *block);
  /// Goes on where `condition` holds. Returns the block for where it does not.
  mlir::Block *fork(mlir::Value condition);
  /// Ends the path, unless it has ended. `value` is an expression's or a
  /// call's.
  void jump(const Label &target, const Operand &value = {None{}, {}});
  /// Goes on where the edges to `label` meet, and returns the value they pass.
  Object join(const Label &label, Mark start);
  /// Forks on each flag, and puts the edges back. If `isExhaustive` the last
  /// one needs no test, and no path is left.
  void reopen(llvm::MutableArrayRef<Funnel::Passage> passages,
              bool isExhaustive);
  /// Removes and returns the edges that were made after `start`.
  std::vector<Edge> takeEdges(Mark start);
  /// Reports an error, and halts, if a new region would lie too deep.
  void checkNesting();

  std::vector<Variable> snapshot(const Label &label);
  void restore(const Label &label, llvm::ArrayRef<Variable> variables);

private:
  Emitter &e;
  std::vector<Edge> edges;
  bool reachable = true;
};

} // namespace tilec::frontend

#endif // TILEC_COMPILER_FRONTEND_FLOW_H
