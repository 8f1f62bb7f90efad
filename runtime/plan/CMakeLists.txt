add_runtime_library(TilePlan
  Dispatcher.cpp
  Executable.cpp
  Lifetimes.cpp
  Timing.cpp
  LINK TileKernel TileSupport)
