#include "compiler/frontend/Evaluator.h"
#include "compiler/frontend/Packing.h"
#include "compiler/frontend/Untyped.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tilec::frontend {

using syntax::AttributeExpr;
using syntax::CallExpr;

Object Evaluator::define(const syntax::Function &definition) {
  Closure *closure =
      &heap.closures.emplace_back(&definition, current->frame, e.takeSerial());
  e.charge(std::ssize(definition.parameters));
  closure->gradient = findGradient(definition);
  if (definition.isKernel) {
    size_t reportCount = e.reporter.size();
    FailureOr<Signature> signature = readSignature(e, *this, definition);
    if (definition.isBroken)
      e.reporter.takeAfter(reportCount);
    if (failed(signature))
      return failure();
    closure->signature = std::move(*signature);
    return Function(closure);
  }
  for (const syntax::Function::Parameter &parameter : definition.parameters) {
    closure->defaults.emplace_back();
    if (parameter.defaultValue)
      closure->defaults.back() = evaluate(*parameter.defaultValue);
  }
  return Function(closure);
}

std::vector<Argument>
Evaluator::evaluateArguments(ArrayRef<CallExpr::Argument> arguments) {
  std::vector<Argument> values;
  for (const CallExpr::Argument &argument : arguments)
    values.push_back({evaluate(*argument.value), argument.keyword});
  return values;
}

Object Evaluator::evaluateCall(const CallExpr &call) {
  Operand callee;
  if (const auto *method = dyn_cast<AttributeExpr>(call.callee)) {
    Operand owner = evaluateOwner(*method);
    if (method->name.getText() == "to" || method->name.getText() == "bitcast")
      return callMethod(owner, call);
    e.site = method->range;
    callee = {getAttribute(owner, method->name), method->range};
  } else {
    callee = evaluate(*call.callee);
  }
  if (callee.isUnknown())
    return failure();

  const auto *builtin = callee.as<const Builtin *>();
  if (builtin && (*builtin)->takesPlace() && !call.arguments.empty() &&
      !call.arguments.front().keyword) {
    const syntax::Expr &first = *call.arguments.front().value;
    FailureOr<Place> place = evaluatePlace(first, /*isTarget=*/false);
    std::vector<Argument> arguments =
        evaluateArguments(ArrayRef(call.arguments).drop_front());
    arguments.insert(arguments.begin(),
                     {{succeeded(place) ? None{} : Object(), first.range}});
    e.site = call.range;
    return callBuiltin(**builtin, arguments, std::move(place));
  }
  std::vector<Argument> arguments = evaluateArguments(call.arguments);
  e.site = call.range;
  return invoke(callee, arguments);
}

/// `.to` of a constant is exact up to its one rounding, whatever its size.
static Object convertConstant(Emitter &e, const Operand &number,
                              ElementType type) {
  if (type == ElementType::Bool)
    return materialize(e, {getDouble(number) != 0, number.range}, type);
  if (fitConstant(e, number, type))
    return materialize(e, number, type);
  if (isInteger(type) && !number.is<double>()) {
    auto low =
        static_cast<int64_t>(getInteger(number).extractBitsAsZExtValue(64, 0));
    return Tile{e.createInteger(low, e.getType(type)), type};
  }
  return convert(e,
                 {e.createFloat(getDouble(number), e.builder.getF64Type()),
                  ElementType::F64},
                 type);
}

Object Evaluator::callMethod(const Operand &owner, const CallExpr &call) {
  StringRef name = cast<AttributeExpr>(call.callee)->name.getText();
  std::vector<Argument> arguments = evaluateArguments(call.arguments);
  e.site = call.range;
  FailureOr<std::vector<const Argument *>> matched =
      ParameterList::parse("type").match(e, name, arguments);
  if (failed(matched))
    return failure();
  if (name == "bitcast")
    return bitcast(e, owner, *matched->front());
  if (const auto *packed = matched->front()->as<PackedType>())
    return narrow(e, owner, *packed);
  FailureOr<ElementType> type = expectType(e, *matched->front());
  if (failed(type))
    return failure();
  if (owner.isNumber())
    return convertConstant(e, owner, *type);
  FailureOr<Tile> tile = expectWidened(e, owner, *type);
  return succeeded(tile) ? convert(e, *tile, *type) : Object();
}

Object Evaluator::invoke(const Operand &callee, ArrayRef<Argument> arguments) {
  if (const auto *builtin = callee.as<const Builtin *>())
    return callBuiltin(**builtin, arguments, std::nullopt);
  if (const auto *function = callee.as<Function>())
    return (*function)->signature ? callKernel(**function, arguments)
                                  : callFunction(**function, arguments);
  if (callee.is<ElementType>())
    return e.error(callee.range,
                   "a type is not a function; convert with 'x.to({})'",
                   callee.range);
  return e.error(callee.range,
                 "'{}' is {}, and cannot be called; index with square brackets",
                 callee.range, describe(callee));
}

Object Evaluator::callBuiltin(const Builtin &builtin,
                              ArrayRef<Argument> arguments,
                              std::optional<Place> place) {
  FailureOr<std::vector<const Argument *>> matched =
      ParameterList::parse(builtin.parameters)
          .match(e, builtin.name, arguments);
  if (failed(matched) || llvm::any_of(arguments, [](const Argument &argument) {
        return argument.isUnknown();
      }))
    return failure();
  if (builtin.takesPlace() && !place)
    return e.error(e.site,
                   "the first argument of '{0}' must be written out, as in "
                   "'{0}(t[i], ...)'",
                   builtin.name);
  auto invokePassed = [&](const Operand &function, ArrayRef<Argument> passed) {
    llvm::SaveAndRestore site(e.site);
    return invoke(function, passed);
  };
  std::vector<Operand> operands;
  for (const Argument *argument : *matched)
    operands.push_back(argument ? Operand(*argument) : Operand(None{}, e.site));
  auto run = [&](ArrayRef<Operand> given) {
    Call call{e, builtin.name, given, std::move(place), invokePassed};
    return builtin.run(call);
  };
  return builtin.takesPlace() ? run(operands)
                              : computeWithTwin(e, operands, run);
}

Object Evaluator::callFunction(const Closure &function,
                               ArrayRef<Argument> arguments) {
  const syntax::Function &definition = *function.definition;
  ParameterList parameters{.positionalCount = definition.parameters.size()};
  for (const syntax::Function::Parameter &parameter : definition.parameters)
    parameters.entries.push_back(
        {parameter.name.getText(), !parameter.defaultValue});
  FailureOr<std::vector<const Argument *>> matched =
      parameters.match(e, definition.name.getText(), arguments);
  if (failed(matched))
    return failure();

  e.charge(std::ssize(definition.parameters));
  auto frame = std::make_unique<Frame>(function.parent, &definition.locals);
  std::vector<Object> functions;
  for (auto [parameter, argument, byDefault] :
       llvm::zip(definition.parameters, *matched, function.defaults)) {
    Object value = argument ? Object(*argument) : byDefault.value_or(Object());
    if (value.is<Function, const Builtin *>())
      functions.push_back(value);
    frame->variables[parameter.name.getText()] = {
        std::move(value), argument ? argument->range : parameter.name};
  }
  if (!function.gradient || e.differentiations == 0)
    return inlineBody(function, std::move(frame), std::move(functions));
  SmallVector<Argument> passed;
  for (const syntax::Function::Parameter &parameter : definition.parameters)
    passed.push_back(
        {{frame->variables[parameter.name.getText()].object, parameter.name}});
  return applyGradient(
      function, passed,
      inlineBody(function, std::move(frame), std::move(functions)));
}

Object Evaluator::inlineBody(const Closure &function,
                             std::unique_ptr<Frame> frame,
                             std::vector<Object> functions) {
  const syntax::Function &definition = *function.definition;
  SourceRange site = e.site;
  // `twice(lambda t: twice(f, t), x)` enters `twice` again, but is no
  // recursion.
  for (const Activation *outer = current; outer; outer = outer->caller)
    if (outer->definition == &definition &&
        outer->frame->parent == function.parent &&
        llvm::all_of_zip(outer->functions, functions, haveSameType))
      return e.error(
          site,
          "'{}' calls itself, but every call is inlined; write a loop instead",
          definition.name);
  if (definition.isKernel && function.gradient && e.differentiations > 0)
    return e.error(
        definition.gradient->range,
        "this cannot be differentiated: the gradient that '{}' declares serves "
        "only for reverse mode, in a call of its own with no batch and no "
        "output given; for more, declare it on a plain function",
        definition.name);
  if (e.calls.size() >= limits::kDepth) {
    e.error(site,
            "calls are nested more than {} deep here; write a loop instead",
            limits::kDepth);
    e.halt();
    return failure();
  }

  // A closure that outlives the call reads the names as they were at its end.
  Label end{frame.get(),
            definition.hasClosure ? definition.locals.getArrayRef()
                                  : ArrayRef<StringRef>(),
            site};
  Activation activation{frame.get(), current, &definition, std::move(functions),
                        &end};
  llvm::SaveAndRestore enter(current, &activation);
  activation.signature = function.signature ? &*function.signature : nullptr;
  size_t reportCount = e.reporter.size();
  Flow::Mark start = flow.mark();
  if (activation.caller)
    e.calls.push_back(site);
  for (const syntax::Function::Parameter &parameter : definition.parameters)
    e.observe(parameter.name,
              frame->variables[parameter.name.getText()].object);
  execute(definition.body);
  // A store may be what another error was about.
  if (activation.signature && e.reporter.size() == reportCount)
    checkOutputsAreStored();
  flow.jump(end, {activation.isUncertain ? Object() : None{}, definition.name});
  if (activation.caller)
    e.calls.pop_back();
  Object result = flow.join(end, start);
  // It ran only to show an editor its types.
  if (definition.isBroken) {
    e.reporter.takeAfter(reportCount);
    result = Object();
  }
  if (definition.hasClosure)
    heap.frames.push_back(std::move(frame));
  e.site = site;
  return result;
}

} // namespace tilec::frontend
