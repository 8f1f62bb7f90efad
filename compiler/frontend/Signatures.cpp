#include "compiler/frontend/Evaluator.h"
#include "compiler/frontend/Habits.h"
#include "runtime/kernel/Extents.h"
#include "runtime/kernel/RankArguments.h"

using namespace mlir;

namespace tilec::frontend {

using namespace syntax;

namespace {

using Kind = Parameter::Kind;

class SignatureReader {
public:
  SignatureReader(Emitter &e, Evaluator &evaluator)
      : e(e), evaluator(evaluator) {}

  FailureOr<Signature> read(const syntax::Function &kernel);

private:
  Parameter &add(Kind kind, StringRef name, SourceRange place);
  Parameter *find(StringRef name);
  /// Whether the file has given `name` a value, so that it is not a new name.
  bool isGlobal(StringRef name) const;
  bool isWorld(const CallExpr &call) const;
  bool readsParameter(const Expr &expr);

  LogicalResult classify(Parameter &parameter,
                         const syntax::Function::Parameter &written);
  LogicalResult readTensor(Parameter &parameter,
                           const SubscriptExpr &annotation);
  LogicalResult readElementType(Parameter &parameter, const Expr &expr);
  FailureOr<ExtentExpr> readExtent(const Expr &expr);
  FailureOr<ExtentExpr> readExtentName(const NameExpr &name);
  ExtentExpr readWorld();
  void addRankParameters(const syntax::Function &kernel);
  FailureOr<ExtentExpr> combine(ExtentExpr::Kind kind,
                                FailureOr<ExtentExpr> left, const Expr &right);
  LogicalResult readDefault(Parameter &parameter, const Expr &expr);

  Emitter &e;
  Evaluator &evaluator;
  /// A deque, since entries are added while others are being filled in.
  std::deque<Parameter> parameters;
  llvm::StringMap<Parameter *> byName;
  llvm::StringSet<> tuned;
  /// Of the extent that is being read.
  unsigned operatorCount = 0;
  bool readsWorld = false;
};

} // namespace

static StringRef getPlainName(const Expr *expr) {
  const auto *name = dyn_cast_if_present<NameExpr>(expr);
  return name ? name->name : "";
}

static bool isNone(const Expr *expr) {
  const auto *literal = dyn_cast<LiteralExpr>(expr);
  return literal && literal->value.index() == 0;
}

/// `annotation` without its `| None`.
static const Expr *dropOptional(const Expr *annotation) {
  const auto *either = dyn_cast<BinaryExpr>(annotation);
  if (!either || either->links.size() != 1 ||
      either->links.front().op != Operator::BitOr)
    return annotation;
  const Expr *left = either->first, *right = either->links.front().operand;
  if (isNone(left))
    return right;
  return isNone(right) ? left : annotation;
}

/// `annotation` without the `list[]` round it.
static const Expr *dropList(const Expr *annotation) {
  const auto *list = dyn_cast<SubscriptExpr>(annotation);
  return list && getPlainName(list->base) == "list" && list->indices.size() == 1
             ? list->indices.front()
             : annotation;
}

static const CallExpr *asTune(const Expr *expr) {
  const auto *call = dyn_cast_if_present<CallExpr>(expr);
  return call && getPlainName(call->callee) == "tune" ? call : nullptr;
}

Parameter &SignatureReader::add(Kind kind, StringRef name, SourceRange place) {
  Position position = place.file->getOrigin(place.begin).position;
  Parameter &parameter = parameters.emplace_back();
  parameter.kind = kind;
  parameter.name = name.str();
  parameter.line = position.line;
  parameter.column = position.column;
  byName[name] = &parameter;
  return parameter;
}

Parameter *SignatureReader::find(StringRef name) { return byName.lookup(name); }

bool SignatureReader::isGlobal(StringRef name) const {
  std::optional<Object> object = evaluator.lookUp(name);
  return object && !object->is<const Builtin *>();
}

FailureOr<Signature> SignatureReader::read(const syntax::Function &kernel) {
  size_t count = kernel.parameters.size();
  SmallVector<bool> isSound;
  for (const syntax::Function::Parameter &written : kernel.parameters)
    isSound.push_back(succeeded(classify(
        add(Kind::Const, written.name.getText(), written.name), written)));
  // Tensors come first, because they bring in the names of the types.
  for (size_t i = 0; i < count; ++i)
    if (isSound[i] && parameters[i].isTensor())
      isSound[i] = succeeded(
          readTensor(parameters[i], *cast<SubscriptExpr>(dropList(dropOptional(
                                        kernel.parameters[i].annotation)))));
  for (size_t i = 0; i < count; ++i) {
    const syntax::Function::Parameter &written = kernel.parameters[i];
    if (isSound[i] && parameters[i].kind == Kind::Scalar)
      isSound[i] =
          succeeded(readElementType(parameters[i], *written.annotation));
    if (isSound[i] && written.defaultValue)
      isSound[i] = succeeded(readDefault(parameters[i], *written.defaultValue));
  }
  if (llvm::is_contained(isSound, false))
    return failure();
  if (llvm::any_of(parameters, std::mem_fn(&Parameter::isList)))
    add(Kind::Extent, kLength, kernel.name);
  addRankParameters(kernel);
  return Signature{kernel.name.getText().str(),
                   {parameters.begin(), parameters.end()}};
}

ExtentExpr SignatureReader::readWorld() {
  readsWorld = true;
  return {ExtentExpr::Kind::Name, 0, std::string(kWorld), {}};
}

void SignatureReader::addRankParameters(const syntax::Function &kernel) {
  // Its text ends by the next decorator. A false alarm only adds defaults.
  StringRef text =
      kernel.name.file->getText().substr(kernel.name.end).split("\n@").first;
  if (!readsWorld && !text.contains(kRank) && !text.contains(kWorld))
    return;
  SmallVector<std::string> addresses;
  for (const Parameter &parameter : parameters)
    if (parameter.isPeers)
      addresses.push_back(getMulticastName(parameter.name));
  add(Kind::Const, kWorld, kernel.name).defaults = {int64_t{1}};
  // If every rank took itself for the first, they would wait for ever.
  if (Parameter &rank = add(Kind::Scalar, kRank, kernel.name);
      addresses.empty()) {
    rank.defaults = {int64_t{0}};
    return;
  }
  add(Kind::Const, kMulticast, kernel.name).defaults = {false};
  add(Kind::Scalar, kTimeout, kernel.name).defaults = {kDefaultTimeout};
  add(Kind::Scalar, kWatch, kernel.name).defaults = {int64_t{0}};
  for (const std::string &address : addresses)
    add(Kind::Scalar, address, kernel.name).defaults = {int64_t{0}};
}

LogicalResult
SignatureReader::classify(Parameter &parameter,
                          const syntax::Function::Parameter &written) {
  if (!written.annotation)
    return e.error(written.name,
                   "'{0}' needs an annotation, such as '{0}: Tensor[f32, N]', "
                   "'{0}: int' or '{0}: const'",
                   written.name);
  const Expr *annotation = dropOptional(written.annotation);
  parameter.optional = annotation != written.annotation;
  parameter.isList = dropList(annotation) != annotation;
  annotation = dropList(annotation);
  const auto *subscript = dyn_cast<SubscriptExpr>(annotation);
  StringRef head = getPlainName(subscript ? subscript->base : annotation);
  std::optional<Kind> tensor = llvm::StringSwitch<std::optional<Kind>>(head)
                                   .Case("Tensor", Kind::Tensor)
                                   .Case("Out", Kind::Out)
                                   .Cases({"InOut", "Peers"}, Kind::InOut)
                                   .Default(std::nullopt);
  if (head == "list" || (parameter.isList && (!tensor || head == "Peers")))
    return e.error(annotation->range,
                   "a list holds one kind of 'Tensor', 'Out' or 'InOut', as in "
                   "'list[InOut[f32, N]]'");
  if (tensor && !subscript)
    return e.error(annotation->range,
                   "'{0}' needs an element type and its extents, as in "
                   "'{0}[f32, M, N]'",
                   head);
  if (subscript && !tensor) {
    if (std::string advice = findAdvice(head); !advice.empty())
      return e.error(subscript->base->range, "'{}' has no meaning here: {}",
                     head, advice);
    return e.error(subscript->base->range,
                   "a tensor is declared 'Tensor', 'Out', 'InOut' or 'Peers', "
                   "not '{}'",
                   subscript->base->range);
  }
  if (parameter.optional && !tensor)
    return e.error(written.annotation->range,
                   "only a tensor can be None; give '{}' a default "
                   "value instead",
                   written.name);
  parameter.kind =
      tensor.value_or(head == "const" ? Kind::Const : Kind::Scalar);
  parameter.isPeers = head == "Peers";
  if (asTune(written.defaultValue))
    tuned.insert(parameter.name);
  // So that an extent that reads the scalar can tell what it holds.
  if (std::optional<ElementType> type = parseElementType(head))
    parameter.elementType = *type;
  return success();
}

LogicalResult SignatureReader::readTensor(Parameter &parameter,
                                          const SubscriptExpr &annotation) {
  bool isSound =
      succeeded(readElementType(parameter, *annotation.indices.front()));
  if (parameter.isPeers)
    parameter.shape.push_back(readWorld());
  for (const Expr *entry : llvm::drop_begin(annotation.indices)) {
    operatorCount = 0;
    if (isa<EllipsisExpr>(entry)) {
      if (!parameter.shape.empty())
        return e.error(entry->range,
                       "'...' stands only for the leading dimensions, {}; give "
                       "this one a new name",
                       parameter.isPeers
                           ? "and the first of a 'Peers' is the rank"
                           : "straight after the element type");
      if (!find(kLeading))
        add(Kind::Extent, kLeading, entry->range);
      parameter.shape.push_back(
          {ExtentExpr::Kind::Name, 0, std::string(kLeading), {}});
      continue;
    }
    if (isa<SliceExpr>(entry))
      return e.error(
          entry->range,
          "every dimension needs an extent; give this one a new name");
    FailureOr<ExtentExpr> extent = readExtent(*entry);
    if (failed(extent))
      return failure();
    if (extent->kind == ExtentExpr::Kind::Literal && extent->literal < 0)
      return e.error(entry->range,
                     "an extent cannot be {}; for any size, write a new name",
                     extent->literal);
    parameter.shape.push_back(std::move(*extent));
  }
  return success(isSound);
}

LogicalResult SignatureReader::readElementType(Parameter &parameter,
                                               const Expr &expr) {
  StringRef name = getPlainName(&expr);
  if (const Parameter *named = find(name)) {
    if (tuned.contains(name))
      return e.error(
          expr.range,
          "'{}' is tuned, so no argument's type or shape can depend on "
          "it; give it one value",
          name);
    if (named->kind != Kind::Type && named->kind != Kind::Const)
      return e.error(
          expr.range,
          "an element type must stand here, but '{}' is a value; write "
          "the type first, as in 'Tensor[f32, N]'",
          name);
    parameter.elementType = name.str();
    return success();
  }
  // Another library's name for a type would pass for a type that may be any.
  if (!name.empty() && !isGlobal(name) && !findForeignType(name) &&
      parameter.isTensor()) {
    add(Kind::Type, name, expr.range);
    parameter.elementType = name.str();
    return success();
  }
  FailureOr<ElementType> type = expectType(e, evaluator.evaluate(expr));
  if (succeeded(type))
    parameter.elementType = *type;
  return type;
}

bool SignatureReader::isWorld(const CallExpr &call) const {
  return getPlainName(call.callee) == "world" && call.arguments.empty() &&
         !isGlobal("world");
}

bool SignatureReader::readsParameter(const Expr &expr) {
  if (const auto *name = dyn_cast<NameExpr>(&expr))
    return find(name->name) || !isGlobal(name->name);
  if (const auto *unary = dyn_cast<UnaryExpr>(&expr))
    return readsParameter(*unary->operand);
  if (const auto *binary = dyn_cast<BinaryExpr>(&expr))
    return readsParameter(*binary->first) ||
           llvm::any_of(binary->links, [&](const Chain::Link &link) {
             return readsParameter(*link.operand);
           });
  if (const auto *call = dyn_cast<CallExpr>(&expr))
    return isWorld(*call) ||
           llvm::any_of(call->arguments,
                        [&](const CallExpr::Argument &argument) {
                          return readsParameter(*argument.value);
                        });
  return !isa<LiteralExpr, SubscriptExpr>(expr);
}

FailureOr<ExtentExpr> SignatureReader::readExtentName(const NameExpr &name) {
  const Parameter *named = find(name.name);
  if (!named)
    named = &add(Kind::Extent, name.name, name.range);
  if (tuned.contains(name.name))
    return e.error(
        name.range,
        "'{}' is tuned, so no argument's type or shape can depend on it; "
        "give it one value",
        name.name);
  const auto *type = std::get_if<ElementType>(&named->elementType);
  if (named->isTensor() || named->kind == Kind::Type || !type ||
      !isInteger(*type))
    return e.error(
        name.range,
        "an extent is an integer, and '{}' is not one; the element type "
        "comes first, and then the extents",
        name.name);
  return ExtentExpr{ExtentExpr::Kind::Name, 0, name.name.str(), {}};
}

FailureOr<ExtentExpr> SignatureReader::combine(ExtentExpr::Kind kind,
                                               FailureOr<ExtentExpr> left,
                                               const Expr &right) {
  if (failed(left))
    return failure();
  if (++operatorCount > limits::kNesting / 2)
    return e.error(
        right.range,
        "an extent may have {} operators; give it a name of its own, and "
        "'assert' its value",
        limits::kNesting / 2);
  FailureOr<ExtentExpr> other = readExtent(right);
  if (failed(other))
    return failure();
  return ExtentExpr{kind, 0, {}, {std::move(*left), std::move(*other)}};
}

FailureOr<ExtentExpr> SignatureReader::readExtent(const Expr &expr) {
  using enum ExtentExpr::Kind;
  if (!readsParameter(expr)) {
    FailureOr<int64_t> value =
        expectInteger(e, evaluator.evaluate(expr), "an extent");
    if (failed(value))
      return failure();
    return ExtentExpr{Literal, *value, {}, {}};
  }
  auto refuse = [&]() -> FailureOr<ExtentExpr> {
    return e.error(
        expr.range,
        "an extent is made of names and integers with '+', '-', '*', '//', "
        "'%', 'cdiv', 'minimum' and 'maximum'; for any other, write a new "
        "name and 'assert' its value");
  };
  if (const auto *name = dyn_cast<NameExpr>(&expr))
    return readExtentName(*name);
  if (const auto *unary = dyn_cast<UnaryExpr>(&expr);
      unary && unary->op == Operator::Negate)
    return combine(Subtract, ExtentExpr{}, *unary->operand);
  if (const auto *binary = dyn_cast<BinaryExpr>(&expr)) {
    static const std::map<Operator, ExtentExpr::Kind> kOperators{
        {Operator::Add, Add},
        {Operator::Subtract, Subtract},
        {Operator::Multiply, Multiply},
        {Operator::FloorDivide, FloorDiv},
        {Operator::Modulo, Mod}};
    FailureOr<ExtentExpr> extent = readExtent(*binary->first);
    for (const Chain::Link &link : binary->links) {
      if (!kOperators.contains(link.op))
        return refuse();
      extent =
          combine(kOperators.at(link.op), std::move(extent), *link.operand);
    }
    return extent;
  }
  static const std::map<StringRef, ExtentExpr::Kind> kFunctions{
      {"cdiv", CeilDiv}, {"minimum", Minimum}, {"maximum", Maximum}};
  const auto *call = dyn_cast<CallExpr>(&expr);
  if (call && isWorld(*call))
    return readWorld();
  StringRef callee = call ? getPlainName(call->callee) : "";
  if (!kFunctions.contains(callee) || isGlobal(callee) ||
      call->arguments.size() != 2 || call->arguments.back().keyword)
    return refuse();
  return combine(kFunctions.at(callee),
                 readExtent(*call->arguments.front().value),
                 *call->arguments.back().value);
}

LogicalResult SignatureReader::readDefault(Parameter &parameter,
                                           const Expr &expr) {
  if (parameter.isTensor()) {
    if (parameter.optional && isNone(&expr))
      return success();
    return e.error(expr.range, "a tensor's only default is None; declare it "
                               "'Tensor[...] | None = None'");
  }
  SmallVector<const Expr *> candidates{&expr};
  if (const CallExpr *tune = asTune(&expr)) {
    if (parameter.kind != Kind::Const || tune->arguments.empty() ||
        tune->arguments.back().keyword)
      return e.error(
          expr.range,
          "'tune' lists the candidates of a compile-time parameter, as in "
          "'{}: const = tune(128, 64)'",
          parameter.name);
    candidates = llvm::map_to_vector(
        tune->arguments, [](const auto &argument) { return argument.value; });
  }
  for (const Expr *candidate : candidates) {
    Operand value = evaluator.evaluate(*candidate);
    if (value.isUnknown())
      return failure();
    std::optional<Constant> constant = getConstant(value);
    if (!constant)
      return e.error(
          value.range,
          "a default is a 64-bit integer, a float, a bool, a string or an "
          "element type, but this is {}",
          describe(value));
    const auto *type = std::get_if<ElementType>(&parameter.elementType);
    if (parameter.kind == Kind::Scalar &&
        (!value.isNumber() || (type && !fitConstant(e, value, *type))))
      return e.error(
          value.range,
          "'{}' cannot hold {}; change its type, or declare it 'const'",
          parameter.name, describe(value));
    parameter.defaults.push_back(std::move(*constant));
  }
  return success();
}

FailureOr<Signature> readSignature(Emitter &e, Evaluator &evaluator,
                                   const syntax::Function &kernel) {
  return SignatureReader(e, evaluator).read(kernel);
}

} // namespace tilec::frontend
