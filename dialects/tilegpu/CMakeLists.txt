add_tile_tablegen(TileGPUOps.td DIALECT tilegpu
  TileGPUDialect.h.inc=-gen-dialect-decls TileGPUDialect.cpp.inc=-gen-dialect-defs
  TileGPUAttrs.h.inc=-gen-attrdef-decls TileGPUAttrs.cpp.inc=-gen-attrdef-defs
  TileGPUTypes.h.inc=-gen-typedef-decls TileGPUTypes.cpp.inc=-gen-typedef-defs
  TileGPUOps.h.inc=-gen-op-decls TileGPUOps.cpp.inc=-gen-op-defs)
add_tile_tablegen(Enums.td
  TileGPUEnums.h.inc=-gen-enum-decls TileGPUEnums.cpp.inc=-gen-enum-defs)

add_tile_library(TileGPUDialect
  Banks.cpp
  DeviceOps.cpp
  HostOps.cpp
  Layout.cpp
  Slice.cpp
  TileGPUDialect.cpp
  Types.cpp
  LINK TileDialect)
