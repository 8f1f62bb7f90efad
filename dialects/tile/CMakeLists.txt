add_tile_tablegen(TileOps.td DIALECT tile
  TileDialect.h.inc=-gen-dialect-decls TileDialect.cpp.inc=-gen-dialect-defs
  TileTypes.h.inc=-gen-typedef-decls TileTypes.cpp.inc=-gen-typedef-defs
  TileOps.h.inc=-gen-op-decls TileOps.cpp.inc=-gen-op-defs)
add_tile_tablegen(Enums.td TileEnums.h.inc=-gen-enum-decls TileEnums.cpp.inc=-gen-enum-defs)
add_tile_tablegen(Interfaces.td
  TileInterfaces.h.inc=-gen-op-interface-decls TileInterfaces.cpp.inc=-gen-op-interface-defs)

add_tile_library(TileDialect
  ComputeOps.cpp
  DeadValues.cpp
  KernelAttrs.cpp
  KernelOps.cpp
  MemoryOps.cpp
  ShapeOps.cpp
  Syntax.cpp
  TileDialect.cpp
  UserError.cpp)
