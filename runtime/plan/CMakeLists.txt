add_runtime_library(TilePlan
  Dispatcher.cpp
  Executable.cpp
  Lifetimes.cpp
  LINK TileKernel TileSupport)
