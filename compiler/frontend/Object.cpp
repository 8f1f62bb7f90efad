#include "compiler/frontend/Object.h"

#include "compiler/frontend/Packing.h"
#include "compiler/syntax/Limits.h"

#include "llvm/ADT/StringExtras.h"

#include <charconv>

using namespace mlir;
using llvm::formatv;

namespace tilec::frontend {

void Axis::unite(const Axis &other) {
  std::vector<Bound> united;
  std::ranges::set_union(bounds, other.bounds, std::back_inserter(united), {},
                         &Bound::serial, &Bound::serial);
  bounds = std::move(united);
}

bool Axis::operator==(const Axis &other) const {
  return capacity == other.capacity &&
         std::ranges::equal(bounds, other.bounds, {}, &Bound::serial,
                            &Bound::serial);
}

Tuple::Tuple(std::vector<Object> objects) : count(std::ssize(objects)) {
  for (const Object &member : objects) {
    weight += getWeight(member);
    if (const auto *inner = member.as<Tuple>()) {
      count += inner->count;
      depth = std::max(depth, inner->depth + 1);
    }
  }
  members = std::make_shared<const std::vector<Object>>(std::move(objects));
}

ArrayRef<Object> Tuple::get() const { return *members; }

// Out of line, so that one file instantiates the variant's machinery.
Object::Object() = default;
Object::Object(const Object &other) = default;
Object::Object(Object &&other) noexcept = default;
Object &Object::operator=(const Object &other) = default;
Object &Object::operator=(Object &&other) noexcept = default;
Object::~Object() = default;

Object::Object(FailureOr<Tile> tile) {
  if (succeeded(tile))
    storage = std::move(*tile);
}

Object makeInteger(int64_t value) {
  return Integer(limits::kIntegerBits, value, /*isSigned=*/true);
}

Object makeString(StringRef text) {
  return std::make_shared<const std::string>(text);
}

Object makeObject(const Constant &constant) {
  if (const auto *integer = std::get_if<int64_t>(&constant))
    return makeInteger(*integer);
  if (const auto *text = std::get_if<std::string>(&constant))
    return makeString(*text);
  if (const auto *type = std::get_if<ElementType>(&constant))
    return *type;
  if (const auto *truth = std::get_if<bool>(&constant))
    return *truth;
  return std::get<double>(constant);
}

std::optional<Constant> getConstant(const Object &object) {
  if (const auto *integer = object.as<Integer>();
      integer && integer->isSignedIntN(64))
    return integer->getSExtValue();
  if (const auto *text = object.as<String>())
    return **text;
  if (const auto *type = object.as<ElementType>())
    return *type;
  if (const auto *truth = object.as<bool>())
    return *truth;
  if (const auto *real = object.as<double>())
    return *real;
  return std::nullopt;
}

int64_t getWeight(const Object &object) {
  constexpr int64_t kBytesPerUnit = 16;
  int64_t weight = 1;
  if (const auto *tuple = object.as<Tuple>())
    weight += tuple->weight;
  else if (const auto *list = object.as<List>())
    weight += list->item.weight;
  else if (const auto *text = object.as<String>())
    weight += std::ssize(**text) / kBytesPerUnit;
  else if (const auto *view = object.as<View>())
    weight += std::ssize(view->dims);
  else if (const auto *span = object.as<Span>())
    weight += std::ssize(span->axis.bounds);
  else if (const auto *tile = object.as<Tile>())
    for (const Axis &axis : tile->shape)
      weight += std::ssize(axis.bounds);
  return weight;
}

SmallVector<int64_t> getCapacities(const Shape &shape) {
  return llvm::map_to_vector(shape,
                             [](const Axis &axis) { return axis.capacity; });
}

template <typename T>
static bool holdEqual(const Object &a, const Object &b) {
  return a.is<T>() && *a.as<T>() == *b.as<T>();
}

bool haveSameType(const Object &a, const Object &b) {
  if (!a.hasSameKind(b))
    return false;
  if (const auto *x = a.as<Tile>()) {
    const auto *y = b.as<Tile>();
    return x->type == y->type && x->shape == y->shape &&
           x->packing == y->packing && !x->getTwin() == !y->getTwin();
  }
  if (const auto *x = a.as<Span>())
    return x->step == b.as<Span>()->step && x->axis == b.as<Span>()->axis;
  if (const auto *x = a.as<View>())
    return x->memory == b.as<View>()->memory && x->free == b.as<View>()->free;
  if (const auto *x = a.as<Range>())
    return x->capacity == b.as<Range>()->capacity &&
           x->isReversed == b.as<Range>()->isReversed;
  if (const auto *x = a.as<Tuple>())
    return llvm::all_of_zip(x->get(), b.as<Tuple>()->get(), haveSameType);
  if (const auto *x = a.as<List>())
    return haveSameType(x->item, b.as<List>()->item);
  if (const auto *x = a.as<double>())
    return std::bit_cast<uint64_t>(*x) ==
           std::bit_cast<uint64_t>(*b.as<double>());
  if (const auto *x = a.as<String>())
    return **x == **b.as<String>();

  return a.isUnknown() || a.is<None, Unreadable>() || holdEqual<bool>(a, b) ||
         holdEqual<Integer>(a, b) || holdEqual<PackedType>(a, b) ||
         holdEqual<ElementType>(a, b) || holdEqual<Function>(a, b) ||
         holdEqual<const Builtin *>(a, b);
}

Object mapValues(const Object &object, function_ref<Value(Value, bool)> map) {
  auto mapAxis = [&](Axis &axis) {
    for (Bound &bound : axis.bounds)
      bound.length = map(bound.length, true);
  };
  if (object.is<Tile>()) {
    Tile tile = *object.as<Tile>();
    Value twin = tile.getTwin();
    tile.value = map(tile.value, false);
    tile = tile.withTwin(twin ? map(twin, false) : nullptr);
    llvm::for_each(tile.shape, mapAxis);
    return tile;
  }
  if (object.is<Span>()) {
    Span span = *object.as<Span>();
    span.start = map(span.start, false);
    mapAxis(span.axis);
    return span;
  }
  if (object.is<View>()) {
    View view = *object.as<View>();
    for (View::Dim &dim : view.dims)
      if (dim.index)
        dim.index = map(dim.index, false);
    return view;
  }
  if (object.is<Range>()) {
    Range range = *object.as<Range>();
    range.start = map(range.start, false);
    range.stop = map(range.stop, false);
    // The step of a `tiles` is its capacity, and must stay a constant.
    range.step = range.capacity ? range.step : map(range.step, false);
    return range;
  }
  if (const auto *tuple = object.as<Tuple>()) {
    std::vector<Object> members;
    for (const Object &member : tuple->get())
      members.push_back(mapValues(member, map));
    return Tuple(std::move(members));
  }
  return object;
}

std::string formatConstant(const Object &object) {
  if (const auto *truth = object.as<bool>())
    return *truth ? "True" : "False";
  if (const auto *integer = object.as<Integer>())
    return toString(*integer, 10, /*Signed=*/true);
  if (const auto *real = object.as<double>()) {
    std::array<char, 32> digits{};
    std::string text(digits.data(),
                     std::to_chars(digits.begin(), digits.end(), *real).ptr);
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
  }
  if (const auto *text = object.as<String>())
    return **text;
  if (const auto *type = object.as<ElementType>())
    return getName(*type).str();
  if (const auto *type = object.as<PackedType>())
    return getName(*type).str();
  return "None";
}

std::string describe(const Shape &shape) {
  SmallVector<std::string> axes;
  for (const Axis &axis : shape) {
    auto names = llvm::map_range(axis.bounds, [](const Bound &bound) {
      return bound.name.abbreviate();
    });
    axes.push_back(llvm::join(names, " & ") + (axis.isFull() ? "" : ": ") +
                   std::to_string(axis.capacity));
  }
  return "[" + llvm::join(axes, ", ") + "]";
}

std::string describe(const Object &object) {
  if (const auto *tile = object.as<Tile>()) {
    StringRef type =
        tile->packing ? getName(*tile->packing) : getName(tile->type);
    StringRef article = type[0] == 'f' || type[0] == 'i' ? "an" : "a";
    if (tile->shape.empty())
      return formatv("{} {} scalar", article, type);
    return formatv("{} {} tile of shape {}", article, type,
                   describe(tile->shape));
  }
  if (const auto *span = object.as<Span>())
    return "a span of shape " + describe(Shape{span->axis});
  if (const auto *view = object.as<View>()) {
    std::string dims = syntax::countOf(view->free.size(), "dimension");
    if (view->free.size() == view->dims.size())
      return "a tensor with " + dims;
    return formatv("a view of '{}' with {}", view->name, dims);
  }
  if (const auto *range = object.as<Range>())
    return range->capacity ? "a 'tiles'" : "a 'range'";
  if (const auto *tuple = object.as<Tuple>())
    return formatv("a tuple of {}", tuple->get().size());
  if (const auto *list = object.as<List>())
    return list->item.get().front().is<View>() ? "a list of tensors"
                                               : "a list of tuples";
  if (const auto *function = object.as<Function>())
    return (*function)->signature ? "a kernel" : "a function";
  if (object.is<const Builtin *>())
    return "a function";
  if (const auto *text = object.as<String>()) {
    constexpr size_t kLongest = 40;
    bool isShown =
        (*text)->size() <= kLongest && llvm::all_of(**text, llvm::isPrint);
    return isShown ? "the string \"" + **text + "\"" : "a string";
  }
  if (object.is<ElementType, PackedType>())
    return "the type " + formatConstant(object);
  return object.isNumber() ? "the constant " + formatConstant(object) : "None";
}

} // namespace tilec::frontend
