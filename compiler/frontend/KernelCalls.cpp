/// Calls of a kernel from host code.

#include "compiler/frontend/Arithmetic.h"
#include "compiler/frontend/Bindings.h"
#include "compiler/frontend/HostViews.h"
#include "compiler/frontend/Lists.h"
#include "dialects/tile/TileOps.h"
#include "runtime/kernel/Extents.h"
#include "runtime/kernel/RankArguments.h"

using namespace mlir;

namespace tilec::frontend {

using Kind = Parameter::Kind;

bool findCombination(ArrayRef<size_t> counts,
                     function_ref<bool(ArrayRef<size_t>)> accept) {
  SmallVector<size_t> choice(counts.size());
  while (!accept(choice)) {
    size_t digit = counts.size();
    for (; digit > 0 && ++choice[digit - 1] == counts[digit - 1]; --digit)
      choice[digit - 1] = 0;
    if (digit == 0)
      return false;
  }
  return true;
}

/// Checks two extents now if both are constants, and else at launch.
static LogicalResult requireEqual(Emitter &e, Value actual, Value wanted,
                                  SourceRange range, StringRef message) {
  if (actual == wanted)
    return success();
  std::optional<int64_t> has = matchInteger(actual),
                         needs = matchInteger(wanted);
  if (has && needs && has != needs)
    return e.error(range, "{}; it is {}, not {}", message, *has, *needs);
  e.site = range;
  e.create<tile::AssertOp>(e.compare(arith::CmpIPredicate::eq, actual, wanted),
                           message);
  return success();
}

namespace {

/// Matches the arguments of a kernel's call as the launcher would.
class KernelCall {
public:
  KernelCall(Emitter &e, const Closure &kernel,
             ArrayRef<const Argument *> arguments)
      : bindings(e, kernel), e(e), site(e.site), signature(*kernel.signature),
        arguments(arguments) {}

  LogicalResult bind();

  Bindings bindings;
  /// The parameters that are left to be tuned.
  SmallVector<const Parameter *> tuned;
  /// The `Out`s that were left out.
  std::vector<Object> results;

private:
  LogicalResult bindGiven(const Parameter &parameter, const Operand &argument);
  LogicalResult bindLeading(const Parameter &parameter,
                            const Argument *&argument);
  Object mergeLeading(const Parameter &parameter, const Operand &tensor);
  Object allocate(const Parameter &parameter, ElementType type,
                  std::vector<View::Dim> dims);
  LogicalResult inferFromTensor(const Parameter &parameter,
                                const Operand &argument);
  LogicalResult bindRest(const Parameter &parameter, const Argument *argument);
  LogicalResult bindTensor(const Parameter &parameter,
                           const Argument *argument);
  LogicalResult inferFromList(const Parameter &parameter,
                              const Operand &argument);
  LogicalResult checkMembers(ArrayRef<const Parameter *> given,
                             ArrayRef<Operand> lists);
  LogicalResult bindLists();
  LogicalResult checkType(const Parameter &parameter, const Operand &argument,
                          ElementType wanted);
  LogicalResult checkExtent(const Parameter &parameter, size_t position,
                            const Operand &argument, View::Dim wanted);

  Emitter &e;
  SourceRange site;
  const Signature &signature;
  SmallVector<const Argument *> arguments;
  /// What `...` stands for, and the argument that said so.
  std::optional<std::vector<View::Dim>> leading;
  SourceRange leadingSource;
  /// The arguments whose `...` has been merged.
  std::deque<Argument> merged;
};

} // namespace

LogicalResult KernelCall::bindGiven(const Parameter &parameter,
                                    const Operand &argument) {
  Object value = argument;
  if (parameter.kind == Kind::Extent) {
    FailureOr<Value> index = expectIndex(e, argument, "an extent");
    value = succeeded(index) ? Tile{*index, ElementType::I64} : Object();
  } else if (parameter.kind == Kind::Type) {
    value = succeeded(expectType(e, argument)) ? value : Object();
  } else if (parameter.kind != Kind::Const) {
    return success();
  } else if (!getConstant(argument) &&
             !argument.is<Function, const Builtin *>()) {
    return e.error(argument.range,
                   "'{}' is 'const', so it needs a constant, but '{}' is {}",
                   parameter.name, argument.range, describe(argument));
  }
  bindings.set(parameter, value, argument.range);
  return failure(value.isUnknown());
}

/// `tensor` starts with the dimensions of `leading`.
Object KernelCall::mergeLeading(const Parameter &parameter,
                                const Operand &tensor) {
  if (leading->size() == 1)
    return tensor;
  const View &view = *tensor.as<View>();
  std::vector<Object> shape{makeInteger(-1)};
  for (unsigned dim : ArrayRef(view.free).drop_front(leading->size()))
    shape.push_back(getExtent(view.dims[dim]));
  e.site = tensor.range;
  return reshapeTensor(
      e, tensor, {Tuple(std::move(shape)), tensor.range},
      llvm::formatv(" into the '...' of '{}'", parameter.name).str());
}

/// Replaces `argument` by a view with one dimension for its `...`.
LogicalResult KernelCall::bindLeading(const Parameter &parameter,
                                      const Argument *&argument) {
  const auto *view = argument->as<View>();
  size_t least = parameter.shape.size() - 1;
  if (!view || view->free.size() < least)
    return e.error(
        argument->range,
        "'{}' needs a tensor with {} or more for '{}', but '{}' is {}",
        signature.name, syntax::countOf(least, "dimension"), parameter.name,
        argument->range, describe(*argument));
  std::vector<View::Dim> dims;
  for (unsigned dim : ArrayRef(view->free).drop_back(least))
    dims.push_back(view->dims[dim]);
  if (!leading) {
    leading = dims;
    leadingSource = argument->range;
  }
  std::string message =
      llvm::formatv("'{}' needs the same '...' for '{}' as for '{}'",
                    signature.name, argument->range, leadingSource);
  if (dims.size() != leading->size())
    return e.error(argument->range, "{}; it has {}, not {}", message,
                   syntax::countOf(dims.size(), "dimension"), leading->size());
  for (auto [dim, wanted] : llvm::zip_equal(dims, *leading))
    if (failed(requireEqual(e, dim.extent, wanted.extent, argument->range,
                            message)))
      return failure();
  argument = &merged.emplace_back(
      Operand(mergeLeading(parameter, *argument), argument->range));
  return failure(argument->isUnknown());
}

/// Makes an `Out` that was left out, and returns it as the kernel sees it.
Object KernelCall::allocate(const Parameter &parameter, ElementType type,
                            std::vector<View::Dim> dims) {
  bool isOpen = hasLeading(parameter);
  View::Dim rows = isOpen ? dims.front() : View::Dim();
  if (isOpen)
    dims.insert(dims.erase(dims.begin()), leading->begin(), leading->end());
  results.emplace_back(createScratch(e, type, std::move(dims),
                                     /*isZeroed=*/true,
                                     bindings.getPlace(parameter)));
  if (!isOpen)
    return results.back();
  View view = *mergeLeading(parameter, {results.back(), site}).as<View>();
  view.dims[view.free.front()] = rows;
  return view;
}

LogicalResult KernelCall::inferFromTensor(const Parameter &parameter,
                                          const Operand &argument) {
  const auto *view = argument.as<View>();
  if (!view || view->free.size() != parameter.shape.size())
    return e.error(
        argument.range, "'{}' needs a tensor with {} for '{}', but '{}' is {}",
        signature.name, syntax::countOf(parameter.shape.size(), "dimension"),
        parameter.name, argument.range, describe(argument));
  if (parameter.isWritable() && !view->isWritable)
    return e
        .error(argument.range, "'{}' writes its '{}', but '{}' is read-only",
               signature.name, parameter.name, view->name)
        .note(view->name,
              "declare it 'Out' if it is a result, or 'InOut' to update it");
  auto findUnbound = [&](StringRef name) -> const Parameter * {
    auto found =
        llvm::find_if(signature.parameters, [&](const Parameter &other) {
          return other.name == name;
        });
    return found == signature.parameters.end() || bindings.has(name) ? nullptr
                                                                     : &*found;
  };
  if (const auto *name = std::get_if<std::string>(&parameter.elementType))
    if (const Parameter *type = findUnbound(*name))
      bindings.set(*type, view->type, argument.range);
  for (auto [extent, position] : llvm::zip_equal(parameter.shape, view->free)) {
    const View::Dim &dim = view->dims[position];
    const Parameter *named = findUnbound(extent.name);
    if (dim.declared || (named && isPerMember(signature, *named)))
      continue;
    if (named && named->kind == Kind::Const && dim.isConstant)
      bindings.set(*named, getExtent(dim), argument.range);
    else if (named && named->kind != Kind::Const &&
             !arguments[named - signature.parameters.data()])
      bindings.set(*named, Tile{dim.extent, ElementType::I64}, argument.range);
  }
  return success();
}

/// Binds a scalar, or whatever else has not been given or inferred.
LogicalResult KernelCall::bindRest(const Parameter &parameter,
                                   const Argument *argument) {
  if (parameter.defaults.size() > 1 && !argument) {
    tuned.push_back(&parameter);
    return success();
  }
  if (parameter.kind == Kind::Scalar && argument) {
    bindings.set(parameter, *argument, argument->range);
  } else if (!bindings.has(parameter.name)) {
    if (parameter.kind == Kind::Type || parameter.kind == Kind::Extent) {
      bindings.setAbsent(parameter, site);
      return success();
    }
    if (parameter.defaults.empty())
      return e.error(
          site, "this call of '{0}' gives no {2}value for '{1}'; add '{1}=...'",
          signature.name, parameter.name,
          parameter.kind == Kind::Const ? "constant " : "");
    bindings.set(parameter, makeObject(parameter.defaults.front()));
  }
  if (parameter.kind != Kind::Scalar)
    return success();
  Operand given = bindings.get(parameter.name);
  FailureOr<ElementType> type = bindings.getElementType(parameter);
  Object value = succeeded(type) ? coerce(e, given, *type) : Object();
  bindings.set(parameter, value, given.range);
  return failure(value.isUnknown());
}

LogicalResult KernelCall::checkExtent(const Parameter &parameter,
                                      size_t position, const Operand &argument,
                                      View::Dim wanted) {
  const View &view = *argument.as<View>();
  Value actual = view.dims[view.free[position]].extent;
  const ExtentExpr &extent = parameter.shape[position];
  // The dimensions that it covers have been compared one by one.
  bool isMerged = hasLeading(parameter) && !parameter.isList;
  if (actual == wanted.extent || (isMerged && position == 0))
    return success();
  if (isMerged)
    position += leading->size() - 1;
  std::string message = llvm::formatv(
      "dimension {} of '{}' does not have the extent that '{}' needs for '{}'",
      position, argument.range, signature.name, parameter.name);
  if (!extent.name.empty())
    message += llvm::formatv(": '{}', as '{}' gives it", extent.name,
                             bindings.get(extent.name).range)
                   .str();
  return requireEqual(e, actual, wanted.extent, argument.range, message);
}

LogicalResult KernelCall::checkType(const Parameter &parameter,
                                    const Operand &argument,
                                    ElementType wanted) {
  ElementType held = argument.as<View>()->type;
  if (held == wanted)
    return success();
  Report &report =
      e.error(argument.range, "'{}' needs {} for '{}', but '{}' holds {}",
              signature.name, getName(wanted), parameter.name, argument.range,
              getName(held));
  if (const auto *name = std::get_if<std::string>(&parameter.elementType))
    report.note(bindings.get(*name).range, "this makes '{}' {}", *name,
                getName(wanted));
  return report;
}

LogicalResult KernelCall::bindTensor(const Parameter &parameter,
                                     const Argument *argument) {
  bool isAbsent = !argument || argument->is<None>();
  if (isAbsent && parameter.optional) {
    bindings.set(parameter, None{});
    return success();
  }
  if (hasLeading(parameter) && !leading)
    return e.error(site,
                   "no tensor that is passed says what the '...' of '{0}' is; "
                   "pass '{0}'",
                   parameter.name);
  e.site = site;
  FailureOr<ElementType> type = bindings.getElementType(parameter);
  FailureOr<std::vector<View::Dim>> dims = bindings.getDims(parameter);
  if (failed(type) || failed(dims))
    return failure();
  if (isAbsent) {
    bindings.set(parameter, allocate(parameter, *type, *dims));
    return success();
  }

  View view = *argument->as<View>();
  if (failed(checkType(parameter, *argument, *type)))
    return failure();
  // Once they are known to agree, the kernel sees only its own extents.
  for (auto [position, dim] : llvm::enumerate(*dims)) {
    if (failed(checkExtent(parameter, position, *argument, dim)))
      return failure();
    view.dims[view.free[position]] = dim;
  }
  view.isWritable = parameter.isWritable();
  view.name = bindings.getPlace(parameter);
  bindings.set(parameter, view);
  return success();
}

LogicalResult KernelCall::inferFromList(const Parameter &parameter,
                                        const Operand &argument) {
  const View *members = getMembers(argument);
  if (!members || members->free.size() != parameter.shape.size())
    return e.error(argument.range,
                   "'{}' needs one of its caller's lists for '{}', of tensors "
                   "with {}, but '{}' is {}",
                   signature.name, parameter.name,
                   syntax::countOf(parameter.shape.size(), "dimension"),
                   argument.range,
                   members ? "a list of tensors with " +
                                 std::to_string(members->free.size())
                           : describe(argument));
  bindings.set(signature.parameters[signature.find(kLength)],
               Tile{argument.as<List>()->length, ElementType::I64});
  return inferFromTensor(parameter, {*members, argument.range});
}

/// Compares the extents at each position, in a loop of its own.
LogicalResult KernelCall::checkMembers(ArrayRef<const Parameter *> given,
                                       ArrayRef<Operand> lists) {
  e.site = site;
  Object zipped = zip(e, lists);
  if (zipped.isUnknown())
    return failure();
  OpBuilder::InsertionGuard guard(e.builder);
  auto loop = e.create<scf::ForOp>(e.createIndex(0), zipped.as<List>()->length,
                                   e.createIndex(1));
  e.builder.setInsertionPointToStart(loop.getBody());
  Object item = takeItem(e, *zipped.as<List>(), loop.getInductionVar());
  auto triples = llvm::zip_equal(given, lists, item.as<Tuple>()->get());
  for (auto [parameter, list, member] : triples)
    for (auto [extent, dim] :
         llvm::zip_equal(parameter->shape, member.as<View>()->dims))
      if (int named = signature.find(extent.name);
          named >= 0 && isPerMember(signature, signature.parameters[named]) &&
          bindings.get(extent.name).is<Unreadable>())
        bindings.set(signature.parameters[named],
                     Tile{dim.extent, ElementType::I64}, list.range);
  for (auto [parameter, list, member] : triples) {
    for (auto [position, extent] : llvm::enumerate(parameter->shape)) {
      FailureOr<View::Dim> wanted = bindings.getDim(extent);
      if (failed(wanted) || failed(checkExtent(*parameter, position,
                                               {member, list.range}, *wanted)))
        return failure();
    }
  }
  return success();
}

LogicalResult KernelCall::bindLists() {
  SmallVector<const Parameter *> given;
  std::vector<Operand> lists;
  for (auto [parameter, argument] :
       llvm::zip_equal(signature.parameters, arguments)) {
    if (!parameter.isList)
      continue;
    if (argument && !argument->is<None>()) {
      given.push_back(&parameter);
      lists.push_back(*argument);
    } else if (parameter.optional) {
      bindings.set(parameter, None{});
    } else {
      return e.error(site, "host code cannot make the list '{0}'; pass '{0}'",
                     parameter.name);
    }
  }
  if (!given.empty() && failed(checkMembers(given, lists)))
    return failure();
  for (const Parameter &parameter : signature.parameters)
    if (isPerMember(signature, parameter))
      bindings.setPerMember(parameter);
  for (auto [parameter, list] : llvm::zip_equal(given, lists)) {
    const View &members = *getMembers(list);
    FailureOr<ElementType> type = bindings.getElementType(*parameter);
    FailureOr<std::vector<View::Dim>> dims = bindings.getDims(*parameter);
    if (failed(type) || failed(dims) ||
        failed(checkType(*parameter, {members, list.range}, *type)))
      return failure();
    bindings.setList(*parameter,
                     makeView(members.memory, *type, parameter->isWritable(),
                              bindings.getPlace(*parameter), *dims));
  }
  return success();
}

LogicalResult KernelCall::bind() {
  auto pairs = llvm::zip_equal(signature.parameters, arguments);
  for (const Parameter &parameter : signature.parameters) {
    if (parameter.name != kRank && parameter.name != kWorld)
      continue;
    if (!e.rank)
      return e.error(site,
                     "'{}' is a kernel for several ranks; give its caller a "
                     "'Peers' parameter",
                     signature.name);
    bindings.set(parameter, parameter.name == kRank ? *e.rank : *e.world);
  }
  for (auto [parameter, argument] : pairs)
    if (argument && failed(bindGiven(parameter, *argument)))
      return failure();
  for (auto [parameter, argument] : pairs) {
    bool mayBeNone = parameter.optional || parameter.kind == Kind::Out;
    if (!argument || !parameter.isTensor() ||
        (mayBeNone && argument->is<None>()))
      continue;
    if (!parameter.isList && hasLeading(parameter) &&
        failed(bindLeading(parameter, argument)))
      return failure();
    if (failed(parameter.isList ? inferFromList(parameter, *argument)
                                : inferFromTensor(parameter, *argument)))
      return failure();
  }
  // Scalars wait for the constants, which may be their types.
  for (bool takesScalars : {false, true})
    for (auto [parameter, argument] : pairs)
      if (!parameter.isTensor() &&
          (parameter.kind == Kind::Scalar) == takesScalars &&
          failed(bindRest(parameter, argument)))
        return failure();
  for (auto [parameter, argument] : pairs)
    if (parameter.isTensor() && !parameter.isList &&
        failed(bindTensor(parameter, argument)))
      return failure();
  return bindLists();
}

Object Evaluator::callKernel(const Closure &kernel,
                             ArrayRef<Argument> arguments) {
  const Signature &signature = *kernel.signature;
  SourceRange site = e.site;
  if (e.isOnDevice)
    return e.error(site,
                   "'{}' is a kernel, and only host code can call one; call it "
                   "outside the "
                   "'grid' loop, or make it a plain 'def'",
                   signature.name);
  ParameterList parameters{.positionalCount =
                               kernel.definition->parameters.size()};
  for (const Parameter &parameter : signature.parameters)
    parameters.entries.push_back(
        {parameter.name, parameter.isTensor() && !parameter.optional &&
                             parameter.kind != Kind::Out});
  e.charge(std::ssize(parameters.entries) * std::ssize(parameters.entries) /
           16);
  FailureOr<std::vector<const Argument *>> matched =
      parameters.match(e, signature.name, arguments);
  if (failed(matched) || llvm::any_of(arguments, [](const Argument &argument) {
        return argument.isUnknown();
      }))
    return failure();
  KernelCall call(e, kernel, *matched);
  if (failed(call.bind()))
    return failure();

  // A combination of candidates is valid if it passes the constant asserts.
  int64_t toPassOver = call.tuned.empty() ? 0 : e.calledCandidate - 1;
  Block *block = e.builder.getInsertionBlock();
  size_t reportCount = e.reporter.size();
  std::vector<Report> firstReports;
  auto tryCandidates = [&](ArrayRef<size_t> choice) {
    for (auto [parameter, chosen] : llvm::zip_equal(call.tuned, choice))
      call.bindings.set(*parameter, makeObject(parameter->defaults[chosen]));
    e.site = site;
    auto trial = e.create<scf::ExecuteRegionOp>(TypeRange());
    Block &body = trial.getRegion().emplaceBlock();
    flow.resume(&body);
    inlineBody(kernel, call.bindings.makeFrame());
    flow.resume(block);
    bool isSkipped = !e.isHalted() && e.reporter.size() > reportCount &&
                     e.reporter.getReports()[reportCount].isFailedAssert;
    if (isSkipped) {
      std::vector<Report> reports = e.reporter.takeAfter(reportCount);
      if (firstReports.empty())
        firstReports = std::move(reports);
    } else if (toPassOver > 0 && e.reporter.size() == reportCount) {
      --toPassOver;
      isSkipped = true;
    } else {
      block->getOperations().splice(block->end(), body.getOperations());
    }
    trial.erase();
    return !isSkipped;
  };
  auto counts = llvm::map_to_vector(call.tuned, [](const Parameter *tuned) {
    return tuned->defaults.size();
  });
  if (findCombination(counts, tryCandidates))
    e.hasLaterCandidates |= !call.tuned.empty();
  else if (toPassOver = 0;
           e.calledCandidate == 1 || !findCombination(counts, tryCandidates))
    e.reporter.add(firstReports.front());
  if (call.results.size() > 1)
    return Tuple(std::move(call.results));
  return call.results.empty() ? None{} : call.results.front();
}

} // namespace tilec::frontend
