#ifndef TILEC_COMPILER_HOST_PLANBUILDER_H
#define TILEC_COMPILER_HOST_PLANBUILDER_H

#include "runtime/plan/LaunchPlan.h"

#include "mlir/IR/Value.h"
#include "mlir/IR/ValueRange.h"

#include <map>

namespace tilec::host {

using plan::Register;

/// The element type that a scalar of `type` is, if there is one. An `i1` is a
/// `Bool`, whatever `isSigned` says.
std::optional<ElementType> getElementType(mlir::Type type,
                                          bool isSigned = false);

/// Appends steps to a plan, and knows which registers hold each value.
class PlanBuilder {
public:
  /// How many registers a value of `type` takes, or 0 if host code has none.
  static uint32_t getSize(mlir::Type type);

  Register allocate(uint32_t count = 1);
  Register getConstant(uint64_t bits);

  /// Gives `value` registers of its own.
  Register define(mlir::Value value);
  /// Says that `value` is what `first` and those after it hold.
  void bind(mlir::Value value, Register first) { places[value] = first; }
  Register get(mlir::Value value) const { return places.at(value); }

  void append(plan::Step step) { plan.steps.push_back(std::move(step)); }
  Register compute(Opcode opcode, ElementType type, Register a, Register b = 0,
                   Register c = 0);
  Register compare(uint8_t relations, ElementType type, Register a, Register b);
  Register convert(ElementType from, ElementType to, Register source);
  Register select(Register condition, Register ifTrue, Register ifFalse,
                  uint32_t count = 1);

  /// Copies every source to its target, all at one time.
  void assign(mlir::ValueRange targets, mlir::ValueRange sources);

  /// The number of the next step.
  uint32_t getPosition() const { return plan.steps.size(); }
  /// Starts a forward jump, which `land` ends.
  uint32_t jumpUnless(Register condition);
  void land(uint32_t jump);
  void jumpBack(uint32_t target);

  void addInput(int parameter, mlir::Value value);
  plan::LaunchPlan take() { return std::move(plan); }

private:
  plan::LaunchPlan plan;
  llvm::DenseMap<mlir::Value, Register> places;
  std::map<uint64_t, Register> constants;
};

/// Translates an `arith` or `math` op or a `tile.convert`. Returns false,
/// silently, for any other.
bool translateScalarOp(PlanBuilder &builder, mlir::Operation *op);

} // namespace tilec::host

#endif // TILEC_COMPILER_HOST_PLANBUILDER_H
