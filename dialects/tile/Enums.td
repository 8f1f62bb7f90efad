#ifndef TILE_ENUMS_TD
#define TILE_ENUMS_TD

include "mlir/IR/EnumAttr.td"

let cppNamespace = "::tilec::tile" in {

def Tile_AtomicKind : I32EnumAttr<"AtomicKind", "atomic operation", [
  I32EnumAttrCase<"Add", 0, "add">, I32EnumAttrCase<"Max", 1, "max">,
  I32EnumAttrCase<"Min", 2, "min">, I32EnumAttrCase<"UMax", 3, "umax">,
  I32EnumAttrCase<"UMin", 4, "umin">, I32EnumAttrCase<"And", 5, "and">,
  I32EnumAttrCase<"Or", 6, "or">, I32EnumAttrCase<"Xor", 7, "xor">,
  I32EnumAttrCase<"Exchange", 8, "xchg">, I32EnumAttrCase<"CompareExchange", 9, "cas">
]>;

def Tile_MemoryOrder : I32EnumAttr<"MemoryOrder", "memory order", [
  I32EnumAttrCase<"Relaxed", 0, "relaxed">, I32EnumAttrCase<"Acquire", 1, "acquire">,
  I32EnumAttrCase<"Release", 2, "release">, I32EnumAttrCase<"AcquireRelease", 3, "acq_rel">
]>;

def Tile_Precision : I32EnumAttr<"Precision", "precision of a dot", [
  I32EnumAttrCase<"Full", 0, "full">, I32EnumAttrCase<"TF32", 1, "tf32">,
  I32EnumAttrCase<"Fast", 2, "fast">
]>;

}

#endif // TILE_ENUMS_TD
