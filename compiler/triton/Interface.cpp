#include "compiler/triton/Interface.h"

#include "compiler/frontend/Types.h"
#include "compiler/triton/Pointers.h"
#include "compiler/triton/Ttir.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace tilec::triton {

using Kind = Parameter::Kind;

/// TTIR's integers have no sign, so they count as signed.
static std::optional<ElementType> findElementType(Type type) {
  for (size_t code = 0; code < kElementInfo.size(); ++code)
    if (auto each = static_cast<ElementType>(code);
        frontend::getIRType(type.getContext(), each) == type)
      return each;
  return std::nullopt;
}

static std::string getName(BlockArgument argument) {
  auto named = dyn_cast<NameLoc>(argument.getLoc());
  std::string name = named ? named.getName().str()
                           : "arg" + std::to_string(argument.getArgNumber());
  std::ranges::replace(name, '.', '_');
  return name;
}

static ExtentExpr refer(const std::string &name) {
  return {.kind = ExtentExpr::Kind::Name, .name = name, .operands = {}};
}

FailureOr<Interface> deriveInterface(func::FuncOp kernel) {
  Interface interface;
  interface.signature.name = kernel.getName();
  std::vector<Parameter> &parameters = interface.signature.parameters;
  llvm::StringSet<> taken;
  auto add = [&](Kind kind, std::string name,
                 std::vector<Constant> defaults = {}) {
    while (!taken.insert(name).second)
      name += '_';
    Parameter &parameter = parameters.emplace_back();
    parameter.kind = kind;
    parameter.defaults = std::move(defaults);
    return parameter.name = name;
  };

  Pointers pointers(kernel);
  SmallVector<unsigned> roots;
  for (auto [number, argument] : llvm::enumerate(kernel.getArguments())) {
    Type pointee = getPointee(argument.getType());
    std::optional<ElementType> type =
        findElementType(pointee ? pointee : argument.getType());
    if (!type)
      return refuse(kernel.getLoc(), "the argument '" + getName(argument))
             << "', which has the type " << argument.getType();
    Kind kind =
        kernel.getArgAttr(number, kConstantAttr) ? Kind::Const : Kind::Scalar;
    if (pointee) {
      kind = pointers.isWritten(number) ? Kind::InOut : Kind::Tensor;
      roots.push_back(number);
    }
    add(kind, getName(argument));
    parameters.back().elementType = *type;
  }
  interface.starts.resize(parameters.size());
  interface.sizes.resize(parameters.size());
  for (unsigned root : roots)
    interface.starts[root] =
        add(Kind::Scalar, parameters[root].name + "_start", {int64_t{0}});
  interface.axes = add(Kind::Const, "axes", {int64_t{3}});
  interface.forms = add(Kind::Const, "forms", {std::string()});
  interface.checked = add(Kind::Const, "checked", {false});
  size_t survey = parameters.size();
  interface.survey = add(Kind::InOut, "survey");

  for (auto [name, axis] : llvm::zip(interface.grid, StringRef("xyz")))
    name = add(Kind::Extent, std::string("grid_") + axis, {int64_t{1}});
  for (unsigned root : roots) {
    interface.sizes[root] = add(Kind::Extent, parameters[root].name + "_size");
    parameters[root].shape = {refer(interface.sizes[root])};
  }
  interface.accesses = add(Kind::Extent, "accesses");
  parameters[survey].shape = {refer(interface.accesses)};
  parameters[survey].elementType = ElementType::I8;
  parameters[survey].optional = true;
  return interface;
}

} // namespace tilec::triton
