#ifndef TILE_BASE_TD
#define TILE_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::tilec::tile";
  let summary = "What a kernel computes, with nothing about how";
  let description = [{
    A kernel is a `func.func` with no results. Each argument has a `tile.name`
    and is a tensor in memory or a scalar. KernelAttrs.h lists what else may be
    said of both. Its body is host code; each `tile.grid` in it is device work.

    A tile is a ranked `tensor` of constant shape, and a tile of rank 0 is a
    plain scalar. Arithmetic is `arith` and `math` on equal shapes, and only
    where they define the result. The fast-math flags of a division or function
    hold its `Accuracy`. Constant tiles are splats. Control flow is
    `scf`, counted in `i64`. Integers are signless, and `bool` is `i1`.

    Types do not record spans. Positions past a length hold unspecified values,
    and `tile.mask` replaces them wherever they could reach a result.
  }];
  let useDefaultTypePrinterParser = 1;
  let hasConstantMaterializer = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::func::FuncDialect",
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect"
  ];
}

class Tile_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tile_Dialect, mnemonic, traits>;

def Tile_Memory : TypeDef<Tile_Dialect, "Memory"> {
  let mnemonic = "memory";
  let summary = "tensor in global memory";
  let description = [{
    An address and a stride for each dimension. Extents are operands of the ops
    that need them. The last four parameters are the launcher's `TensorFacts`.

    ```mlir
    !tile.memory<2, bf16, unit_dim = 1, alignment = 16, mappable = true>
    ```
  }];
  let parameters = (ins
    "unsigned":$rank, "::mlir::Type":$elementType,
    DefaultValuedParameter<"int", "-1">:$unit_dim,
    DefaultValuedParameter<"int", "1">:$alignment,
    DefaultValuedParameter<"bool", "false">:$whole_rows,
    DefaultValuedParameter<"bool", "false">:$mappable);
  let assemblyFormat = [{
    `<` $rank `,` $elementType
    (`,` struct($unit_dim, $alignment, $whole_rows, $mappable)^)? `>`
  }];
}

def Tile_Scalar : AnyTypeOf<[AnySignlessInteger, AnyFloat], "scalar">;
def Tile_Tile : StaticShapeTensorOf<[Tile_Scalar]>;
def Tile_Value : AnyTypeOf<[Tile_Scalar, Tile_Tile], "scalar or tile">;
def Tile_Index : AnyTypeOf<[I64, StaticShapeTensorOf<[I64]>], "i64 scalar or tile">;
def Tile_Predicate : AnyTypeOf<[I1, StaticShapeTensorOf<[I1]>], "i1 scalar or tile">;

#endif // TILE_BASE_TD
