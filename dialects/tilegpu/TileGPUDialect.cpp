#include "dialects/tile/Syntax.h"
#include "dialects/tilegpu/TileGPUOps.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/FoldInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilec::tilegpu;
// NOLINTBEGIN(misc-unused-using-decls): the generated code uses them.
using tilec::tile::parseIndices;
using tilec::tile::parseLengths;
using tilec::tile::printIndices;
using tilec::tile::printLengths;
// NOLINTEND(misc-unused-using-decls)

#include "dialects/tilegpu/TileGPUDialect.cpp.inc"
#include "dialects/tilegpu/TileGPUInterfaces.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/tilegpu/TileGPUAttrs.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/tilegpu/TileGPUTypes.cpp.inc"

#define GET_OP_CLASSES
#include "dialects/tilegpu/TileGPUOps.cpp.inc"

namespace {
/// Keeps the constants of device code out of host code.
struct ConstantPlacement : DialectFoldInterface {
  using DialectFoldInterface::DialectFoldInterface;

  bool shouldMaterializeInto(Region *region) const override {
    return isa<ProgramOp, RolesOp>(region->getParentOp());
  }
};

/// Names the long attributes and types at the top of a printed module.
struct Aliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &os) const override {
    return TypeSwitch<Attribute, AliasResult>(attribute)
        .Case<GridPlanAttr, LayoutAttr, ScheduleAttr>(
            [&](auto known) { return name(true, known.getMnemonic(), os); })
        .Default(AliasResult::NoAlias);
  }
  AliasResult getAlias(Type type, raw_ostream &os) const override {
    return name(isa<BufferType, RingType>(type),
                isa<RingType>(type) ? "ring" : "buffer", os);
  }

  static AliasResult name(bool wanted, StringRef alias, raw_ostream &os) {
    if (!wanted)
      return AliasResult::NoAlias;
    os << alias;
    return AliasResult::FinalAlias;
  }
};
} // namespace

void TileGPUDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/tilegpu/TileGPUAttrs.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "dialects/tilegpu/TileGPUTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialects/tilegpu/TileGPUOps.cpp.inc"
      >();
  addInterfaces<Aliases, ConstantPlacement>();
}
