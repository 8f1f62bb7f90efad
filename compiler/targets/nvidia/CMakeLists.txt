add_tile_library(TileNvidia
  Pipeline.cpp
  LINK TileSchedule)
