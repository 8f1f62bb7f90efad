add_tile_library(TileSchedule
  Columns.cpp
  Graph.cpp
  InFlight.cpp
  KeptSums.cpp
  LateDots.cpp
  LoopGraph.cpp
  Pairs.cpp
  Registers.cpp
  RunAhead.cpp
  Schedule.cpp
  SharedBytes.cpp
  SharedMap.cpp
  Verify.cpp
  LINK TileTarget)
# libstdc++ 12 warns about its own stable_sort.
target_compile_options(TileSchedule PRIVATE -Wno-deprecated-declarations)
