add_tile_tablegen(DiffOps.td DIALECT diff
  DiffDialect.h.inc=-gen-dialect-decls DiffDialect.cpp.inc=-gen-dialect-defs
  DiffOps.h.inc=-gen-op-decls DiffOps.cpp.inc=-gen-op-defs)

add_tile_library(DiffDialect DiffDialect.cpp LINK TileDialect)
