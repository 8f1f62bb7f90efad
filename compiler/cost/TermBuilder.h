#ifndef TILEC_COMPILER_COST_TERMBUILDER_H
#define TILEC_COMPILER_COST_TERMBUILDER_H

#include "compiler/cost/Costs.h"
#include "compiler/host/PlanBuilder.h"
#include "dialects/tile/TileOps.h"

namespace tilec::cost {

inline Sampled repeat(Term term) { return {term, term, term, term}; }

/// Turns a kernel's scalars into terms. A grid's index stands for its value in
/// each sampled item, and a loop's counter for its value half-way through.
class TermBuilder {
public:
  TermBuilder(const Signature &signature, bool knowsScalars)
      : signature(signature), knowsScalars(knowsScalars) {}

  /// The index in the signature of an argument of the kernel, else -1.
  int findParameter(mlir::Value value);

  /// Nothing if `value` depends on memory, or on an earlier iteration of a
  /// loop.
  std::optional<Sampled> get(mlir::Value value);
  /// Says that `index` runs from 0 below `count`.
  void bindIndex(mlir::Value index, const Sampled &count);
  std::optional<Sampled> countIterations(mlir::scf::ForOp loop);

  Sampled getConstant(int64_t value);
  Sampled compute(Opcode opcode, const Sampled &a, const Sampled &b);
  Sampled compute(Opcode opcode, const Sampled &a, int64_t b) {
    return compute(opcode, a, getConstant(b));
  }

  plan::LaunchPlan take() { return builder.take(); }

private:
  std::optional<Sampled> translate(mlir::Value value);
  /// Calls `make` for each sample, but only once if no operand varies.
  static Sampled
  forEachSample(llvm::ArrayRef<Sampled> operands,
                llvm::function_ref<Term(llvm::ArrayRef<Term>)> make);

  const Signature &signature;
  bool knowsScalars;
  host::PlanBuilder builder;
  llvm::DenseMap<mlir::Value, std::optional<Sampled>> known;
  int depth = 0;
};

} // namespace tilec::cost

#endif // TILEC_COMPILER_COST_TERMBUILDER_H
