add_tile_tablegen(TileGPUOps.td DIALECT tilegpu
  TileGPUDialect.h.inc=-gen-dialect-decls TileGPUDialect.cpp.inc=-gen-dialect-defs
  TileGPUAttrs.h.inc=-gen-attrdef-decls TileGPUAttrs.cpp.inc=-gen-attrdef-defs
  TileGPUTypes.h.inc=-gen-typedef-decls TileGPUTypes.cpp.inc=-gen-typedef-defs
  TileGPUOps.h.inc=-gen-op-decls TileGPUOps.cpp.inc=-gen-op-defs)
add_tile_tablegen(Interfaces.td
  TileGPUInterfaces.h.inc=-gen-attr-interface-decls
  TileGPUInterfaces.cpp.inc=-gen-attr-interface-defs)

add_tile_library(TileGPUDialect
  DeviceOps.cpp
  HostOps.cpp
  Layout.cpp
  Places.cpp
  Plans.cpp
  Protocol.cpp
  Slice.cpp
  TileGPUDialect.cpp
  Types.cpp
  LINK TileDialect)
# libstdc++ 12 warns about its own stable_sort.
target_compile_options(TileGPUDialect PRIVATE -Wno-deprecated-declarations)
