add_tile_library(TileJit
  Background.cpp
  Inspect.cpp
  JitKernel.cpp
  Simulate.cpp
  StandIns.cpp
  LINK TileExplain TileSim)
