add_tile_library(TilePtx
  Assemble.cpp
  EmitPtx.cpp
  Toolkit.cpp
  LINK TileTarget ${CMAKE_DL_LIBS})
