add_tile_library(TilePtx
  Assemble.cpp
  EmitPtx.cpp
  Toolkit.cpp
  Workspace.cpp
  LINK TileDialect TileSupport ${CMAKE_DL_LIBS})
