add_tile_library(TileSchedule
  Overrides.cpp
  LINK TileGPUDialect)
