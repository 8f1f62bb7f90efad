add_tile_tablegen(Interfaces.td
  Interfaces.h.inc=-gen-attr-interface-decls Interfaces.cpp.inc=-gen-attr-interface-defs)

add_tile_library(TileTarget
  Boxes.cpp
  Optimize.cpp
  Target.cpp
  TrialKernels.cpp
  Workspace.cpp
  LINK TileAnalysis TileGPUDialect TileSupport)
