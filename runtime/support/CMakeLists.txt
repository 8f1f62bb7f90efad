add_runtime_library(TileSupport
  Fork.cpp
  Interrupt.cpp)
