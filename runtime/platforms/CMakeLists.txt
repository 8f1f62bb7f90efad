add_runtime_library(TilePlatforms
  Platforms.cpp
  LINK TileCuda TileHip)
