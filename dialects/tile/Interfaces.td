#ifndef TILE_INTERFACES_TD
#define TILE_INTERFACES_TD

include "mlir/IR/OpBase.td"

// The fields of `tile::SpanFacts`, with which an access's arguments end.
defvar Tile_Divisor = DefaultValuedAttr<ConfinedAttr<I64Attr, [IntPowerOf2]>, "1">;
defvar Tile_SpanFacts = (ins
  Tile_Divisor:$offset_divisor, Tile_Divisor:$extent_divisor, Tile_Divisor:$length_divisor,
  UnitAttr:$never_negative);

def Tile_AccessOpInterface : OpInterface<"AccessOpInterface"> {
  let cppNamespace = "::tilec::tile";
  let description = [{
    An op that pairs each position `i` of a tile with an element of a tensor.
    In dimension `d` of the tensor that element stands at

        offsets[d] + steps[d] * i[axes[d]]     or, if axes[d] is -1,
        offsets[d]                             (offsets[d][i] for a tile)

    in wrapping arithmetic, and is outside unless that is in [0, extents[d]).
    No two dimensions share an axis. `lengths[j]` is the length of the axis
    `length_axes[j]`; other axes are full. `Tile_SpanFacts` hold what is known of
    the indices, and whoever gives those other values must keep them true.

    ```mlir
    %x[%r in %R, %c along 0 step 2 in %C] lengths [0: %length]
    %x[%rows : tensor<8x64xi64> in %R, %zero along 1 in %C]
    ```
  }];
  let methods = [
    InterfaceMethod<"", "::mlir::TypedValue<::tilec::tile::MemoryType>", "getMemory">,
    InterfaceMethod<"", "::mlir::OperandRange", "getOffsets">,
    InterfaceMethod<"", "::mlir::OperandRange", "getExtents">,
    InterfaceMethod<"", "::llvm::ArrayRef<int64_t>", "getAxes">,
    InterfaceMethod<"", "::llvm::ArrayRef<int64_t>", "getSteps">,
    InterfaceMethod<"", "::mlir::OperandRange", "getLengths">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getLengthsMutable">,
    InterfaceMethod<"", "::llvm::ArrayRef<int64_t>", "getLengthAxes">,
    InterfaceMethod<"", "void", "setLengthAxes", (ins "::llvm::ArrayRef<int64_t>":$axes)>,
    InterfaceMethod<"Null if there is none.", "::mlir::Value", "getMask">,
    InterfaceMethod<"The value that is loaded or stored.", "::mlir::Value", "getTile">,
    InterfaceMethod<[{
      Whether other GPUs may take part in an atomic or a wait. Otherwise its
      atomicity and its order hold only within one GPU.
    }], "bool", "getSystemScope", (ins), "", "return false;">,
    InterfaceMethod<[{
      Whether an access to this rank's copy of a `Peers` reaches every rank's,
      through the multicast address.
    }], "bool", "getAllRanks", (ins), "", "return false;">,
    InterfaceMethod<[{
      Whether the work item may have reached the bytes of such an access through
      their other address.
    }], "bool", "getAliasedBefore", (ins), "", "return false;">,
    InterfaceMethod<"Whether it may do so later.",
                    "bool", "getAliasedAfter", (ins), "", "return false;">,
    InterfaceMethod<"", "::tilec::tile::SpanFacts", "getSpanFacts", (ins), "", [{
      return {static_cast<int64_t>($_op.getOffsetDivisor()),
              static_cast<int64_t>($_op.getExtentDivisor()),
              static_cast<int64_t>($_op.getLengthDivisor()), $_op.getNeverNegative()};
    }]>,
    InterfaceMethod<"", "void", "setSpanFacts", (ins "::tilec::tile::SpanFacts":$facts), "", [{
      $_op.setOffsetDivisor(facts.offsetDivisor);
      $_op.setExtentDivisor(facts.extentDivisor);
      $_op.setLengthDivisor(facts.lengthDivisor);
      $_op.setNeverNegative(facts.neverNegative);
    }]>,
  ];
  let extraClassDeclaration = [{
    /// The length of `axis`, or null if it is full.
    ::mlir::Value getLength(int64_t axis);
    /// The dimension that runs along `axis`, if any does.
    std::optional<unsigned> getDimAlong(int64_t axis);
    /// Whether any offset is a tile.
    bool isGather();
  }];
  let verify = [{ return ::tilec::tile::detail::verifyAccess($_op); }];
}

#endif // TILE_INTERFACES_TD
