add_tile_tablegen(TileGPUOps.td DIALECT tilegpu
  TileGPUDialect.h.inc=-gen-dialect-decls TileGPUDialect.cpp.inc=-gen-dialect-defs
  TileGPUTypes.h.inc=-gen-typedef-decls TileGPUTypes.cpp.inc=-gen-typedef-defs
  TileGPUOps.h.inc=-gen-op-decls TileGPUOps.cpp.inc=-gen-op-defs)

add_tile_library(TileGPUDialect
  HostOps.cpp
  TileGPUDialect.cpp
  LINK TileDialect)
