add_tile_library(TileJit
  Inspect.cpp
  JitKernel.cpp
  Simulate.cpp
  LINK TileExplain TileSim)
