#include "dialects/tile/KernelAttrs.h"

#include "dialects/tile/TileOps.h"

using namespace mlir;

namespace tilec::tile {

/// Null unless `value` is a kernel's argument that has the attribute.
static Attribute getArgumentAttr(Value value, StringRef name) {
  auto argument = dyn_cast<BlockArgument>(value);
  auto kernel = argument
                    ? dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp())
                    : nullptr;
  return kernel ? kernel.getArgAttr(argument.getArgNumber(), name) : nullptr;
}

StringRef getArgumentName(Value value) {
  auto name = cast_if_present<StringAttr>(getArgumentAttr(value, kNameAttr));
  return name ? name.getValue() : "";
}

Value findArgument(Operation *op, StringRef name) {
  for (Value argument : op->getParentOfType<func::FuncOp>().getArguments())
    if (getArgumentName(argument) == name)
      return argument;
  return nullptr;
}

bool isPeers(Value value) {
  return static_cast<bool>(getArgumentAttr(value, kPeersAttr));
}

LogicalResult TileDialect::verifyOperationAttribute(Operation *op,
                                                    NamedAttribute attribute) {
  StringAttr name = attribute.getName();
  if (!isa<func::FuncOp>(op) ||
      (name != kMayOverlapAttr && name != kMulticastAttr))
    return op->emitOpError("cannot have the attribute ") << name;
  if (!isa<UnitAttr>(attribute.getValue()))
    return op->emitOpError("needs ") << name << " to have no value";
  return success();
}

LogicalResult TileDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                    unsigned index,
                                                    NamedAttribute attribute) {
  StringAttr name = attribute.getName();
  Attribute value = attribute.getValue();
  Type type = cast<FunctionOpInterface>(op).getArgumentTypes()[index];
  auto require = [&](bool holds, StringRef what) -> LogicalResult {
    if (holds)
      return success();
    return op->emitOpError("needs ")
           << name << " of argument " << index << " to be " << what;
  };
  if (name == kNameAttr)
    return require(isa<StringAttr>(value), "a string");
  if (name == kOutAttr)
    return require(isa<UnitAttr>(value) && isa<MemoryType>(type),
                   "a unit attribute of a tensor");
  if (name == kPeersAttr)
    return require(isa<UnitAttr>(value) && isa<MemoryType>(type) &&
                       cast<MemoryType>(type).getRank() > 0,
                   "a unit attribute of a tensor with an axis of ranks");
  return op->emitOpError("cannot have the attribute ")
         << name << " on an argument";
}

} // namespace tilec::tile
