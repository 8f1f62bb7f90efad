add_tile_library(TileAnalysis
  Accesses.cpp
  Dependences.cpp
  Gathers.cpp
  IndexAnalysis.cpp
  IndexFacts.cpp
  IndexRules.cpp
  ItemOrder.cpp
  Neighbours.cpp
  ProducerView.cpp
  Revisits.cpp
  ScalarSlice.cpp
  Scales.cpp
  Sums.cpp
  Trends.cpp
  Views.cpp
  Wording.cpp
  LINK TileDialect)
