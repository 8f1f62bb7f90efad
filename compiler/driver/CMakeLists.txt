add_tile_library(TileDriver
  Compilation.cpp
  Source.cpp
  LINK TileFrontend TileHost TileInterpreter TileNvidia TilePtx)
