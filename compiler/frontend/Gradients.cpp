// `@gradient(g)` on a function `f` says that `f(x)` has the derivative of
// `g(f(x), x)`, in which `f(x)` counts as a constant. That holds for one
// differentiation: to the next, the result is a function of `x` again. So `g`
// is built once for each, the last first.

#include "compiler/frontend/Gradients.h"

#include "compiler/frontend/Evaluator.h"
#include "compiler/frontend/Tiles.h"
#include "compiler/syntax/Uses.h"
#include "dialects/diff/DiffOps.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tilec::frontend {

Object hold(Emitter &e, const Object &object, int64_t order) {
  if (const auto *tuple = object.as<Tuple>()) {
    std::vector<Object> members;
    for (const Object &member : tuple->get())
      members.push_back(hold(e, member, order));
    return Tuple(std::move(members));
  }
  if (e.differentiations == 0 && !object.is<View>())
    return object;
  FailureOr<Tile> tile = object.is<Tile, View>()
                             ? expectTile(e, {object, e.site})
                             : FailureOr<Tile>();
  if (failed(tile))
    return object.is<View>() ? Object() : object;
  if (isFloat(tile->type) && e.differentiations > 0)
    tile->value = e.create<diff::HoldOp>(tile->value, order);
  return tile;
}

bool reachesDeclaredGradient(const Closure &function) {
  SetVector<const Closure *> reached;
  reached.insert(&function);
  bool isDeclared = false;
  for (size_t next = 0; next < reached.size() && !isDeclared; ++next) {
    const Closure &own = *reached[next];
    isDeclared = own.gradient && !own.signature;
    syntax::walk(own.definition->body, [&](const syntax::Node &node) {
      const syntax::Function *nested = syntax::getFunction(node);
      isDeclared |= nested && nested->gradient;
      const auto *name = dyn_cast<syntax::NameExpr>(&node);
      for (const Frame *frame = own.parent; name && frame;
           frame = frame->parent)
        if (auto found = frame->variables.find(name->name);
            found != frame->variables.end())
          if (const auto *called = found->second.object.as<Function>())
            reached.insert(*called);
    });
  }
  return isDeclared;
}

const Closure *Evaluator::findGradient(const syntax::Function &definition) {
  if (!definition.gradient)
    return nullptr;
  Operand named = evaluate(*definition.gradient);
  const auto *function = named.as<Function>();
  if (function && (*function)->definition->isKernel == definition.isKernel)
    return *function;
  if (!named.isUnknown())
    e.error(named.range, "the gradient of {0} must be {0}, but this is {1}",
            definition.isKernel ? "a kernel" : "a plain function",
            function ? "not" : describe(named));
  return nullptr;
}

static Object declare(Emitter &e, const Object &value, const Operand &surrogate,
                      int64_t order) {
  const auto *tuple = value.as<Tuple>(), *others = surrogate.as<Tuple>();
  if (tuple && others && tuple->get().size() == others->get().size()) {
    std::vector<Object> members;
    for (auto [member, other] : llvm::zip_equal(tuple->get(), others->get()))
      members.push_back(declare(e, member, {other, surrogate.range}, order));
    return Tuple(std::move(members));
  }
  const auto *tile = value.as<Tile>(), *other = surrogate.as<Tile>();
  if (!tuple && (!tile || !isFloat(tile->type)))
    return value;
  if (surrogate.isNumber() || surrogate.is<None>())
    return hold(e, value, order);
  if (!tile || !other || other->value.getType() != tile->value.getType())
    return surrogate.isUnknown()
               ? Object()
               : e.error(surrogate.range,
                         "this gradient gives {} where its function gives {}",
                         describe(surrogate), describe(value));
  Tile declared = *tile;
  declared.value = e.create<diff::DeclareOp>(tile->value, other->value, order);
  return declared;
}

Object Evaluator::applyGradient(const Closure &function,
                                ArrayRef<Argument> arguments, Object result) {
  SourceRange named = function.definition->gradient->range;
  for (int64_t order = e.differentiations; order > 0 && !result.isUnknown();
       --order) {
    llvm::SaveAndRestore declaring(e.declaredOrder, order);
    std::vector<Argument> passed{{{hold(e, result, order), named}}};
    llvm::append_range(passed, arguments);
    result = declare(e, result,
                     {callFunction(*function.gradient, passed), named}, order);
  }
  return result;
}

} // namespace tilec::frontend
