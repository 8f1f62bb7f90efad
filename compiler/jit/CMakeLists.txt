add_tile_library(TileJit
  JitKernel.cpp
  Simulate.cpp
  LINK TileCuda TileDriver TileSim)
