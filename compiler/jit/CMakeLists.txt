add_tile_library(TileJit
  JitKernel.cpp
  Simulate.cpp
  LINK TileSim TileTuning)
