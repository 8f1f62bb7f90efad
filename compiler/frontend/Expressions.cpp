#include "compiler/frontend/Arithmetic.h"
#include "compiler/frontend/Evaluator.h"
#include "compiler/frontend/Habits.h"
#include "compiler/frontend/Rearrange.h"
#include "compiler/frontend/Untyped.h"

using namespace mlir;

namespace tilec::frontend {

using namespace syntax;

Evaluator::Descent::Descent(Evaluator &evaluator, SourceRange site)
    : evaluator(evaluator) {
  Emitter &e = evaluator.e;
  e.site = site;
  e.charge(1);
  if (++evaluator.depth <= limits::kInlinedNesting || e.isHalted())
    return;
  e.error(
      site,
      "with its calls inlined, this is nested more than {} levels deep; give "
      "the inner parts names",
      limits::kInlinedNesting);
  e.halt();
}

static Object evaluateLiteral(const LiteralExpr &literal) {
  if (const auto *integer = std::get_if<Integer>(&literal.value))
    return *integer;
  if (const auto *real = std::get_if<double>(&literal.value))
    return *real;
  if (const auto *truth = std::get_if<bool>(&literal.value))
    return *truth;
  // The tree outlives every object, so the string needs no owner.
  if (const auto *text = std::get_if<std::string>(&literal.value))
    return String(String(), text);
  return None{};
}

/// An unknown object may be a tensor.
static bool isSlicedOnHost(const Emitter &e, const Object &base) {
  return !e.isOnDevice && (base.is<View>() || base.isUnknown());
}

Operand Evaluator::evaluate(const Expr &expr, bool isIndexed) {
  Descent descent(*this, expr.range);
  auto dispatch = [&]() -> Object {
    switch (expr.kind) {
    case Node::Kind::Name:
      return evaluateName(cast<NameExpr>(expr));
    case Node::Kind::Literal:
      return evaluateLiteral(cast<LiteralExpr>(expr));
    case Node::Kind::Tuple:
      return evaluateTuple(cast<TupleExpr>(expr));
    case Node::Kind::Unary:
      return evaluateUnary(cast<UnaryExpr>(expr));
    case Node::Kind::Binary:
      return evaluateBinary(cast<BinaryExpr>(expr));
    case Node::Kind::Comparison:
      return evaluateComparison(cast<ComparisonExpr>(expr));
    case Node::Kind::Logical:
      return evaluateLogical(cast<LogicalExpr>(expr), /*isCondition=*/false);
    case Node::Kind::Conditional:
      return evaluateConditional(cast<ConditionalExpr>(expr));
    case Node::Kind::Call:
      return evaluateCall(cast<CallExpr>(expr));
    case Node::Kind::Lambda:
      return define(cast<LambdaExpr>(expr).function);
    case Node::Kind::Attribute: {
      Operand owner = evaluateOwner(cast<AttributeExpr>(expr));
      e.site = expr.range;
      return getAttribute(owner, cast<AttributeExpr>(expr).name);
    }
    case Node::Kind::Subscript: {
      Operand base =
          evaluate(*cast<SubscriptExpr>(expr).base, /*isIndexed=*/true);
      FailureOr<std::vector<Index>> indices =
          evaluateIndices(cast<SubscriptExpr>(expr), isSlicedOnHost(e, base));
      return base.isUnknown() || failed(indices) ? Object()
                                                 : subscript(e, base, *indices);
    }
    default:
      return e.error(expr.range,
                     "'...' has no value; it stands only in an index");
    }
  };
  Operand result(e.isHalted() ? Object() : dispatch(), expr.range);
  if (!isIndexed || !result.is<Tuple>())
    e.charge(result);
  e.observe(expr.range, result);
  return result;
}

std::optional<Object> Evaluator::lookUp(StringRef name) const {
  for (const Frame *frame = current->frame; frame; frame = frame->parent) {
    if (auto found = frame->variables.find(name);
        found != frame->variables.end())
      return found->second.object;
    // A file's own names hide the built-in ones only once they are set.
    if (frame->parent && frame->locals->contains(name))
      return Unreadable{};
  }
  return findBuiltin(name);
}

Object Evaluator::evaluateName(const NameExpr &expr) {
  std::optional<Object> object = lookUp(expr.name);
  if (!object)
    return reportUnknownName(expr.getNameRange());
  // Device code cannot mean a kernel, so one that is called `sum` may use
  // `sum`.
  if (const auto *function = object->as<Function>();
      function && (*function)->signature && e.isOnDevice)
    return findBuiltin(expr.name).value_or(*object);
  const auto *unreadable = object->as<Unreadable>();
  if (!unreadable)
    return std::move(*object);
  switch (unreadable->why) {
  case Unreadable::Why::Unset:
    if (findBuiltin(expr.name))
      return e.error(
          expr.range,
          "'{}' is assigned in this function, which hides the built-in "
          "of that name; rename the variable",
          expr.name);
    return e.error(expr.range, "'{}' is read before it is set; set it first",
                   expr.name);
  case Unreadable::Why::MaybeUnset:
    return e.error(expr.range, "'{}' may be unset here", expr.name)
        .note(
            unreadable->where,
            "only some paths through this set it; give it a value beforehand");
  case Unreadable::Why::Counter:
    return e.error(expr.range, "'{}' has no value outside its loop", expr.name)
        .note(unreadable->where,
              "to keep it, copy it inside the loop to a name that is set "
              "before the loop");
  case Unreadable::Why::WorkItem:
    return e
        .error(expr.range,
               "'{}' belongs to the work items of a grid that has ended",
               expr.name)
        .note(unreadable->where,
              "to pass it on, store it in a 'scratch' tensor");
  case Unreadable::Why::Reported:
    break;
  }
  Report report = *unreadable->report;
  // The fix stays last.
  if (report.range.file != expr.range.file ||
      report.range.begin > expr.range.begin ||
      report.range.end < expr.range.end) {
    report.note(expr.range, "'{}' is read here", expr.name);
    if (report.notes.size() > 1)
      std::swap(report.notes.back(), report.notes.end()[-2]);
  }
  return e.report(std::move(report));
}

Object Evaluator::reportUnknownName(SourceRange range) {
  StringRef name = range.getText();
  if (current->frame->locals->contains(name))
    return e.error(range,
                   "'{}' is used before it is defined; move its definition up",
                   name);
  std::vector<StringRef> names;
  for (const Frame *frame = current->frame; frame; frame = frame->parent)
    llvm::append_range(names, llvm::make_first_range(frame->variables));
  e.charge(std::ssize(names) + std::ssize(getBuiltinNames()));
  return e.report(diagnoseUnknownName(range, std::move(names)));
}

Object Evaluator::evaluateTuple(const TupleExpr &expr) {
  std::vector<Object> members;
  members.reserve(expr.members.size());
  for (const Expr *member : expr.members)
    members.push_back(evaluate(*member));
  e.site = expr.range;
  if (llvm::any_of(members,
                   [](const Object &member) { return member.isUnknown(); }))
    return failure();
  return makeTuple(e, std::move(members));
}

Object Evaluator::evaluateUnary(const UnaryExpr &expr) {
  bool isNot = expr.op == Operator::Not;
  Operand operand(isNot ? evaluateCondition(*expr.operand)
                        : evaluate(*expr.operand),
                  expr.operand->range);
  e.site = expr.range;
  return applyUnary(e, isNot ? Operator::Invert : expr.op, operand);
}

Object Evaluator::evaluateBinary(const BinaryExpr &expr) {
  Operand left = evaluate(*expr.first);
  for (const Chain::Link &link : expr.links) {
    Operand right = evaluate(*link.operand);
    SourceRange range = left.range.through(right.range);
    e.site = range;
    bool isPointer = link.op == Operator::Add &&
                     failed(refusePointerArithmetic(e, left, right));
    left = {isPointer ? Object() : applyBinary(e, link.op, left, right), range};
  }
  return left;
}

Object Evaluator::evaluateComparison(const ComparisonExpr &expr) {
  Label end{current->frame, {}, expr.range};
  Flow::Mark start = flow.mark();
  Operand left = evaluate(*expr.first);
  Operand result;
  for (const Chain::Link &link : expr.links) {
    Operand right = evaluate(*link.operand);
    SourceRange range = left.range.through(right.range);
    e.site = range;
    result = {applyBinary(e, link.op, left, right), range};
    if (expr.links.size() == 1)
      return result;
    // `a < b < c` is `a < b and b < c`.
    if (const auto *tile = result.as<Tile>(); tile && !tile->shape.empty())
      result = {
          e.error(
              expr.range,
              "comparisons of tiles do not chain; write '(a < b) & (b < c)'"),
          range};
    if (&link == &expr.links.back() || result.isUnknown() ||
        (result.is<bool>() && !*result.as<bool>()))
      break;
    if (const auto *tile = result.as<Tile>()) {
      mlir::Block *otherwise = flow.fork(tile->value);
      mlir::Block *onward = e.builder.getInsertionBlock();
      flow.resume(otherwise);
      flow.jump(end, {false, range});
      flow.resume(onward);
    }
    left = std::move(right);
  }
  flow.jump(end, result);
  return flow.join(end, start);
}

Object Evaluator::evaluateLogical(const LogicalExpr &expr, bool isCondition) {
  auto evaluatePart = [&](const Expr &part) {
    return isCondition ? Operand(evaluateCondition(part), part.range)
                       : evaluate(part);
  };
  Label end{current->frame, {}, expr.range};
  Flow::Mark start = flow.mark();
  Operand value = evaluatePart(*expr.first);
  for (const Chain::Link &link : expr.links) {
    bool endsOn = link.op == Operator::Or;
    Object truth = getTruth(e, value);
    if (truth.isUnknown())
      value = {};
    if (truth.isUnknown() || (truth.is<bool>() && *truth.as<bool>() == endsOn))
      break;
    if (const auto *tile = truth.as<Tile>()) {
      e.site = expr.range;
      mlir::Block *stop = flow.fork(tile->value),
                  *onward = e.builder.getInsertionBlock();
      if (endsOn)
        std::swap(stop, onward);
      flow.resume(stop);
      flow.jump(end, value);
      flow.resume(onward);
    }
    value = evaluatePart(*link.operand);
  }
  flow.jump(end, value);
  return flow.join(end, start);
}

Object Evaluator::evaluateConditional(const ConditionalExpr &expr) {
  Object condition = evaluateCondition(*expr.condition);
  if (const auto *truth = condition.as<bool>())
    return evaluate(*truth ? *expr.ifTrue : *expr.ifFalse);
  if (condition.isUnknown())
    return failure();
  Label end{current->frame, {}, expr.range};
  Flow::Mark start = flow.mark();
  e.site = expr.range;
  mlir::Block *otherwise = flow.fork(condition.as<Tile>()->value);
  flow.jump(end, evaluate(*expr.ifTrue));
  flow.resume(otherwise);
  flow.jump(end, evaluate(*expr.ifFalse));
  return flow.join(end, start);
}

Object Evaluator::evaluateCondition(const Expr &expr) {
  if (const auto *logical = dyn_cast<LogicalExpr>(&expr)) {
    Descent descent(*this, expr.range);
    return e.isHalted() ? Object()
                        : evaluateLogical(*logical, /*isCondition=*/true);
  }
  Operand value = evaluate(expr);
  e.site = expr.range;
  return getTruth(e, value);
}

Operand Evaluator::evaluateOwner(const AttributeExpr &expr) {
  const Expr *root = expr.base;
  while (const auto *inner = dyn_cast<AttributeExpr>(root))
    root = inner->base;
  const auto *name = dyn_cast<NameExpr>(root);
  if (!name || !isForeignModule(name->name) || lookUp(name->name))
    return evaluate(*expr.base);
  e.report(diagnoseForeignMember(expr, name->name));
  return {};
}

/// Empty if a span has no attribute `name`.
static std::optional<Object> getSpanAttribute(Emitter &e, const Span &span,
                                              StringRef name) {
  if (name == "start")
    return Tile{span.start, ElementType::I64};
  if (name == "stop") {
    Value length = span.axis.isFull() ? e.createIndex(span.axis.capacity)
                                      : getLength(e, span.axis);
    if (span.step != 1) {
      Value reach = e.subtract(e.multiply(length, e.createIndex(span.step)),
                               e.createIndex(span.step - 1));
      length = e.create<arith::MaxSIOp>(reach, e.createIndex(0));
    }
    return Tile{e.add(span.start, length), ElementType::I64};
  }
  if (name != "index")
    return std::nullopt;
  if (failed(checkShape(e, {span.axis})))
    return Object();
  Tile index = createIota(e, span.axis);
  if (span.step != 1)
    index.value = e.multiply(index.value,
                             e.createInteger(span.step, index.value.getType()));
  index.value = e.add(broadcast(e, {span.start, index.type}, index.shape).value,
                      index.value);
  return index;
}

static std::optional<Object> getViewAttribute(View view, StringRef name) {
  if (name == "dtype")
    return view.type;
  if (name == "T") {
    std::ranges::reverse(view.free);
    return view;
  }
  if (name != "shape")
    return std::nullopt;
  std::vector<Object> extents;
  extents.reserve(view.free.size());
  for (unsigned dim : view.free)
    extents.push_back(getExtent(view.dims[dim]));
  return Tuple(std::move(extents));
}

static std::optional<Object> getTileAttribute(Emitter &e, const Tile &tile,
                                              StringRef name) {
  if (name == "dtype")
    return tile.packing ? Object(*tile.packing) : tile.type;
  if (name == "T") {
    return computeWithTwin(
        e, Operand(tile, e.site), [&](ArrayRef<Operand> each) {
          Tile result = permute(
              e, *each.front().as<Tile>(),
              llvm::to_vector(llvm::reverse(llvm::seq(tile.getRank()))));
          result.packing = tile.packing;
          result.bytes = tile.bytes;
          return Object(result);
        });
  }
  if (name != "shape")
    return std::nullopt;
  std::vector<Object> axes;
  axes.reserve(tile.shape.size());
  for (const Axis &axis : tile.shape)
    axes.push_back(axis.isFull() ? makeInteger(axis.capacity)
                                 : Span{e.createIndex(0), 1, axis});
  return Tuple(std::move(axes));
}

Object Evaluator::getAttribute(const Operand &owner, SourceRange range) {
  if (owner.isUnknown())
    return failure();
  StringRef name = range.getText();
  std::optional<Object> attribute;
  SmallVector<StringRef> known;
  if (const auto *span = owner.as<Span>()) {
    attribute = getSpanAttribute(e, *span, name);
    known = {"start", "stop", "index"};
  } else if (owner.is<View, Tile>()) {
    attribute = owner.is<View>() ? getViewAttribute(*owner.as<View>(), name)
                                 : getTileAttribute(e, *owner.as<Tile>(), name);
    known = {"shape", "dtype", "T", "to(...)", "bitcast(...)"};
  }
  if (attribute)
    return std::move(*attribute);

  Report &report = e.error(range, "'{}' is {}, which has no '.{}'", owner.range,
                           describe(owner), name);
  std::optional<Object> builtin = findBuiltin(name);
  if (builtin && builtin->is<const Builtin *>())
    return report.note({}, "it is a function: write '{}({}, ...)'", name,
                       owner.range);
  if (std::string advice = findAdvice(name); !advice.empty())
    return report.note({}, "in the tile language, {}", advice);
  return known.empty()
             ? report
             : report.note({}, "it has .{}", llvm::join(known, ", ."));
}

FailureOr<std::vector<Index>>
Evaluator::evaluateIndices(const SubscriptExpr &expr, bool mayMove) {
  std::vector<Index> indices;
  bool isKnown = true;
  auto evaluateBound = [&](const SliceExpr &slice, const Expr *bound,
                           Value *moving = nullptr) -> std::optional<int64_t> {
    Operand value = bound ? evaluate(*bound) : Operand(None{}, {});
    if (value.is<None>())
      return std::nullopt;
    if (value.is<Tile>() && mayMove) {
      FailureOr<Value> index =
          moving ? expectIndex(e, value, "a slice's bound")
                 : e.error(value.range, "a slice's step must be constant; "
                                        "declare it 'const'");
      isKnown &= succeeded(index);
      if (succeeded(index))
        *moving = *index;
      return std::nullopt;
    }
    if (value.is<Tile>())
      value = {
          e.error(
              slice.range,
              "a slice's bounds must be constant; for one that moves, write "
              "'span(start, size)'"),
          value.range};
    FailureOr<int64_t> constant = expectInteger(e, value, "a slice's bound");
    isKnown &= succeeded(constant);
    return constant;
  };
  for (const Expr *entry : expr.indices) {
    Index index{.object = {None{}, entry->range}};
    if (const auto *slice = dyn_cast<SliceExpr>(entry)) {
      index.start = evaluateBound(*slice, slice->start, &index.movingStart);
      index.stop = evaluateBound(*slice, slice->stop, &index.movingStop);
      index.step = evaluateBound(*slice, slice->step).value_or(1);
      if (index.step == 0)
        return e.error(
            entry->range,
            "a slice's step cannot be 0; leave it out for a step of 1");
    } else if (isa<EllipsisExpr>(entry)) {
      index.kind = Index::Kind::Ellipsis;
    } else {
      index = {Index::Kind::Object, evaluate(*entry)};
      isKnown &= !index.object.isUnknown();
    }
    // As in Python, a tuple that stands alone is the list of indices.
    if (const auto *tuple = index.object.as<Tuple>();
        tuple && expr.indices.size() == 1) {
      for (const Object &member : tuple->get())
        indices.push_back({Index::Kind::Object, {member, entry->range}});
    } else {
      indices.push_back(std::move(index));
    }
  }
  e.site = expr.range;
  if (!isKnown)
    return failure();
  return indices;
}

FailureOr<Place> Evaluator::evaluatePlace(const Expr &expr, bool isTarget) {
  const auto *indexed = dyn_cast<SubscriptExpr>(&expr);
  Operand base = evaluate(indexed ? *indexed->base : expr);
  FailureOr<std::vector<Index>> indices =
      indexed ? evaluateIndices(*indexed, isSlicedOnHost(e, base))
              : std::vector<Index>();
  if (base.isUnknown() || failed(indices))
    return failure();
  e.site = expr.range;
  if (base.is<View>())
    return locate(e, base, *indices, expr.range);
  if (base.is<Tuple>() && indexed && !isTarget) {
    Operand member(subscript(e, base, *indices), expr.range);
    if (member.is<View>())
      return locate(e, member, {}, expr.range);
  }
  Report &report =
      e.error(expr.range, "this must index a tensor, but '{}' is {}",
              base.range, describe(base));
  if (base.is<Tile>())
    report.note({}, "only a function's own name for a tile can be updated; "
                    "make a new one, as with 'where(mask, new, old)'");
  else if (base.is<Tuple>())
    report.note({}, "a tuple never changes; make a new one, as with 't[:i] + "
                    "(new,) + t[i + 1:]'");
  return report;
}

} // namespace tilec::frontend
