add_library(TileRanks STATIC
  Board.cpp
  CpuBuffer.cpp
  GpuBuffer.cpp
  Mesh.cpp
  Posix.cpp
  Rank.cpp
  Watchdog.cpp)
target_link_libraries(TileRanks PUBLIC TileCuda PRIVATE fmt::fmt-header-only)
target_compile_options(TileRanks PRIVATE -O2)
