#include "runtime/kernel/Call.h"

#include "runtime/kernel/Arithmetic.h"
#include "runtime/kernel/Extents.h"
#include "runtime/kernel/Numbers.h"
#include "runtime/kernel/RankArguments.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace tilec {

using Kind = Parameter::Kind;

template <typename... Args>
[[noreturn]] static void fail(int parameter, fmt::format_string<Args...> format,
                              Args &&...args) {
  throw ArgumentError(fmt::format(format, std::forward<Args>(args)...),
                      parameter);
}

template <typename... Args>
[[noreturn]] static void
failType(int parameter, fmt::format_string<Args...> format, Args &&...args) {
  throw ArgumentError(fmt::format(format, std::forward<Args>(args)...),
                      parameter, ArgumentError::Fault::Type);
}

static std::string formatValue(const ArgumentValue &value) {
  if (std::optional<Constant> constant = toConstant(value))
    return formatConstant(*constant);
  if (const auto *tensor = std::get_if<TensorView>(&value))
    return "a tensor of " + formatType(*tensor);
  if (std::holds_alternative<TensorList>(value))
    return "a list";
  const auto *large = std::get_if<uint64_t>(&value);
  return large ? std::to_string(*large) : "None";
}

void Call::bind(const Binder &newBinder,
                std::span<const NamedValue> arguments) {
  binder = &newBinder;
  bindings.resize(binder->annotations.size());
  for (Binding &binding : bindings) {
    binding.bound = false;
    binding.source = -1;
  }
  leading.reset();
  positions.clear();
  visited = -1;
  places.resize(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (i > 0 && arguments[i].name.empty() && !arguments[i - 1].name.empty())
      failType(-1, "argument {} has no name, but follows one that has", i + 1);
    places[i] = findParameter(arguments[i], i);
    assign(places[i], arguments[i].value);
  }
  for (int i : binder->tensors)
    if (getTensor(i))
      inferFrom(i);
  inferFromLists();
  for (int i : binder->defaulted)
    if (!isBound(i))
      applyDefault(i);
  for (int i : binder->tensors)
    if (binder->annotations[i].hasExpression)
      checkExpressions(i);
  checkListExpressions();
}

bool Call::rebind(std::span<const NamedValue> arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const ArgumentValue &value = arguments[i].value;
    if (const auto *tensor = std::get_if<TensorView>(&value)) {
      relocate(places[i], tensor->address);
      std::get<TensorView>(bindings[places[i]].value).isFresh = tensor->isFresh;
    } else if (const auto *list = std::get_if<TensorList>(&value)) {
      for (size_t at = 0; TensorView &member : bindings[places[i]].members) {
        member.address = (*list)[at].address;
        member.isFresh = (*list)[at++].isFresh;
      }
    } else {
      bindings[places[i]].bound = false;
      assign(places[i], value);
    }
  }
  for (int i : binder->scalars)
    getBits(i);
  return findOverlap() == mayOverlap;
}

void Call::relocate(int parameter, uint64_t address, size_t member) {
  Binding &binding = bindings[parameter];
  if (std::holds_alternative<TensorList>(binding.value)) {
    binding.members[member].address = address;
    return;
  }
  uint64_t shift =
      address -
      std::exchange(std::get<TensorView>(binding.value).address, address);
  binding.begin += shift;
  binding.end += shift;
}

int Call::findParameter(const NamedValue &argument, size_t position) const {
  const Signature &signature = getSignature();
  if (argument.name.empty()) {
    if (position >= binder->written)
      failType(-1, "too many arguments: '{}' takes at most {} by position",
               signature.name, binder->written);
    return static_cast<int>(position);
  }
  int found = signature.find(argument.name);
  if (found < 0) {
    std::string names;
    for (const Parameter &parameter : signature.parameters)
      if (!isPrivate(parameter.name))
        names += (names.empty() ? "; it has " : ", ") + parameter.name;
    failType(-1, "'{}' has no parameter '{}'{}", signature.name, argument.name,
             names);
  }
  return found;
}

/// What `parameter` takes, or null if `value` is such a thing.
static const char *findMismatch(const Parameter &parameter,
                                const ArgumentValue &value) {
  auto is = [&]<typename... Ts>() {
    return (std::holds_alternative<Ts>(value) || ...);
  };
  switch (parameter.kind) {
  case Kind::Scalar:
    return is.operator()<bool, int64_t, uint64_t, double>() ? nullptr
                                                            : "a number";
  case Kind::Const:
    return is.operator()<None, TensorView, TensorList, uint64_t>()
               ? "an i64, a float, a bool, a string or an element type"
               : nullptr;
  case Kind::Type:
    return is.operator()<ElementType>() ? nullptr
                                        : "an element type, such as f32";
  case Kind::Extent:
    return is.operator()<int64_t>() && std::get<int64_t>(value) >= 0
               ? nullptr
               : "a whole number that is not negative";
  default:
    if (parameter.optional && is.operator()<None>())
      return nullptr;
    if (parameter.isList)
      return is.operator()<TensorList>() ? nullptr : "a list of tensors";
    return is.operator()<TensorView>() ? nullptr : "a tensor";
  }
}

void Call::assign(int parameter, const ArgumentValue &value) {
  const Parameter &declared = getParameter(parameter);
  Binding &binding = bindings[parameter];
  if (binding.bound)
    failType(parameter, "'{}' is given twice", declared.name);
  binding.bound = true;
  binding.value = value;
  if (const auto *list = std::get_if<TensorList>(&value))
    binding.members.assign(list->begin(), list->end());
  if (const auto *large = std::get_if<uint64_t>(&value);
      large && std::in_range<int64_t>(*large))
    binding.value = static_cast<int64_t>(*large);
  if (const char *wanted = findMismatch(declared, binding.value)) {
    bool isOutOfRange = declared.kind == Kind::Extent &&
                        std::holds_alternative<int64_t>(binding.value);
    throw ArgumentError(fmt::format("'{}' must be {}, but is {}", declared.name,
                                    wanted, formatValue(value)),
                        parameter,
                        isOutOfRange ? ArgumentError::Fault::Value
                                     : ArgumentError::Fault::Type);
  }
}

bool Call::isPresent(int parameter) const {
  return isBound(parameter) &&
         !std::holds_alternative<None>(bindings[parameter].value);
}

std::string Call::getName(int parameter, int member) const {
  const Parameter &declared = getParameter(parameter);
  return declared.isList ? fmt::format("{}[{}]", declared.name, member)
                         : declared.name;
}

void Call::inferFrom(int parameter) {
  checkLayout(parameter);
  if (hasLeading(getParameter(parameter)))
    bindLeading(parameter);
  const TensorView &tensor = *getTensor(parameter);
  inferType(parameter, tensor.type);
  for (int dim = 0; dim < tensor.rank; ++dim)
    inferExtent(parameter, dim, tensor.shape[dim]);
}

void Call::checkLayout(int parameter) {
  const Parameter &declared = getParameter(parameter);
  const TensorView &tensor = *getTensor(parameter);
  bool isOpen = hasLeading(declared);
  int least = static_cast<int>(declared.shape.size()) - isOpen;
  if (isOpen ? tensor.rank < least : tensor.rank != least)
    fail(parameter, "'{}' must have rank {}{}, but is {}", getName(parameter),
         least, isOpen ? " or more" : "", formatType(tensor));
  if (declared.shape.size() > TensorView::kMaxRank)
    fail(parameter, "'{}' has rank {}, and the limit is {}", getName(parameter),
         declared.shape.size(), TensorView::kMaxRank);
  if (std::ranges::any_of(tensor.getShape(), [](int64_t n) { return n < 0; }))
    fail(parameter, "'{}' has a negative extent: it is {}", getName(parameter),
         formatType(tensor));
  for (int dim = 0; dim < tensor.rank; ++dim) {
    if (declared.isWritable() && tensor.strides[dim] == 0 &&
        tensor.shape[dim] > 1 && !tensor.isEmpty())
      fail(parameter,
           "'{}' is written, but has stride 0 along dimension {}, so its {} "
           "positions there are one element; pass a copy",
           getName(parameter), dim, tensor.shape[dim]);
  }
  std::optional<Footprint> footprint = getFootprint(tensor);
  if (!footprint)
    fail(parameter, "the extents and strides of '{}' reach past 2^63 bytes",
         getName(parameter));
  if (tensor.address == 0 && footprint->end > 0)
    fail(parameter, "'{}' has elements, but its address is null",
         getName(parameter));
  if ((tensor.address & (tensor.getElementBytes() - 1)) != 0)
    fail(parameter,
         "the address of '{}' is not a multiple of {}, the size of its "
         "elements; pass a copy",
         getName(parameter), tensor.getElementBytes());
  bindings[parameter].begin = tensor.address + footprint->begin;
  bindings[parameter].end = tensor.address + footprint->end;
  bindings[parameter].overlapsItself =
      declared.isWritable() && mayOverlapItself(tensor);
}

void Call::bindLeading(int parameter) {
  const Parameter &declared = getParameter(parameter);
  auto &tensor = std::get<TensorView>(bindings[parameter].value);
  int count = tensor.rank + 1 - static_cast<int>(declared.shape.size());
  std::vector<int64_t> shape(tensor.shape.begin(),
                             tensor.shape.begin() + count);
  if (leading && shape != *leading)
    fail(parameter, "the '...' of '{}' is [{}], but that of '{}' is [{}]",
         getName(parameter), fmt::join(shape, ", "), getName(leadingSource),
         fmt::join(*leading, ", "));
  if (!mergeLeading(tensor, count))
    fail(parameter,
         "the '...' of '{}' is [{}], with the strides [{}], which do not merge "
         "into one; pass a contiguous copy",
         getName(parameter), fmt::join(shape, ", "),
         fmt::join(std::span(tensor.strides).first(count), ", "));
  if (int named = binder->annotations[parameter].extents[0];
      isBound(named) && getExtent(named) != tensor.shape[0])
    fail(parameter, "the '...' of '{}' is [{}], but must have {} elements",
         getName(parameter), fmt::join(shape, ", "), getExtent(named));
  if (!leading) {
    leading = std::move(shape);
    leadingSource = parameter;
  }
}

int Call::numberDim(int parameter, int dim) const {
  return leading && hasLeading(getParameter(parameter))
             ? dim - 1 + static_cast<int>(leading->size())
             : dim;
}

std::string Call::explainBinding(int parameter) const {
  const Binding &binding = bindings[parameter];
  std::string text = fmt::format("{} is {}", getParameter(parameter).name,
                                 formatValue(binding.value));
  if (binding.source < 0)
    return text;
  std::string source = getName(binding.source, binding.sourceMember);
  if (std::holds_alternative<ElementType>(binding.value))
    return fmt::format("{}, as in '{}'", text, source);
  return fmt::format("{}, as in dimension {} of '{}'", text, binding.sourceDim,
                     source);
}

void Call::inferType(int parameter, ElementType type) {
  int named = binder->annotations[parameter].type;
  if (named >= 0 && !isBound(named)) {
    bindings[named].bound = true;
    bindings[named].value = type;
    bindings[named].source = parameter;
    bindings[named].sourceMember = visited;
  } else if (ElementType wanted = getElementType(parameter); type != wanted) {
    failType(parameter, "'{}' holds {}, but {}", getName(parameter),
             getInfo(type).name,
             named >= 0 ? explainBinding(named)
                        : fmt::format("must hold {}", getInfo(wanted).name));
  }
}

void Call::inferExtent(int parameter, int dim, int64_t extent) {
  int named = binder->annotations[parameter].extents[dim];
  if (named < 0)
    return;
  Binding &binding = bindings[named];
  if (!binding.bound) {
    binding.bound = true;
    binding.value = extent;
    binding.source = parameter;
    binding.sourceMember = visited;
    binding.sourceDim = numberDim(parameter, dim);
  } else if (getExtent(named) != extent) {
    fail(parameter, "dimension {} of '{}' has {} elements, but {}",
         numberDim(parameter, dim), getName(parameter), extent,
         explainBinding(named));
  }
}

void Call::applyDefault(int parameter) {
  const Parameter &declared = getParameter(parameter);
  if (declared.optional)
    assign(parameter, None{});
  else
    std::visit([&](const auto &value) { assign(parameter, value); },
               declared.defaults.front());
}

void Call::checkExpressions(int parameter) const {
  const TensorView *tensor = getTensor(parameter);
  for (int dim = 0; tensor && dim < tensor->rank; ++dim) {
    if (binder->annotations[parameter].extents[dim] >= 0)
      continue;
    const ExtentExpr &extent = getParameter(parameter).shape[dim];
    int unbound = -1;
    std::optional<int64_t> wanted = evaluate(extent, unbound);
    if (!wanted && binder->annotations[unbound].isPerMember)
      failUnbound(unbound);
    if (!wanted || *wanted == tensor->shape[dim])
      continue;
    std::string why;
    for (int i = 0; i < getCount(); ++i)
      if (mentions(extent, getParameter(i).name))
        why += "; " + explainBinding(i);
    fail(parameter, "dimension {} of '{}' has {} elements, but must have {}{}",
         numberDim(parameter, dim), getName(parameter), tensor->shape[dim],
         why.empty() ? "" : formatExtent(extent) + " = ",
         std::to_string(*wanted) + why);
  }
}

const TensorView *Call::getTensor(int parameter) const {
  return isBound(parameter)
             ? std::get_if<TensorView>(&bindings[parameter].value)
             : nullptr;
}

TensorList Call::getTensors(int parameter) const {
  if (const TensorView *tensor = getTensor(parameter))
    return {tensor, 1};
  return getParameter(parameter).isList && isPresent(parameter)
             ? TensorList(bindings[parameter].members)
             : TensorList();
}

void Call::failUnbound(int parameter) const {
  const Parameter &declared = getParameter(parameter);
  if (declared.isTensor())
    failType(parameter, "the {} '{}' is missing",
             declared.isList ? "list" : "tensor", declared.name);
  bool isType =
      std::ranges::any_of(binder->annotations, [&](const auto &annotation) {
        return annotation.type == parameter;
      });
  const char *noun = declared.kind == Kind::Extent   ? "extent"
                     : declared.kind == Kind::Scalar ? "scalar"
                                                     : "constant";
  failType(parameter, "the {0} '{1}' has no value; give one, as in {1}={2}",
           isType ? "element type" : noun, declared.name,
           isType ? "f32" : "64");
}

ElementType Call::getElementType(int parameter) const {
  int named = binder->annotations[parameter].type;
  if (named < 0)
    return std::get<ElementType>(getParameter(parameter).elementType);
  if (!isBound(named))
    failUnbound(named);
  const auto *type = std::get_if<ElementType>(&bindings[named].value);
  if (!type)
    failType(named, "'{}' is the element type of '{}', but is {}",
             getParameter(named).name, getParameter(parameter).name,
             formatValue(bindings[named].value));
  return *type;
}

int64_t Call::getExtent(int parameter) const {
  const auto *extent = std::get_if<int64_t>(&bindings[parameter].value);
  if (!extent)
    failType(
        parameter, "'{}' is used in a shape, so it must be an int, but is {}",
        getParameter(parameter).name, formatValue(bindings[parameter].value));
  return *extent;
}

std::optional<int64_t> Call::evaluate(const ExtentExpr &extent,
                                      int &unbound) const {
  return evaluateExtent(extent,
                        [&](const std::string &name) -> std::optional<int64_t> {
                          int named = getSignature().find(name);
                          if (isBound(named))
                            return getExtent(named);
                          unbound = named;
                          return std::nullopt;
                        });
}

uint64_t Call::getBits(int parameter) const {
  if (!isBound(parameter))
    failUnbound(parameter);
  const Parameter &declared = getParameter(parameter);
  const ArgumentValue &value = bindings[parameter].value;
  if (declared.kind == Kind::Extent)
    return std::get<int64_t>(value);

  ElementType type = getElementType(parameter);
  if (const auto *flag = std::get_if<bool>(&value))
    return convert(ElementType::Bool, type, *flag);
  if (const auto *real = std::get_if<double>(&value)) {
    if (isFloat(type) && canHold(type, *real))
      return fromDouble(type, *real);
  } else {
    const auto *small = std::get_if<int64_t>(&value);
    ElementType given = small ? ElementType::I64 : ElementType::U64;
    uint64_t bits = small ? *small : std::get<uint64_t>(value);
    uint64_t converted = convert(given, type, bits);
    bool keepsSign = (small && *small < 0) ==
                     (isSigned(type) && extendSign(type, converted) < 0);
    if (isFloat(type) ? canHold(type, toDouble(given, bits))
                      : keepsSign && convert(type, given, converted) == bits)
      return converted;
  }
  throw ArgumentError(fmt::format("'{}' has the type {}, which cannot hold {}",
                                  declared.name, getInfo(type).name,
                                  formatValue(value)),
                      parameter,
                      std::holds_alternative<double>(value) && !isFloat(type)
                          ? ArgumentError::Fault::Type
                          : ArgumentError::Fault::Value);
}

static TensorView makeTensor(const Parameter &declared, int parameter,
                             ElementType type, std::span<const int64_t> shape) {
  if (shape.size() > TensorView::kMaxRank)
    fail(parameter, "'{}' has rank {}, and the limit is {}", declared.name,
         shape.size(), TensorView::kMaxRank);
  TensorView tensor{.type = type, .rank = static_cast<int>(shape.size())};
  std::ranges::copy(shape, tensor.shape.begin());
  if (std::ranges::min(tensor.shape) < 0 || !tensor.makeRowMajor())
    fail(parameter, "'{}' would be {}, and no tensor can", declared.name,
         formatType(tensor));
  return tensor;
}

TensorView Call::describe(int parameter) const {
  ElementType type = getElementType(parameter);
  std::vector<int64_t> shape;
  for (const ExtentExpr &extent : getParameter(parameter).shape) {
    int unbound = -1;
    if (extent.name == kLeading && leading)
      shape = *leading;
    else if (std::optional<int64_t> value = evaluate(extent, unbound))
      shape.push_back(*value);
    else
      failUnbound(unbound);
  }
  return makeTensor(getParameter(parameter), parameter, type, shape);
}

bool Call::isNeeded(int parameter) const {
  const Parameter &declared = getParameter(parameter);
  if (declared.kind < Kind::Type)
    return declared.defaults.empty();
  if (binder->annotations[parameter].isPerMember)
    return false;
  for (int i = 0; i < getCount(); ++i) {
    const Parameter &user = getParameter(i);
    auto usesName = [&](const ExtentExpr &extent) {
      return mentions(extent, declared.name);
    };
    if ((!user.isTensor() || isPresent(i)) &&
        (binder->annotations[i].type == parameter ||
         std::ranges::any_of(user.shape, usesName)))
      return true;
  }
  return false;
}

void Call::checkInputs() const {
  for (int i = 0, count = getCount(); i < count; ++i)
    if (const Parameter &declared = getParameter(i);
        !isBound(i) && declared.kind != Kind::Out &&
        declared.defaults.empty() && isNeeded(i))
      failUnbound(i);
  for (int i : binder->scalars)
    getBits(i);
}

void Call::complete() {
  for (int i = 0, count = getCount(); i < count; ++i)
    if (!isBound(i) && getParameter(i).defaults.empty() && isNeeded(i))
      failUnbound(i);
  for (int i : binder->scalars)
    getBits(i);
  bindLargestMembers();
  mayOverlap = findOverlap();
  deriveKey();
}

void Call::completeForCompiling(bool overlaps, std::span<const int> present) {
  // As an unknown extent, this many elements of any type keep rows aligned.
  constexpr int64_t kAlignedExtent = 16;
  bindLargestMembers();
  mayOverlap = overlaps || findOverlap();
  for (int i : present)
    bindings[i].bound = false;
  for (int i = 0; i < getCount(); ++i) {
    if (!getParameter(i).isTensor() || isBound(i))
      continue;
    ElementType type = getElementType(i);
    std::vector<int64_t> shape;
    for (int unbound = -1; const ExtentExpr &extent : getParameter(i).shape)
      shape.push_back(evaluate(extent, unbound).value_or(kAlignedExtent));
    TensorView tensor = makeTensor(getParameter(i), i, type, shape);
    assign(i, getParameter(i).isList ? ArgumentValue(TensorList(&tensor, 1))
                                     : tensor);
  }
  for (int i = 0; i < getCount(); ++i) {
    Kind kind = getParameter(i).kind;
    if ((kind == Kind::Const || kind == Kind::Type) && !isBound(i) &&
        isNeeded(i))
      failUnbound(i);
  }
  deriveKey();
}

} // namespace tilec
