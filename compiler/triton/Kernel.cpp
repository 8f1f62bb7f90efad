// The kernel's arguments and its grid.

#include "compiler/triton/Converter.h"
#include "dialects/tile/UserError.h"

using namespace mlir;

namespace tilec::triton {

/// Program ids have 32 bits.
constexpr int64_t kLongestAxis = INT32_MAX;

template <typename T>
FailureOr<T> Converter::getConstant(const std::string &name) const {
  auto given = specialization.constants.find(name);
  if (given == specialization.constants.end())
    return tile::emitUserError(b.getLoc(), "'" + name + "' has no value");
  if (const T *value = std::get_if<T>(&given->second))
    return *value;
  const char *wanted = std::is_same_v<T, bool>      ? "a bool"
                       : std::is_same_v<T, int64_t> ? "an int"
                                                    : "a string";
  return tile::emitUserError(b.getLoc())
         << "'" << name << "' must be " << wanted << ", but is "
         << formatConstant(given->second);
}
template FailureOr<std::string>
Converter::getConstant(const std::string &) const;

Value Converter::addArgument(StringRef name, Type type) {
  unsigned number = kernel.getNumArguments();
  (void)kernel.insertArgument(number, type,
                              b.getDictionaryAttr(b.getNamedAttr(
                                  tile::kNameAttr, b.getStringAttr(name))),
                              kernel.getLoc());
  return kernel.getArgument(number);
}

/// Checks it at each launch, and gives `value` in a form that shows it.
Value Converter::assumeMultiple(Value value, int64_t divisor,
                                const Twine &complaint) {
  if (divisor <= 1)
    return value;
  Value rounded = b.bitAnd(value, -divisor);
  tile::AssertOp::create(b, b.eq(rounded, value), complaint.str(),
                         /*blames_arguments=*/true);
  return rounded;
}

LogicalResult Converter::convertPointer(BlockArgument argument,
                                        int64_t divisor) {
  unsigned root = argument.getArgNumber();
  const std::string &name = interface.signature.parameters[root].name;
  TensorFacts facts = specialization.tensors.at(name);
  Type element = getPointee(argument.getType());
  int64_t bytes = tile::getElementBytes(element);
  Storage &storage = storages[root];
  storage.name = name;
  storage.memory = cast<TypedValue<tile::MemoryType>>(addArgument(
      name,
      b.getType<tile::MemoryType>(1, element, facts.unitDim, facts.alignment,
                                  facts.wholeRows, facts.mappable)));
  storage.size = addArgument(interface.sizes[root], b.getI64Type());
  if (facts.unitDim != 0) {
    Value stride = tile::AddressOp::create(b, storage.memory).getStrides()[0];
    tile::AssertOp::create(
        b, b.bitOr(b.eq(stride, 1), b.slt(storage.size, 2)),
        "'" + name + "' stands for a pointer, so its stride must be 1",
        /*blames_arguments=*/true);
    storage.memory = storage.viewAs(b, element).first;
  }

  divisor = std::min<int64_t>(divisor, facts.alignment);
  Value start = assumeMultiple(
      addArgument(interface.starts[root], b.getI64Type()), divisor / bytes,
      "this kernel was specialised for a '" + name + "' that is aligned to " +
          Twine(divisor) + " bytes");
  mapping.map(argument, b.add(b.mul(start, pointers.countsBytes() ? bytes : 1),
                              pointers.getOrigin(root)));
  return success();
}

LogicalResult Converter::convertArgument(BlockArgument argument) {
  unsigned number = argument.getArgNumber();
  const Parameter &parameter = interface.signature.parameters[number];
  auto promise =
      source.getArgAttrOfType<IntegerAttr>(number, kDivisibilityAttr);
  int64_t divisor = promise ? promise.getInt() & -promise.getInt() : 1;
  if (parameter.isTensor())
    return convertPointer(argument, divisor);
  Type type = argument.getType();
  if (parameter.kind == Parameter::Kind::Const) {
    FailureOr<int64_t> value = getConstant<int64_t>(parameter.name);
    if (succeeded(value))
      mapping.map(argument, b.constant(type, *value));
    return value;
  }
  mapping.map(argument,
              assumeMultiple(addArgument(parameter.name, type),
                             type.isInteger() ? divisor : 1,
                             "this kernel was specialised for a '" +
                                 parameter.name + "' that is a multiple of " +
                                 Twine(divisor)));
  return success();
}

FailureOr<tile::GridOp> Converter::createGrid() {
  FailureOr<int64_t> axes = getConstant<int64_t>(interface.axes);
  if (failed(axes))
    return failure();
  if (*axes < 1 || *axes > 3)
    return tile::emitUserError(b.getLoc())
           << "'" << interface.axes << "' must be 1, 2 or 3, but is " << *axes;
  for (auto [axis, name] : llvm::enumerate(interface.grid)) {
    Value count = addArgument(name, b.getI64Type());
    bool isUsed = std::cmp_less(axis, *axes);
    tile::AssertOp::create(
        b, isUsed ? b.ult(count, kLongestAxis + 1) : b.eq(count, 1),
        "'" + name + (isUsed ? "' must be below 2^31" : "' must be 1"),
        /*blames_arguments=*/true);
    counts[axis] = isUsed ? b.clamp(count, 0, kLongestAxis) : b.i64(1);
    indices[axis] = b.i64(0);
  }
  // Triton's x moves fastest, as a grid's last axis does.
  auto made = tile::GridOp::create(
      b, llvm::to_vector(llvm::reverse(ArrayRef(counts).take_front(*axes))));
  llvm::copy(llvm::reverse(made.getBody()->getArguments()), indices.begin());
  return made;
}

/// Programs that poll memory may be waiting for one another, so each needs a
/// CTA of its own.
static bool mayPoll(tile::GridOp grid) {
  return grid
      .walk([](tile::AtomicOp atomic) {
        return WalkResult(success(!atomic->getParentOfType<scf::WhileOp>()));
      })
      .wasInterrupted();
}

FailureOr<func::FuncOp> Converter::convertKernel(ModuleOp module) {
  b.setInsertionPointToEnd(module.getBody());
  kernel = func::FuncOp::create(b, source.getName(), b.getFunctionType({}, {}));
  if (specialization.mayOverlap)
    kernel->setAttr(tile::kMayOverlapAttr, b.getUnitAttr());
  b.setInsertionPointToEnd(kernel.addEntryBlock());
  b.setInsertionPoint(func::ReturnOp::create(b));

  FailureOr<bool> checked = getConstant<bool>(interface.checked);
  if (failed(checked))
    return failure();
  isChecked = *checked;
  for (BlockArgument argument : source.getArguments())
    if (failed(convertArgument(argument)))
      return failure();
  FailureOr<tile::GridOp> made = createGrid();
  if (failed(made))
    return failure();
  grid = *made;
  b.setInsertionPointToEnd(grid.getBody());
  if (failed(convertBlock(source.front(), {})))
    return failure();
  if (mayPoll(grid))
    grid.setPersistent(false);
  return kernel;
}

} // namespace tilec::triton
