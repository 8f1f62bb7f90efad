add_tile_library(TileCost
  Count.cpp
  Demand.cpp
  Estimate.cpp
  Instructions.cpp
  Interval.cpp
  TermBuilder.cpp
  Values.cpp
  LINK TileHost TileSchedule)
