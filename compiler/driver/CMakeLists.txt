add_tile_library(TileDriver
  Combinations.cpp
  Compilation.cpp
  Isolation.cpp
  Source.cpp
  Variants.cpp
  LINK TileFrontend TileHost TileInterpreter TileNvidia TilePtx TileStore)
# The cache tells one build from another by this.
target_link_options(TileDriver INTERFACE LINKER:--build-id)
