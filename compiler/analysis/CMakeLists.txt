add_tile_library(TileAnalysis
  Accesses.cpp
  IndexAnalysis.cpp
  IndexFacts.cpp
  IndexRules.cpp
  ItemOrder.cpp
  LINK TileDialect)
