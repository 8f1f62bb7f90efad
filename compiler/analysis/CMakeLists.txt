add_tile_library(TileAnalysis
  Accesses.cpp
  ItemOrder.cpp
  LINK TileDialect)
