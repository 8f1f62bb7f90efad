add_tile_library(TileAnalysis
  Accesses.cpp
  Dependences.cpp
  IndexAnalysis.cpp
  IndexFacts.cpp
  IndexRules.cpp
  ItemOrder.cpp
  ProducerView.cpp
  Revisits.cpp
  ScalarSlice.cpp
  Wording.cpp
  LINK TileDialect)
